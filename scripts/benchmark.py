#!/usr/bin/env python3
"""Time the release build beside DuckDB, on Linux. `scripts/benchmark` sets this up."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parent
DLQX = str(SCRIPTS.parent / "target/release/dlqx")
WEEK = {"from": "2026-12-01T00:00:00Z", "to": "2026-12-08T00:00:00Z"}
VIEWS: dict[str, dict[str, Any]] = {
    "all": {},
    "event_prefix": {"event_prefix": "search."},
    "text": {"text": "c0ffe"},
    "where": {"where": "payload.sequence > 8000000000000000000"},
}
ROUNDS = 5
USERS = 20


def report(measure: str, figure: str) -> None:
    print(f"| {measure} | {figure} |", flush=True)


def duckdb(archive: Path, mode: str) -> dict[str, float]:
    seconds: dict[str, float] = json.loads(subprocess.check_output([sys.executable, SCRIPTS / "duckdb-baseline.py", archive, mode]))
    return seconds


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def load_into_page_cache(archive: Path) -> None:
    """So that the disk is not what is timed, for whichever program comes first."""
    for file in archive.rglob("*.gz"):
        file.read_bytes()


def cold(source: str, archive: Path, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """Seconds and peak megabytes of one `dlqx summary`, whose total must be the archive's."""
    load_into_page_cache(archive)
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        command = [DLQX, "summary", source, "--from", WEEK["from"], "--to", WEEK["to"], "--json"]
        _, _, usage = os.wait4(subprocess.Popen(command, stdout=output, env=environment).pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        assert json.load(output)["total"] == json.loads((archive / "_truth.json").read_text())["total"]
    return seconds, usage.ru_maxrss * 1024 / 1e6


@contextmanager
def serving(*command: str | Path) -> Iterator[tuple[str, int]]:
    """The address that the program prints, and its process."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1], process.pid
        finally:
            process.terminate()


def post(url: str, route: str, body: dict[str, Any]) -> Any:
    request = urllib.request.Request(f"{url}api/v1/{route}", json.dumps(body).encode(), {"content-type": "application/json"})
    with urllib.request.urlopen(request) as answer:
        return json.load(answer)


@contextmanager
def serving_configured(archive: Path, settings: str = "") -> Iterator[tuple[str, int]]:
    """With the cell `a` in `local`, a journal of its own, and a destination that nothing is sent to."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "dlqx.toml")
        config.write_text(
            f"{settings}\n[triage]\nwatch = false\n[[cells]]\nenvironment = 'local'\nname = 'a'\nallow_edit = true\n"
            f"source = {{ kind = 'archive', url = '{archive}' }}\ndestination = {{ kind = 'http', url = 'http://127.0.0.1:9/' }}\n"
        )
        with serving(DLQX, "serve", "--config", config, "--listen", "127.0.0.1:0") as server:
            yield server


def transform(archive: Path) -> None:
    with serving_configured(archive) as (url, _):
        # The sequence is a random number below 2^63, so about a tenth of the tasks passes.
        query = {"environment": "local", "cells": ["a"], **WEEK, "where": f"payload.sequence < {2**63 // 10}"}
        bodies = [{"query": query}, {"query": query, "transform": '.client.version = "4.3.2"'}]
        changed = post(url, "plans", bodies[1])["transformed"]["changed"]
        rounds = [[timed(partial(post, url, "plans", body)) for body in bodies] for _ in range(ROUNDS)]
    plain, edited = (statistics.median(times) for times in zip(*rounds, strict=True))
    report(f"preview with a transform that changes {changed:,} tasks", f"{edited:.2f} s, without {plain:.2f} s: {edited / plain:.2f}")


def beside_duckdb(archive: Path) -> float:
    rounds = [(cold(str(archive), archive)[0], duckdb(archive, "cold")["all"]) for _ in range(ROUNDS)]
    own, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    report("cold `dlqx summary`", f"{own:.2f} s, DuckDB {theirs:.2f} s: {own / theirs:.2f}")
    return float(own)


def warm(archive: Path) -> None:
    with serving(DLQX, "open", archive, "--no-browser", "--listen", "127.0.0.1:0") as (url, pid):

        def query(more: dict[str, Any]) -> dict[str, Any]:
            return {"environment": "local", "cells": [archive.name], **WEEK, **more}

        def ask(route: str, more: dict[str, Any]) -> Any:
            return post(url, route, query(more))

        def compare(route: str, view: str, body: dict[str, Any]) -> None:
            own = statistics.median(timed(lambda: post(url, route, body)) for _ in range(3 * ROUNDS))
            report(f"warm {route}, {view}", f"{own * 1000:.0f} ms, DuckDB {theirs[view] * 1000:.0f} ms: {own / theirs[view]:.2f}")

        first, theirs = ask("summary", {}), duckdb(archive, "warm")
        for view, more in VIEWS.items():
            compare("summary", view, query(more))
        compare("counts", "event_prefix", query(VIEWS["event_prefix"]))
        compare("values", "values", {"query": query({}), "field": "payload.region"})

        # As the page asks. Each narrowing has two users, and then every user has their own.
        narrowings: list[dict[str, Any]] = [{"event_prefix": prefix} for prefix in ("search.", "notify.", "export.")]
        narrowings += [{"workspace_id": "ws_1"}, {"text": "c0ffe"}, {"narrow": [{"by": "died", **spike(archive)}]}]
        narrowings += [{"pattern": pattern["id"]} for pattern in first["patterns"]]

        def narrow(step: dict[str, Any]) -> float:
            return timed(lambda: ask("counts", {**step, "listed_since": first["scan"]["listed_at"]}))

        with ThreadPoolExecutor(USERS) as users:
            for different in (1, USERS // 2, USERS):
                steps = [narrowings[user % different] for user in range(USERS)]
                times = [seconds for _ in range(2 * ROUNDS) for seconds in users.map(narrow, steps)]
                p95 = statistics.quantiles(times, n=20)[-1]
                report(f"{USERS} users at once, {different} different narrowings", f"p95 {p95 * 1000:.0f} ms, no errors")
        peak = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
        report("the server's peak memory", f"{int(peak.split()[1]) * 1024 / 1e6:.0f} MB")


def spike(archive: Path) -> dict[str, str]:
    planted = json.loads((archive / "_truth.json").read_text())["spike"]
    return {"from": planted["from"], "to": planted["to"]}


def small_objects(archive: Path) -> None:
    with serving(sys.executable, SCRIPTS / "slow-s3.py", archive) as (url, _):
        seconds, _ = cold("s3://bucket", archive, {**os.environ, "AWS_ENDPOINT_URL": url})
    report("one-task objects on S3, 20 ms a request", f"{seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--large", type=Path, help="an archive with ten times the tasks")
    parser.add_argument("--small-objects", type=Path, help="an archive with one task an object")
    args = parser.parse_args()

    seconds = beside_duckdb(args.archive)
    warm(args.archive.resolve())
    transform(args.archive.resolve())
    if args.large:
        large, peak = cold(str(args.large), args.large)
        report("ten times the tasks, cold", f"{large:.1f} s: {large / seconds:.1f} times; peak {peak:.0f} MB")
    if args.small_objects:
        small_objects(args.small_objects)


if __name__ == "__main__":
    main()
