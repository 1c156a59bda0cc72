#!/usr/bin/env python3
"""Time a pass, a start and a summary after a day of moving and replaying, and after a year.

The queue is on the RabbitMQ of `scripts/services up`. One real pass and one real replay give the shapes that the past is
made up from. Takes a folder to work in, which needs 3 GB.
"""

import base64
import gzip
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from measuring import DLQX, report, serving, timed

QUEUE = "benchmark-year"
PASSES_A_DAY = 274
TASKS_A_PASS = 50
ROUNDS = 7
CONFIG = f"""[[cells]]
environment = "local"
name = "a"
source = {{ kind = "rabbitmq-queue", url = "amqp://guest:guest@127.0.0.1/%2f", queue = "{QUEUE}", archive = "archive", move_every = "1h" }}
destination = {{ kind = "rabbitmq", url = "amqp://guest:guest@127.0.0.1/%2f", queue = "{QUEUE}-work" }}
"""


def manage(method: str, path: str, body: object = None) -> None:
    headers = {"Content-Type": "application/json", "Authorization": "Basic " + base64.b64encode(b"guest:guest").decode()}
    request = urllib.request.Request(f"http://127.0.0.1:15672/api/{path}", json.dumps(body).encode(), headers, method=method)
    urllib.request.urlopen(request).close()


def fill_queue(messages: int) -> None:
    for _ in range(messages):
        message = {"properties": {}, "routing_key": QUEUE, "payload": f'{{"order":"{uuid.uuid4()}"}}', "payload_encoding": "string"}
        manage("POST", "exchanges/%2f/amq.default/publish", message)


def dlqx(site: Path, *arguments: str) -> Any:
    command = [DLQX, *arguments, "--config", "dlqx.toml", "--cell", "a", "--json"]
    return json.loads(subprocess.run(command, cwd=site, env={"HOME": str(site)}, capture_output=True, check=True).stdout)


def archive_a_day(site: Path, record: dict[str, Any], start: datetime) -> Iterator[tuple[str, int]]:
    """Yields each task's id and its time of death."""
    for number in range(PASSES_A_DAY):
        at = start + timedelta(days=number / PASSES_A_DAY)
        line = json.dumps({**record, "dead_at": at.isoformat()}) + "\n"
        ids = [f"{random.getrandbits(96):024x}.1" for _ in range(TASKS_A_PASS)]
        path = site / f"archive/dt={at:%F}/hour={at:%H}/{at:%Y%m%dT%H%M%S%f}.jsonl.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress("".join(line.replace(record["id"], id) for id in ids).encode(), 1))
        os.utime(path, (at.timestamp(), at.timestamp()))
        yield from ((id, int(at.timestamp() * 1e6) + 1) for id in ids)


def copy_row(journal: sqlite3.Connection, table: str, changes: dict[str, object]) -> int | None:
    cursor = journal.execute(f"SELECT * FROM {table} WHERE number = 1")
    row = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True)) | {"number": None} | changes
    return journal.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values())).lastrowid


def journal_a_replay(journal: sqlite3.Connection, tasks: list[tuple[str, int]]) -> None:
    at = tasks[-1][1] + 60_000_000
    plan = copy_row(journal, "plans", {"id": uuid.uuid4().hex, "frozen_at": at})
    checked_at = min(at + 8 * 86_400_000_000, int(time.time() * 1e6))
    copy_row(journal, "replays", {"plan": plan, "started_at": at, "last_sent_at": at, "checked_at": checked_at, "sent": len(tasks)})
    like = journal.execute("SELECT death_key, locator, pattern FROM plan_tasks WHERE plan = 1").fetchone()
    journal.executemany(
        "INSERT INTO plan_tasks (plan, seq, task_key, task_id, dead_at, attempted_at, death_key, locator, pattern, route, confirmed, state)"
        " VALUES (?, ?, random(), ?, ?, ?, ?, ?, ?, 0, 1, 'sent')",
        ((plan, seq, id, dead_at, at, *like) for seq, (id, dead_at) in enumerate(tasks)),
    )


def make_site(site: Path, days: int) -> None:
    (site / "dlqx.toml").write_text(CONFIG)
    fill_queue(1)
    dlqx(site, "collect", "--move")
    dlqx(site, "replay", "--yes", "--reason", "benchmark", "--accept", "strategy,still-failing", "--watch", "0s")
    record = json.loads(gzip.decompress(next(site.glob("archive/dt=*/*/*")).read_bytes()))
    with closing(sqlite3.connect(site / "journal.db")) as journal, journal:
        journal.execute("PRAGMA cache_size = -1000000")
        for ago in range(days, 0, -1):
            journal_a_replay(journal, list(archive_a_day(site, record, datetime.now(UTC) - timedelta(days=ago, minutes=5))))
        # As after an upgrade from 0.1.0, whose passes left none.
        journal.execute("DELETE FROM checkpoints")


def move(site: Path) -> float:
    fill_queue(TASKS_A_PASS)
    return timed(lambda: dlqx(site, "collect", "--move"))


def start(site: Path) -> float:
    """Until the server has moved the queue and counted its open tasks."""
    started = time.perf_counter()
    with serving(DLQX, "serve", "--config", site / "dlqx.toml", "--listen", "127.0.0.1:0") as (url, _):
        while b"dlqx_open_tasks{" not in urllib.request.urlopen(f"{url}metrics").read():
            time.sleep(0.01)
        return time.perf_counter() - started


def measure(days: int) -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        site = Path(folder)
        make_site(site, days)
        behind = f"{days * PASSES_A_DAY:,} passes and {days * PASSES_A_DAY * TASKS_A_PASS:,} replayed tasks"
        report(f"{behind}: making the checkpoint, once", f"pass {move(site):.2f} s, start {start(site):.2f} s")
        rounds = [(move(site), start(site), timed(lambda: dlqx(site, "summary", "--since", "1d"))) for _ in range(ROUNDS)]
        report(behind, "pass {:.2f} s, start {:.2f} s, summary {:.2f} s".format(*map(statistics.median, zip(*rounds, strict=True))))


def main() -> None:
    queues = [f"queues/%2f/{QUEUE}", f"queues/%2f/{QUEUE}-work"]
    for queue in queues:
        manage("PUT", queue, {"durable": True})
    try:
        measure(1)
        measure(365)
    finally:
        for queue in queues:
            manage("DELETE", queue)


if __name__ == "__main__":
    main()
