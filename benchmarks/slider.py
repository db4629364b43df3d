"""From a slider's move to the new picture, through the browser and the worker."""

from statistics import median
from time import perf_counter

from playwright.sync_api import Page

from benchmarks.consoles import signed_in, stock_profile
from benchmarks.fleets import dump

SLIDERS = {"volcano": "binpack.weight", "kube-scheduler": "NodeResourcesFit.weight"}
_DRAWN = "#picture[aria-busy=false] .totals"


def measure() -> dict[str, float]:
    figures = {}
    with signed_in() as (api, page):
        scenario = api.create("scenarios/", json={"name": "Reschedule all", "text": "afresh: all"})
        for scheduler, control in SLIDERS.items():
            profile = stock_profile(api, scheduler)
            for pods in (3_000, 10_000):
                snapshot = api.upload(("fleet.json", dump(scheduler, 1_000, pods, running=True)))
                page.goto(f"/profiles/{profile['id']}/tune/?snapshot={snapshot['id']}&scenario={scenario['id']}")
                page.locator(_DRAWN).wait_for()
                # No value comes twice, so no answer is a stored one.
                seconds = median(_move(page, control, value, pods) for value in range(2, 11))
                figures[f"{scheduler}: 1,000 nodes and {pods:,} pods rescheduled, median s"] = seconds
    return figures


def _move(page: Page, control: str, value: int, pods: int) -> float:
    began = perf_counter()
    page.locator(f'[data-control="{control}"] [type=range]').fill(str(value))
    page.wait_for_function("drawn => document.querySelector(drawn)", arg=_DRAWN)
    seconds = perf_counter() - began
    if (placed := page.locator('[data-total="Pods placed"] strong').inner_text()) != f"{pods:,}":
        raise RuntimeError(f"the picture shows {placed} pods placed, not {pods:,}")
    return seconds
