"""A comparison over 20 seeds through a real console, with one worker process and with two."""

import json
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import scheduler
from benchmarks.fleets import fleet
from tests.support.served import Console

SEEDS = 20
NODES, PODS = 500, 5_000


def measure() -> dict[str, float]:
    dump = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(fleet("volcano", NODES, PODS))}).encode()
    one, two = (_seconds(dump, workers) for workers in (1, 2))
    return {
        f"{SEEDS} seeds on one worker: seconds": one,
        f"{SEEDS} seeds on two workers: seconds": two,
        "two workers against one: times as fast": one / two,
    }


def _seconds(dump: bytes, workers: int) -> float:
    stock = scheduler.default_setup("volcano")
    with TemporaryDirectory() as folder, Console(folder, "--workers", str(workers)) as console:
        api = console.add_user("benchmark", "editor")
        asked = {
            "snapshot": api.upload(("fleet.json", dump))["id"],
            "revision": _revision(api, stock),
            "candidate": _revision(api, scheduler.apply_preset(stock, "binpack")),
        }

        def compare(seeds: int) -> float:
            began = perf_counter()
            study = api.ended("studies", api.create("studies/compare/", json={**asked, "seeds": seeds}))
            assert study["state"] == "done", study
            return perf_counter() - began

        # Each worker parses the snapshot once, and keeps it.
        compare(3)
        return compare(SEEDS)


def _revision(api: Any, setup: scheduler.Setup) -> str:
    documents = [{"name": document.name, "text": document.text} for document in setup.documents]
    return str(api.create("profiles/", json={"name": "Benchmark", "documents": documents})["latest"]["id"])


if __name__ == "__main__":
    for label, figure in measure().items():
        print(f"{label}: {figure:.2f}")
