"""The pages of the largest run, as the server answers them."""

from statistics import median
from time import perf_counter
from typing import Any

import msgspec
from playwright.sync_api import Page

from benchmarks.consoles import signed_in, stock_profile
from benchmarks.fleets import REPLICAS, SCHEDULER_NAMES, fleet
from benchmarks.throughput import NODES, PODS

_TABS = ("", "placements/", "placements/?q=app-04", "jobs/", "queues/", "evictions/", "findings/")


def measure(nodes: int = NODES, pods: int = PODS) -> dict[str, float]:
    figures: dict[str, float] = {}
    with signed_in() as (api, page):
        for scheduler in SCHEDULER_NAMES:
            own = _of(api, page, scheduler, nodes, pods)
            figures |= {f"{scheduler}: {label}": value for label, value in own.items()}
    return figures


def fetch(page: Page, url: str) -> tuple[float, int]:
    """Seconds and bytes. A page that waits for a worker is asked for until it is whole."""
    began = perf_counter()
    while b'id="progress"' in (body := page.request.get(url, fail_on_status_code=True).body()):
        pass
    return perf_counter() - began, len(body)


def _of(api: Any, page: Page, scheduler: str, nodes: int, pods: int) -> dict[str, float]:
    snapshot = api.upload(("fleet.json", _dump(scheduler, nodes, pods)))
    asked = {"snapshot": snapshot["id"], "revision": stock_profile(api, scheduler)["latest"]["id"]}
    run = api.ended("runs", api.create("runs/", json=asked))
    base, apps = f"/runs/{run['id']}/", pods // REPLICAS
    answers = [fetch(page, base + tab) for tab in (*_TABS, "node/?name=node-00000")]
    names = [f"app-{app:05}-{replica}" for app in (apps - 2, apps // 2, 0, apps - 1) for replica in (24, 12, 0)]
    first, *later = (fetch(page, f"{base}pod/?name=lab/{name}") for name in names)
    return {
        "slowest page, s": max(seconds for seconds, _ in answers),
        "largest page, MB": max(size for _, size in [*answers, first, *later]) / 1e6,
        "why this node, the first question, s": first[0],
        "why this node, for first, middle, last and pending pods, median s": median(seconds for seconds, _ in later),
        "the same, slowest, s": max(seconds for seconds, _ in later),
    }


def _dump(scheduler: str, nodes: int, pods: int) -> bytes:
    """The fleet, with its last workload too large for any node."""
    items = list(fleet(scheduler, nodes, pods))
    for pod in items[-REPLICAS:]:
        pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "100"
    return msgspec.json.encode({"apiVersion": "v1", "kind": "List", "items": items})
