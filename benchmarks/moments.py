"""A moment of the largest timed runs, and "why this node" in them, as the server answers them."""

import json
from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

import msgspec
from playwright.sync_api import Page

import scheduler
from benchmarks import week
from benchmarks.consoles import signed_in
from benchmarks.fleets import SCHEDULER_NAMES, dump
from benchmarks.pages import fetch
from benchmarks.throughput import NODES, PODS
from scheduler.model.nodes import ZONE

_SHARES_OF_THE_RUN = (0.5, 0.05, 0.85, 0.25, 0.65, 0.15, 0.95, 0.35, 0.75)


class _Timed(NamedTuple):
    label: str
    cluster: bytes
    setup: scheduler.Setup
    scenario: dict[str, Any]


def measure(nodes: int = NODES, pods: int = PODS, week_nodes: int = week.NODES) -> dict[str, float]:
    figures: dict[str, float] = {}
    for name in SCHEDULER_NAMES:
        for timed in _runs(name, nodes, pods, week_nodes):
            # A worker keeps one run's checkpoints while they are in use, so each run has a console of its own.
            with signed_in() as (api, page):
                figures |= {f"{name}, {timed.label}: {label}": value for label, value in _of(api, page, timed).items()}
    return figures


def _runs(name: str, nodes: int, pods: int, week_nodes: int) -> Iterator[_Timed]:
    running, stock = dump(name, nodes, pods, running=True), scheduler.default_setup(name)
    for label, target in {"a node fails": "node-00001", "a zone fails": f"{ZONE}=zone-0"}.items():
        yield _Timed(label, running, stock, {"events": [{"at": "60s", "fail": target}]})
    # The others' week takes minutes to play, and as long again for its checkpoints.
    if name == "kube-scheduler":
        idle = msgspec.json.encode(week.objects(name, week_nodes))
        yield _Timed("a week", idle, week.setup(name, week_nodes), {"trace": week.trace(week_nodes)})


def _of(api: Any, page: Page, timed: _Timed) -> dict[str, float]:
    profile = api.create("profiles/", json={"name": timed.label, **msgspec.to_builtins(timed.setup)})
    asked = {
        "snapshot": api.upload(("cluster.json", timed.cluster))["id"],
        "revision": profile["latest"]["id"],
        "scenario": api.create("scenarios/", json={"name": timed.label, "text": json.dumps(timed.scenario)})["id"],
    }
    run = api.create("runs/", json=asked)
    while (run := api.get(f"runs/{run['id']}/", params={"wait": 5}).json())["state"] in ("queued", "running"):
        pass
    history, base = api.get(f"timelines/{run['id']}/").json(), f"/runs/{run['id']}/"
    first, *later = (
        fetch(page, f"{base}moment/?at={int(history['seconds'] * share)}s")[0] for share in (1, *_SHARES_OF_THE_RUN)
    )
    placed = [stay["pod"] for stay in history["stays"] if stay["placed"] is not None and not stay["placeholder"]]
    why = [fetch(page, f"{base}pod/?name={placed[int(len(placed) * share)]}")[0] for share in _SHARES_OF_THE_RUN]
    return {
        "its last moment, asked as the run ends, s": first,
        "other moments, median s": median(later),
        "other moments, slowest, s": max(later),
        "why this node, median s": median(why),
        "why this node, slowest, s": max(why),
    }
