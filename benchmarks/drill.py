"""A drill of every node of a half-used cluster: through the library on one core, and in a console with two workers."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import scheduler
from benchmarks.fleets import SCHEDULER_NAMES
from benchmarks.shape_cases import node_fails
from tests.support.served import Console

NODES = 1_000


def measure(nodes: int = NODES) -> dict[str, float]:
    figures = {}
    for name in SCHEDULER_NAMES:
        with TemporaryDirectory() as folder:
            dump = Path(node_fails(nodes).write(name, Path(folder))[1])
            figures[f"{name}, {nodes:,} failures through the library, processor s"] = in_library(dump, name)
            figures[f"{name}, {nodes:,} failures in the console, s"] = in_console(dump, name)
    return figures


def in_library(dump: Path, name: str) -> float:
    """With the cluster parsed."""
    with dump.open("rb") as file:
        cluster = scheduler.load(scheduler.read([scheduler.Source(dump.name, file)]))
    setup, began = scheduler.default_setup(name), process_time()
    for target, nodes in scheduler.drill_targets(cluster, setup).items():
        scheduler.rehearse_failure(cluster, setup, target, nodes)
    return process_time() - began


def in_console(dump: Path, name: str) -> float:
    """With the snapshot uploaded."""
    with TemporaryDirectory() as folder, Console(folder, "--workers", "2") as console:
        api = console.add_user("benchmark", "editor")
        asked = {
            "snapshot": api.upload((dump.name, dump.read_bytes()))["id"],
            "revision": api.create("profiles/", json={"name": name, "scheduler": name})["latest"]["id"],
        }
        began = perf_counter()
        drill = api.ended("drills", api.create("drills/", json=asked))
        assert drill["state"] == "done", drill
        return perf_counter() - began
