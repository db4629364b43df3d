"""From a slider's move to the new picture, through the browser and the worker."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from playwright.sync_api import Page

from benchmarks.consoles import signed_in, stock_profile
from benchmarks.fleets import dump
from benchmarks.shape_cases import SHAPES

NODES = 1_000
SLIDERS = {
    "kube-scheduler": "NodeResourcesFit.weight",
    "volcano": "binpack.weight",
    "yunikorn": "nodesortpolicy.resourceweights.vcore",
}
_DRAWN = "#picture[aria-busy=false] .totals"


def measure(nodes: int = NODES) -> dict[str, float]:
    figures = {}
    with signed_in() as (api, page):
        scenario = api.create("scenarios/", json={"name": "Reschedule all", "text": "afresh: all"})
        for scheduler, control in SLIDERS.items():
            profile = stock_profile(api, scheduler)
            for label, pods, content in _clusters(scheduler, nodes):
                snapshot = api.upload(("cluster.json", content))
                page.goto(f"/profiles/{profile['id']}/tune/?snapshot={snapshot['id']}&scenario={scenario['id']}")
                page.locator(_DRAWN).wait_for()
                # No value comes twice, so no answer is a stored one.
                seconds = median(_move(page, control, value, pods) for value in range(2, 11))
                figures[f"{scheduler}: {nodes:,} nodes and {pods:,} pods, {label}, median s"] = seconds
    return figures


def _clusters(scheduler: str, nodes: int) -> Iterator[tuple[str, int, bytes]]:
    """A label, how many pods there are to place, and the dump."""
    for pods in (3 * nodes, 10 * nodes):
        yield "rescheduled", pods, dump(scheduler, nodes, pods, running=True)
    for shape in ("stateful_sets", "tenants"):
        case = SHAPES[shape](nodes)
        with TemporaryDirectory() as folder:
            case.write(scheduler, Path(folder))
            yield shape, case.pending, Path(folder, "cluster.json").read_bytes()


def _move(page: Page, control: str, value: int, pods: int) -> float:
    began = perf_counter()
    page.locator(f'[data-control="{control}"] [type=range]').fill(str(value))
    page.wait_for_function("drawn => document.querySelector(drawn)", arg=_DRAWN)
    seconds = perf_counter() - began
    if (placed := page.locator('[data-total="Pods placed"] strong').inner_text()) != f"{pods:,}":
        raise RuntimeError(f"the picture shows {placed} pods placed, not {pods:,}")
    return seconds
