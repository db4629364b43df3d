"""Timing `weighbridge simulate` as a whole process."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import msgspec

from benchmarks.fleets import dump


class Timing(NamedTuple):
    whole: float
    load: float
    schedule: float
    peak_gib: float


class _Printed(msgspec.Struct):
    seconds: dict[str, float]
    pending: dict[str, str]


@contextmanager
def fleet_file(scheduler: str, nodes: int, pods: int, **options: int) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "fleet.json"
        path.write_bytes(dump(scheduler, nodes, pods, **options))
        yield path


def simulate(path: Path, scheduler: str) -> Timing:
    """With the scheduler's stock config."""
    command = [Path(sys.executable).with_name("weighbridge"), "simulate", path, "--scheduler", scheduler, "--json"]
    began = perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout
        text = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    whole = perf_counter() - began
    printed = msgspec.json.decode(text, type=_Printed)
    if printed.pending:
        raise RuntimeError(f"{len(printed.pending)} pods stayed pending, so the rate would not be one of placements")
    return Timing(whole, printed.seconds["load"], printed.seconds["schedule"], usage.ru_maxrss / 2**20)
