"""Gzipped filler of 16 GiB, and what it takes the command line and the console to refuse it. Linux only."""

import gzip
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.upload import MB, peak_mb
from tests.support.served import PROGRAMS, Console

UNPACKED_BYTES, MEMBER_BYTES = 2**34, 2**24


def measure() -> dict[str, float]:
    """Pods that all differ are the hard case, since only their size tells them from a dump."""
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod-%08d"}, "spec": {"containers": [{"name": "c"}]}}
    item = json.dumps(pod, indent=32).encode() + b",\n"
    count = MEMBER_BYTES // len(item)
    fillers = {
        "spaces": b" " * MEMBER_BYTES,
        "one pod repeated": (item % 0) * count,
        "pods that differ": b"".join(item % number for number in range(count)),
    }
    figures: dict[str, float] = {}
    for name, text in fillers.items():
        with tempfile.TemporaryDirectory(prefix="weighbridge-filler-") as folder:
            path = Path(folder, "dump.json.gz")
            path.write_bytes(gzip.compress(b'{"items": [') + gzip.compress(text) * (UNPACKED_BYTES // len(text)))
            for where, (seconds, peak) in {"command": _command(path), "console": _console(path)}.items():
                figures |= {f"{name}, {where}: refused in, s": seconds, f"{name}, {where}: peak, MB": peak}
    return figures


def _command(path: Path) -> tuple[float, float]:
    began = time.monotonic()
    # A child's peak includes its parent's at the fork, so this overstates a small one.
    with subprocess.Popen([PROGRAMS / "weighbridge", "simulate", path], stderr=subprocess.PIPE, text=True) as process:
        usage = os.wait4(process.pid, 0)[2]
        _require_refusal(process.communicate()[1])
    return time.monotonic() - began, usage.ru_maxrss * 1024 / MB


def _console(path: Path) -> tuple[float, float]:
    with Console(path.parent) as console:
        api = console.add_user("editor", "editor")
        began = time.monotonic()
        _require_refusal(str(api.upload((path.name, path.read_bytes()))["error"]))
        return time.monotonic() - began, max(map(peak_mb, [console.process.pid, *console.workers().values()]))


def _require_refusal(message: str) -> None:
    if "past the limit" not in message:
        raise RuntimeError(f"The filler was not refused: {message}")
