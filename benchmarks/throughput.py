"""Pods a second through the command line, beside two floors. Each figure is from the best of a few runs."""

from operator import attrgetter
from time import perf_counter

import msgspec
import numpy as np

from benchmarks.commands import Timing, fleet_file, simulate
from benchmarks.fleets import SCHEDULER_NAMES, dump

NODES, PODS = 5_000, 150_000

_RUNS = 3


def measure() -> dict[str, float]:
    figures: dict[str, float] = {}
    for scheduler in SCHEDULER_NAMES:
        figures |= {f"{scheduler}: {label}": value for label, value in _of(scheduler).items()}
    # This comes last, because a command's peak memory starts from that of the process that runs it.
    text = dump("kube-scheduler", NODES, PODS)
    return figures | {
        "floor: decoding the JSON, s": min(_decoding_seconds(text) for _ in range(_RUNS)),
        "floor: one NumPy pass over the nodes for each pod, s": min(_passes_seconds() for _ in range(_RUNS)),
    }


def _of(scheduler: str) -> dict[str, float]:
    large, small = _best(scheduler, NODES, PODS), _best(scheduler, NODES // 10, PODS // 10)
    unlike = _best(scheduler, 1_000, 10_000, replicas=1)
    return {
        "5,000 nodes and 150,000 pods, pods/s": PODS / large.schedule,
        "  loading, s": large.load,
        "  whole process, s": large.whole,
        "  whole process, GiB": large.peak_gib,
        "  times as long as a tenth of the size": large.schedule / small.schedule,
        "1,000 nodes and 10,000 pods that all differ, pods/s": 10_000 / unlike.schedule,
    }


def _best(scheduler: str, nodes: int, pods: int, **options: int) -> Timing:
    with fleet_file(scheduler, nodes, pods, **options) as path:
        return min((simulate(path, scheduler) for _ in range(_RUNS)), key=attrgetter("schedule"))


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
