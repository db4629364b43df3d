"""Pods a second through the command line, beside two floors."""

from time import perf_counter

import msgspec
import numpy as np

from benchmarks.commands import fleet_file, simulate
from benchmarks.fleets import SCHEDULER_NAMES

NODES, PODS = 5_000, 150_000


def measure() -> dict[str, float]:
    figures: dict[str, float] = {}
    for scheduler in SCHEDULER_NAMES:
        figures |= {f"{scheduler}: {label}": value for label, value in _of(scheduler).items()}
    return figures


def _of(scheduler: str) -> dict[str, float]:
    with fleet_file(scheduler, NODES, PODS) as path:
        large, decoding = simulate(path, scheduler), _decoding_seconds(path.read_bytes())
    with fleet_file(scheduler, NODES // 10, PODS // 10) as path:
        small = simulate(path, scheduler)
    with fleet_file(scheduler, 1_000, 10_000, replicas=1) as path:
        unlike = simulate(path, scheduler)
    passes = _passes_seconds()
    return {
        "5,000 nodes and 150,000 pods, pods/s": PODS / large.schedule,
        "  whole process, s": large.whole,
        "  whole process, GiB": large.peak_gib,
        "  times as long as a tenth of the size": large.schedule / small.schedule,
        "  floor: decoding the JSON, s": decoding,
        "  loading, in times that floor": large.load / decoding,
        "  floor: one NumPy pass over the nodes for each pod, s": passes,
        "  scheduling, in times that floor": large.schedule / passes,
        "1,000 nodes and 10,000 pods that all differ, pods/s": 10_000 / unlike.schedule,
    }


def _decoding_seconds(text: bytes) -> float:
    began = perf_counter()
    msgspec.json.decode(text)
    return perf_counter() - began


def _passes_seconds() -> float:
    """The least that a scheduler could do: take the roomiest node, by one subtraction and one search."""
    allocatable, requested = np.random.default_rng(0).uniform(32, 64, NODES), np.zeros(NODES)
    began = perf_counter()
    for _ in range(PODS):
        requested[(allocatable - requested).argmax()] += 1
    return perf_counter() - began
