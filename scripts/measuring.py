"""What the benchmarks share. They run the release build, on Linux."""

import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parent
DLQX = os.environ.get("DLQX_TEST_BINARY", str(SCRIPTS.parent / "target/release/dlqx"))
WEEK = {"from": "2026-12-01T00:00:00Z", "to": "2026-12-08T00:00:00Z"}


def report(measure: str, figure: str) -> None:
    print(f"| {measure} | {figure} |", flush=True)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@contextmanager
def empty_cache() -> Iterator[dict[str, str]]:
    """An environment in which nothing is cached on disk yet."""
    with tempfile.TemporaryDirectory() as folder:
        yield {**os.environ, "XDG_CACHE_HOME": folder, "DLQX_LOG": "dlqx=warn"}


def memory(pid: int, measure: str = "VmHWM") -> int:
    """In bytes: by default the peak, and with VmRSS the present."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(measure))


def summarize(source: str, environment: dict[str, str]) -> tuple[int, float, int]:
    """The total, the seconds and the peak bytes of one `dlqx summary` of the week."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        command = [DLQX, "summary", source, "--from", WEEK["from"], "--to", WEEK["to"], "--json"]
        _, _, usage = os.wait4(subprocess.Popen(command, stdout=output, env=environment).pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        return json.load(output)["total"], seconds, usage.ru_maxrss * 1024


@contextmanager
def serving(*command: str | Path) -> Iterator[tuple[str, int]]:
    """The address that the program prints, and its process."""
    with empty_cache() as environment, subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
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
def serving_configured(archive: Path, settings: str = "", destination: str = "http://127.0.0.1:9/") -> Iterator[tuple[str, int]]:
    """With the cell `a` in `local` and a journal of its own."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "dlqx.toml")
        config.write_text(
            f"{settings}\n[triage]\nwatch = false\n[[cells]]\nenvironment = 'local'\nname = 'a'\nallow_edit = true\n"
            f"source = {{ kind = 'archive', url = '{archive}' }}\ndestination = {{ kind = 'http', url = '{destination}' }}\n"
        )
        with serving(DLQX, "serve", "--config", config, "--listen", "127.0.0.1:0") as server:
            yield server
