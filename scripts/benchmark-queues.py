#!/usr/bin/env python3
"""Time the listing of 500 dead-letter queues on the RabbitMQ of `scripts/services up`, with the release build."""

import base64
import json
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

DLQX = str(Path(__file__).resolve().parent.parent / "target/release/dlqx")
QUEUES = 500
ROUNDS = 3
VHOST = "benchmark-queues"
URL = f"amqp://guest:guest@127.0.0.1/{VHOST}"


def call(method: str, url: str, body: object = None) -> Any:
    headers = {"Content-Type": "application/json"}
    if ":15672/" in url:
        headers["Authorization"] = "Basic " + base64.b64encode(b"guest:guest").decode()
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method)) as answer:
        return json.loads(answer.read() or "null")


def manage(method: str, path: str, body: object = None) -> None:
    call(method, f"http://127.0.0.1:15672/api/{path}", body)


def make_queues() -> None:
    manage("PUT", f"vhosts/{VHOST}")
    for number in range(QUEUES):
        dead = f"work-{number}.dead"
        arguments = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}
        manage("PUT", f"queues/{VHOST}/{dead}", {"durable": True})
        manage("PUT", f"queues/{VHOST}/work-{number}", {"durable": True, "arguments": arguments})
        message = {"properties": {}, "routing_key": dead, "payload": "{}", "payload_encoding": "string"}
        manage("POST", f"exchanges/{VHOST}/amq.default/publish", message)


def list_in_terminal(home: str) -> int:
    listed = subprocess.run([DLQX, "queues", URL, "--json"], env={"HOME": home}, capture_output=True, check=True)
    return len(listed.stdout.splitlines())


def open_overview(home: str) -> int:
    command = [DLQX, "open", URL, "--no-browser", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env={"HOME": home}, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            address = server.stdout.readline().split()[-1]
            return len(call("POST", f"{address}api/v1/overview", {"environment": "local"})["cells"])
        finally:
            server.kill()


def main() -> None:
    make_queues()
    try:
        for name, listing in [("dlqx queues", list_in_terminal), ("dlqx open, to the overview", open_overview)]:
            seconds = []
            for _ in range(ROUNDS):
                with tempfile.TemporaryDirectory() as home:
                    started = time.perf_counter()
                    if listing(home) != QUEUES:
                        raise SystemExit("The list is wrong")
                    seconds.append(time.perf_counter() - started)
            print(f"| {name} | {statistics.median(seconds):.1f} s |")
    finally:
        manage("DELETE", f"vhosts/{VHOST}")


if __name__ == "__main__":
    main()
