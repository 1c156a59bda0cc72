#!/usr/bin/env python3
"""Time the release build beside DuckDB, on Linux. `scripts/benchmark` sets this up."""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from measuring import (
    DLQX,
    SCRIPTS,
    WEEK,
    empty_cache,
    memory,
    post,
    report,
    serving,
    serving_configured,
    summarize,
    timed,
)

VIEWS: dict[str, dict[str, Any]] = {
    "all": {},
    "event_prefix": {"event_prefix": "search."},
    "text": {"text": "c0ffe"},
    "where": {"where": "payload.sequence > 8000000000000000000"},
}
ROUNDS = 5
USERS = 20


def duckdb(archive: Path, mode: str) -> dict[str, float]:
    seconds: dict[str, float] = json.loads(subprocess.check_output([sys.executable, SCRIPTS / "duckdb-baseline.py", archive, mode]))
    return seconds


def load_into_page_cache(archive: Path) -> None:
    """So that the disk is not what is timed, for whichever program comes first."""
    for file in archive.rglob("*.gz"):
        file.read_bytes()


def cold(source: str, archive: Path, more: dict[str, str] | None = None) -> tuple[float, float, float]:
    """Seconds and peak megabytes of a first `dlqx summary`, which writes the cache, and the seconds of a second."""
    load_into_page_cache(archive)
    with empty_cache() as environment:
        (total, first, peak), (again, second, _) = (summarize(source, environment | (more or {})) for _ in range(2))
    assert total == again == json.loads((archive / "_truth.json").read_text())["total"]
    return first, peak / 1e6, second


def transform(archive: Path) -> None:
    with serving_configured(archive) as (url, _):
        # The sequence is a random number below 2^63, so about a tenth of the tasks passes.
        query = {"environment": "local", "cells": ["a"], **WEEK, "where": f"payload.sequence < {2**63 // 10}"}
        bodies: list[dict[str, Any]] = [{"query": query}, {"query": query, "transform": '.client.version = "4.3.2"'}]
        changed = post(url, "plans", bodies[1])["transformed"]["changed"]
        rounds = [[timed(partial(post, url, "plans", body)) for body in bodies] for _ in range(ROUNDS)]
    plain, edited = (statistics.median(times) for times in zip(*rounds, strict=True))
    report(f"preview with a transform that changes {changed:,} tasks", f"{edited:.2f} s, without {plain:.2f} s: {edited / plain:.2f}")


def beside_duckdb(archive: Path) -> None:
    rounds = [(*cold(str(archive), archive), duckdb(archive, "cold")["all"]) for _ in range(ROUNDS)]
    own, peak, second, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    report("cold `dlqx summary`", f"{own:.2f} s in {peak:.0f} MB, DuckDB {theirs:.2f} s: {own / theirs:.2f}")
    report("a second one", f"{second:.2f} s: {second / own:.2f} of the first")


def narrowing(archive: Path, settings: str) -> tuple[dict[str, float], float]:
    """The seconds of each narrowing that needs no texts, as the page asks, and the server's peak megabytes."""
    load_into_page_cache(archive)
    with serving_configured(archive, settings) as (url, pid):
        query: dict[str, Any] = {"environment": "local", "cells": ["a"], **WEEK}
        first = post(url, "counts", query)
        query["listed_since"] = first["scan"]["listed_at"]
        steps = {
            "time": {"narrow": [{"by": "died", **spike(archive)}]},
            "pattern": {"pattern": first["patterns"][0]["id"]},
            "event_prefix": VIEWS["event_prefix"],
            "workspace": {"workspace_id": "ws_1"},
        }
        asks = {name: partial(post, url, "counts", query | step) for name, step in steps.items()}
        return {name: statistics.median(timed(ask) for _ in range(3 * ROUNDS)) for name, ask in asks.items()}, memory(pid) / 1e6


def small_cache(archive: Path) -> None:
    (usual, _), (small, peak) = narrowing(archive, ""), narrowing(archive, "cache_mb = 200")
    for name, seconds in small.items():
        report(f"cache_mb = 200, by {name}", f"{seconds * 1000:.0f} ms, by default {usual[name] * 1000:.0f} ms")
    report("cache_mb = 200, the server's peak memory", f"{peak:.0f} MB")


def large(archive: Path) -> None:
    first, peak, second = cold(str(archive), archive)
    report("ten times the tasks, cold", f"{first:.1f} s in {peak:.0f} MB; a second summary {second:.2f} s")
    (own, peak), theirs = narrowing(archive, ""), duckdb(archive, "narrow")
    for name, seconds in own.items():
        figures = f"{seconds * 1000:.0f} ms, DuckDB {theirs[name] * 1000:.0f} ms: {seconds / theirs[name]:.2f}"
        report(f"ten times the tasks, by {name}", figures)
    report("ten times the tasks, the server's peak memory", f"{peak:.0f} MB")


def warm(archive: Path) -> None:
    with serving(DLQX, "open", archive, "--no-browser", "--listen", "127.0.0.1:0") as (url, pid):

        def query(more: dict[str, Any]) -> dict[str, Any]:
            return {"environment": "local", "cells": [archive.name], **WEEK, **more}

        def ask(route: str, more: dict[str, Any]) -> Any:
            return post(url, route, query(more))

        def compare(route: str, view: str, body: dict[str, Any]) -> None:
            times = [timed(lambda: post(url, route, body)) for _ in range(3 * ROUNDS)]
            own = statistics.median(times)
            beside = f"DuckDB {theirs[view] * 1000:.0f} ms: {own / theirs[view]:.2f}"
            report(f"warm {route}, {view}", f"{own * 1000:.0f} ms, {beside}; the first time {times[0] * 1000:.0f} ms")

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
        report("the server's peak memory", f"{memory(pid) / 1e6:.0f} MB")


def spike(archive: Path) -> dict[str, str]:
    planted = json.loads((archive / "_truth.json").read_text())["spike"]
    return {"from": planted["from"], "to": planted["to"]}


def small_objects(archive: Path) -> None:
    with serving(sys.executable, SCRIPTS / "slow-s3.py", archive) as (url, _):
        seconds, _, _ = cold("s3://bucket", archive, {"AWS_ENDPOINT_URL": url})
    report("one-task objects on S3, 20 ms a request", f"{seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--large", type=Path, help="an archive with ten times the tasks")
    parser.add_argument("--small-objects", type=Path, help="an archive with one task an object")
    args = parser.parse_args()

    beside_duckdb(args.archive)
    warm(args.archive.resolve())
    transform(args.archive.resolve())
    small_cache(args.archive.resolve())
    if args.large:
        large(args.large.resolve())
    if args.small_objects:
        small_objects(args.small_objects)


if __name__ == "__main__":
    main()
