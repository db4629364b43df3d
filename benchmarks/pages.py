"""The pages of the largest run, as the server answers them."""

from statistics import median
from time import perf_counter
from typing import Any

from playwright.sync_api import Page

from benchmarks.consoles import signed_in, stock_profile
from benchmarks.fleets import REPLICAS, dump
from benchmarks.throughput import NODES, PODS

_TABS = ("", "placements/", "placements/?q=app-04", "jobs/", "queues/", "evictions/", "findings/")


def measure() -> dict[str, float]:
    figures: dict[str, float] = {}
    with signed_in() as (api, page):
        for scheduler in ("volcano", "kube-scheduler"):
            figures |= {f"{scheduler}: {label}": value for label, value in _of(api, page, scheduler).items()}
    return figures


def _of(api: Any, page: Page, scheduler: str) -> dict[str, float]:
    snapshot = api.upload(("fleet.json", dump(scheduler, NODES, PODS)))
    asked = {"snapshot": snapshot["id"], "revision": stock_profile(api, scheduler)["latest"]["id"]}
    run = api.ended("runs", api.create("runs/", json=asked))
    base = f"/runs/{run['id']}/"
    answers = [_fetch(page, base + tab) for tab in (*_TABS, "node/?name=node-00000")]
    last = f"{base}pod/?name=lab/app-{PODS // REPLICAS - 1:05}-"
    first, *later = (_fetch(page, f"{last}{number}") for number in range(10))
    return {
        "slowest page, s": max(seconds for seconds, _ in answers),
        "largest page, MB": max(size for _, size in [*answers, first, *later]) / 1e6,
        "why this node, the first time that a worker is asked, s": first[0],
        "why this node, for the last pods, median of 9, s": median(seconds for seconds, _ in later),
    }


def _fetch(page: Page, url: str) -> tuple[float, int]:
    """Seconds and bytes. A page that waits for a worker is asked for until it is whole."""
    began = perf_counter()
    while b'id="progress"' in (body := page.request.get(url, fail_on_status_code=True).body()):
        pass
    return perf_counter() - began, len(body)
