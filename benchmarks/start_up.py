"""A small case, where starting Python is most of the work."""

from statistics import median

from benchmarks.commands import fleet_file, simulate
from benchmarks.fleets import SCHEDULER_NAMES


def measure() -> dict[str, float]:
    figures = {}
    for scheduler in SCHEDULER_NAMES:
        with fleet_file(scheduler, 12, 50) as path:
            seconds = median(simulate(path, scheduler).whole for _ in range(7))
        figures[f"{scheduler}: 12 nodes and 50 pods, whole process, median s"] = seconds
    return figures
