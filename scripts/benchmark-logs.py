#!/usr/bin/env python3
"""Time the join of 10,000 tasks with 1 GB of logs beside `grep -F -f`, on Linux. `scripts/benchmark` runs this."""

import argparse
import json
import os
import random
import statistics
import subprocess
import time
import uuid
from pathlib import Path

DLQX = str(Path(__file__).resolve().parent.parent / "target/release/dlqx")
TASKS = 10_000
LOG_BYTES = 1_000_000_000
ROUNDS = 3
ERRORS = ["KeyError: 'CHF'", "TimeoutError: no answer", "ValueError: the amount is negative"]
STAMP = "2026-12-01 10:00:00,123"


def text_lines(task: str, error: str | None) -> str:
    received = f"[{STAMP}: INFO/MainProcess] Task billing.charge[{task}] received\n"
    heading = f"[{STAMP}: {'ERROR' if error else 'INFO'}/ForkPoolWorker-2] Task billing.charge[{task}]"
    if error is None:
        return f"{received}{heading} succeeded in 0.0312s: None\n"
    return f"{received}{heading} raised unexpected\n{traceback(error)}\n"


def json_lines(task: str, error: str | None) -> str:
    common = {"timestamp": STAMP, "logger": "billing", "task_id": task}
    ended = {"level": "error", "event": "failed", "exception": traceback(error)} if error else {"event": "done"}
    return json.dumps({**common, "level": "info", "event": "received"}) + "\n" + json.dumps({**common, **ended}) + "\n"


def traceback(error: str) -> str:
    frames = "".join(f'  File "/srv/billing/step{depth}.py", line 12, in step\n    go_on()\n' for depth in range(8))
    return f"Traceback (most recent call last):\n{frames}{error}"


def make(folder: Path) -> None:
    """Each dead task fails three times, among tasks that succeed."""
    chance = random.Random(1)

    def new_id() -> str:
        return str(uuid.UUID(int=chance.getrandbits(128), version=4))

    ids = [new_id() for _ in range(TASKS)]
    folder.mkdir(parents=True, exist_ok=True)
    records = [json.dumps({"id": task, "event": "billing.charge", "dead_at": "2026-12-01T10:00:01Z"}) for task in ids]
    (folder / "dead.jsonl").write_text("\n".join(records))
    for name, lines in [("text.log", text_lines), ("json.log", json_lines)]:
        with (folder / name).open("w") as log:
            written = 0
            for number, task in enumerate(ids * 3, start=1):
                written += log.write(lines(task, ERRORS[int(task[-1], 16) % len(ERRORS)]))
                while written < LOG_BYTES * number // (3 * TASKS):
                    written += log.write(lines(new_id(), None))
    (folder / "ids").write_text("\n".join(ids) + "\n")


def run(command: list[str], output: Path) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    started = time.perf_counter()
    with output.open("w") as file:
        process = subprocess.Popen(command, stdout=file, env={"LC_ALL": "C", "HOME": str(output.parent)})
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def compare(folder: Path, log: Path) -> None:
    output = folder / "output"
    grep = ["grep", "-F", "-f", str(folder / "ids"), str(log)]
    join = [DLQX, "summary", str(folder / "dead.jsonl"), "--errors", str(log), "--from", "2026-12-01T00:00:00Z", "--json"]
    run(grep, output)  # Brings the log into the page cache.
    theirs, ours, peaks = [], [], []
    for _ in range(ROUNDS):
        theirs.append(run(grep, output)[0])
        seconds, peak = run(join, output)
        summary = json.loads(output.read_text())
        if (summary["total"], summary["missing_errors"]["tasks"], len(summary["patterns"])) != (TASKS, 0, len(ERRORS)):
            raise SystemExit("The join is wrong")
        ours.append(seconds)
        peaks.append(peak)
    we, they = statistics.median(ours), statistics.median(theirs)
    print(f"| {log.name} | {we:.1f} s | {they:.1f} s | {we / they:.2f} | {max(peaks):.0f} MB |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (folder / "ids").exists():
        make(folder)
    for name in ["text.log", "json.log"]:
        compare(folder, folder / name)


if __name__ == "__main__":
    main()
