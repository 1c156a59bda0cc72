#!/usr/bin/env python3
"""Measure the server's memory in previews, exports and replays. `scripts/benchmark` sets this up."""

import json
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from measuring import WEEK, memory, post, report, serving_configured, timed

QUERY = {"environment": "local", "cells": ["a"], **WEEK}
MIB = 1 << 20


class Worker(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(204)
        self.end_headers()


def report_growth(measure: str, pid: int, work: Callable[[], object]) -> None:
    # This starts the peak anew.
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before, seconds = memory(pid, "VmRSS"), timed(work)
    report(measure, f"{seconds:.1f} s, {(memory(pid) - before) / MIB:.0f} MiB more than {before / MIB:.0f}")


def export(url: str, body: dict[str, Any]) -> None:
    request = urllib.request.Request(f"{url}api/v1/tasks.jsonl", json.dumps(body).encode(), {"content-type": "application/json"})
    with urllib.request.urlopen(request) as answer:
        assert answer.read()


def selections(archive: Path) -> None:
    with serving_configured(archive) as (url, pid), ThreadPoolExecutor(4) as users:
        post(url, "counts", QUERY)
        picked = {"query": QUERY, "tasks": [post(url, "tasks", {"query": QUERY})["tasks"][0]["locator"]]}
        tenth = {"query": {**QUERY, "where": f"payload.sequence < {2**63 // 11}"}}
        report_growth("a preview of one picked task", pid, lambda: post(url, "plans", picked))
        report_growth("four exports of it at once", pid, lambda: list(users.map(export, [url] * 4, [picked] * 4)))
        report_growth("a preview of all", pid, lambda: post(url, "plans", {"query": QUERY}))
        report_growth("an export of an eleventh", pid, lambda: export(url, tenth))


def write_tasks(folder: Path, objects: int, tasks: int, payload_bytes: int) -> None:
    for number in range(objects):
        with (folder / f"part-{number}.jsonl").open("w") as file:
            for task in range(tasks):
                record = {"id": f"t-{number}-{task}", "event": "a.b", "error_type": "TimeoutError", "dead_at": WEEK["from"]}
                print(json.dumps({**record, "payload": {"text": "x" * payload_bytes}}), file=file)


def small_budget(measure: str, objects: int, tasks: int, payload_bytes: int, worker: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_tasks(Path(folder), objects, tasks, payload_bytes)
        with serving_configured(Path(folder), "cache_mb = 64", worker or "http://127.0.0.1:9/") as (url, pid):
            assert post(url, "summary", QUERY)["total"] == objects * tasks
            assert post(url, "summary", {**QUERY, "text": "absent"})["total"] == 0
            post(url, "task", {"environment": "local", "locator": post(url, "tasks", {"query": QUERY})["tasks"][0]["locator"]})
            report(f"cache_mb = 64, {measure}: counted, searched and shown", f"{memory(pid) / MIB:.0f} MiB")
            if worker:
                replay_all(url)
                report(f"cache_mb = 64, {measure}: replayed", f"{memory(pid) / MIB:.0f} MiB")


def replay_all(url: str) -> None:
    plan = post(url, "plans", {"query": QUERY})
    accepted = [check["name"] for check in plan["checks"] if check["verdict"] == "caution"]
    replay = post(url, "replays", {"plan_id": plan["plan_id"], "reason": "benchmark", "rate": 100_000, "accept": accepted})
    while not replay["ended_at"]:
        time.sleep(0.2)
        with urllib.request.urlopen(f"{url}api/v1/replays/{replay['id']}") as answer:
            replay = json.load(answer)
    assert replay["sent"] == plan["to_send"]


def main() -> None:
    selections(Path(sys.argv[1]).resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), Worker) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        worker = f"http://127.0.0.1:{server.server_port}/"
        small_budget("500 tasks of 1 MB, in as many files", 500, 1, 1_000_000, worker)
        small_budget("the same in one file", 1, 500, 1_000_000, worker)
        small_budget("a plain file of 500,000 tasks of 1 kB", 1, 500_000, 880, None)


if __name__ == "__main__":
    main()
