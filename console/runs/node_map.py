"""The data that charts.js draws as a node map: one measure, on the same nodes, side by side."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from console.pages import units
from scheduler.model.result import NodeReport

USAGE = "usage:"
Cell = tuple[float | str, str]
"""A node's share, or `absent` or `unknown`; and the text for its tooltip."""


def measures(allocation: Mapping[str, float]) -> dict[str, str]:
    """What the map can show, with labels. The first is the scarcest resource that is in use."""
    resources = sorted(units.sorted_resources(allocation), key=lambda resource: not allocation[resource])
    requested = {resource: f"{units.resource_label(resource)} requested" for resource in resources}
    return requested | {
        USAGE + resource: f"{units.resource_label(resource)} measured usage" for resource in ("cpu", "memory")
    }


def chosen_measure(allocation: Mapping[str, float], wanted: str) -> str:
    offered = measures(allocation)
    return wanted if wanted in offered else next(iter(offered))


def of_run(nodes: Mapping[str, NodeReport], measure: str, link: str) -> dict[str, Any]:
    names = _ordered_names(nodes, measure)
    sides = {
        "Before the run": [_cell(nodes[name], nodes[name].before, measure) for name in names],
        "After": [_cell(nodes[name], nodes[name].requested, measure) for name in names],
    }
    return _map_data(nodes, names, sides, measure, link)


def of_preview(
    saved: Mapping[str, NodeReport], draft: Mapping[str, NodeReport], labels: tuple[str, str], measure: str, link: str
) -> dict[str, Any]:
    names = _ordered_names(draft, measure)
    sides = {
        label: [_cell(nodes[name], nodes[name].requested, measure) for name in names]
        for label, nodes in zip(labels, (saved, draft), strict=True)
    }
    return _map_data(draft, names, sides, measure, link)


def of_moment(nodes: Mapping[str, NodeReport], label: str, measure: str, link: str) -> dict[str, Any]:
    names = _ordered_names(nodes, measure)
    cells = [_cell(nodes[name], nodes[name].requested, measure) for name in names]
    return _map_data(nodes, names, {label: cells}, measure, link)


def _ordered_names(nodes: Mapping[str, NodeReport], measure: str) -> list[str]:
    """By zone. Within a zone, the nodes that have the resource come first."""
    return sorted(nodes, key=lambda name: (nodes[name].zone, not nodes[name].allocatable.get(measure), len(name), name))


def _cell(node: NodeReport, requested: Mapping[str, float], measure: str) -> Cell:
    if measure.startswith(USAGE):
        used = (node.usage or {}).get(measure.removeprefix(USAGE))
        return ("unknown", "no metrics") if used is None else (_rounded(min(used, 1)), units.percent(used))
    return _share_cell(requested.get(measure, 0), node.allocatable.get(measure, 0), measure)


@lru_cache(4096)
def _share_cell(amount: float, allocatable: float, measure: str) -> Cell:
    if not amount and not allocatable:
        return "absent", "has none"
    text = f"{units.quantity(amount, measure)} of {units.quantity(allocatable, measure)}"
    return _rounded(amount / allocatable) if allocatable else 2, text


def _rounded(share: float) -> float:
    """Two decimals, but never rounded to empty or full, which have their own colours."""
    if share in (0, 1):
        return share
    return max(round(share, 2), 1.01) if share > 1 else min(max(round(share, 2), 0.01), 0.99)


def _map_data(
    nodes: Mapping[str, NodeReport], names: list[str], sides: dict[str, list[Cell]], measure: str, link: str
) -> dict[str, Any]:
    columns = list(sides.values())
    first, second = columns[0], columns[-1]
    if measure.startswith(USAGE) and len(sides) > 1:
        sides = {"As measured": second}
    return {
        "names": names,
        "zones": list(Counter(nodes[name].zone for name in names).items()),
        "sides": [
            {"label": label, "shares": [share for share, _ in cells], "texts": [text for _, text in cells]}
            for label, cells in sides.items()
        ],
        "changed": [index for index, (before, after) in enumerate(zip(first, second, strict=True)) if before != after],
        "cordoned": [index for index, name in enumerate(names) if not nodes[name].schedulable],
        "link": link,
    }
