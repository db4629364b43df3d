"""The data that charts.js draws as a node map: one measure, on the same nodes, side by side."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from console.pages import units
from scheduler.model.result import NodeReport

USAGE = "usage:"
Cell = tuple[float | str, str]
"""A share, or `absent` or `unknown`; and the same in words."""


def measures(allocation: Mapping[str, float]) -> dict[str, str]:
    """What the map can show, with labels. The first is the scarcest resource that is in use."""
    resources = sorted(units.in_order(allocation), key=lambda resource: not allocation[resource])
    requested = {resource: f"{units.resource_label(resource)} requested" for resource in resources}
    return requested | {
        USAGE + resource: f"{units.resource_label(resource)} really used" for resource in ("cpu", "memory")
    }


def chosen_measure(allocation: Mapping[str, float], wanted: str) -> str:
    offered = measures(allocation)
    return wanted if wanted in offered else next(iter(offered))


def of_run(nodes: Mapping[str, NodeReport], measure: str, link: str) -> dict[str, Any]:
    names = _ordered(nodes, measure)
    sides = {
        "Before the run": [_cell(nodes[name], nodes[name].before, measure) for name in names],
        "After": [_cell(nodes[name], nodes[name].requested, measure) for name in names],
    }
    return _data(nodes, names, sides, measure, link)


def of_preview(
    saved: Mapping[str, NodeReport], draft: Mapping[str, NodeReport], labels: tuple[str, str], measure: str, link: str
) -> dict[str, Any]:
    names = _ordered(draft, measure)
    sides = {
        label: [_cell(nodes[name], nodes[name].requested, measure) for name in names]
        for label, nodes in zip(labels, (saved, draft), strict=True)
    }
    return _data(draft, names, sides, measure, link)


def _ordered(nodes: Mapping[str, NodeReport], measure: str) -> list[str]:
    """By zone, where the nodes that have the resource stand together."""
    return sorted(nodes, key=lambda name: (nodes[name].zone, not nodes[name].allocatable.get(measure), len(name), name))


def _cell(node: NodeReport, requested: Mapping[str, float], measure: str) -> Cell:
    if measure.startswith(USAGE):
        used = (node.usage or {}).get(measure.removeprefix(USAGE))
        return ("unknown", "no metrics") if used is None else (_rounded(min(used, 1)), units.percent(used))
    amount, allocatable = requested.get(measure, 0), node.allocatable.get(measure, 0)
    if not amount and not allocatable:
        return "absent", "has none"
    text = f"{units.quantity(amount, measure)} of {units.quantity(allocatable, measure)}"
    return _rounded(amount / allocatable) if allocatable else 2, text


def _rounded(share: float) -> float:
    """Short, yet never rounded to empty or full, which have colours of their own."""
    if share in (0, 1):
        return share
    return max(round(share, 2), 1.01) if share > 1 else min(max(round(share, 2), 0.01), 0.99)


def _data(
    nodes: Mapping[str, NodeReport], names: list[str], sides: dict[str, list[Cell]], measure: str, link: str
) -> dict[str, Any]:
    first, second = sides.values()
    if measure.startswith(USAGE):
        sides = {"As measured": second}
    return {
        "names": names,
        "zones": list(Counter(nodes[name].zone for name in names).items()),
        "sides": [
            {"label": label, "shares": [share for share, _ in cells], "texts": [text for _, text in cells]}
            for label, cells in sides.items()
        ],
        "changed": [index for index, (one, other) in enumerate(zip(first, second, strict=True)) if one != other],
        "cordoned": [index for index, name in enumerate(names) if not nodes[name].schedulable],
        "link": link,
    }
