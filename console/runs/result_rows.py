"""A result's parts, laid out as the rows that pages show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from console.pages import units
from console.runs.summary import HELD_STATES
from scheduler.model.result import JobReport, NodeReport, QueueReport


class Share(NamedTuple):
    resource: str
    before: float
    after: float


class QueueRow(NamedTuple):
    name: str
    depth: int
    report: QueueReport

    @property
    def resources(self) -> list[dict[str, Any]]:
        """An amount of None is not set. The bars of one resource share a scale."""
        names = ("guaranteed", "deserved", "before", "allocated", "pending_before", "pending", "limit")
        columns: dict[str, Mapping[str, float]] = {name: getattr(self.report, name) for name in names}
        shown = {key for name, column in columns.items() for key, amount in column.items() if amount or name == "limit"}
        rows = []
        for resource in units.sorted_resources(shown):
            amounts = {name: column.get(resource) for name, column in columns.items()}
            scale = max(amounts[name] or 0 for name in ("deserved", "before", "allocated", "limit")) or 1
            shares = {name: (amount or 0) / scale for name, amount in amounts.items()}
            rows.append({"resource": resource, "shares": shares, **amounts})
        return rows


def shares(before: Mapping[str, float], after: Mapping[str, float]) -> list[Share]:
    """A resource that nothing requests is left out, unless it is CPU or memory."""
    rows = [Share(name, before.get(name, 0), after.get(name, 0)) for name in units.sorted_resources([*before, *after])]
    return [row for row in rows if row.before or row.after or row.resource in ("cpu", "memory")]


def allocation_before(nodes: Iterable[NodeReport], resources: Iterable[str]) -> dict[str, float]:
    reports = list(nodes)
    totals = {resource: sum(node.allocatable.get(resource, 0) for node in reports) for resource in resources}
    return {
        resource: sum(node.before.get(resource, 0) for node in reports) / total
        for resource, total in totals.items()
        if total
    }


def node_resources(node: NodeReport) -> list[dict[str, Any]]:
    return [
        {
            "resource": resource,
            "allocatable": allocatable,
            "before": node.before.get(resource, 0),
            "after": node.requested.get(resource, 0),
            "share": node.requested.get(resource, 0) / allocatable,
            "usage": (node.usage or {}).get(resource),
        }
        for resource in units.sorted_resources(node.allocatable)
        if (allocatable := node.allocatable[resource])
    ]


def queue_tree(queues: Mapping[str, QueueReport]) -> list[QueueRow]:
    """Each queue after its parent."""
    children = defaultdict(list)
    for name in sorted(queues, reverse=True):
        children[queues[name].parent].append(name)
    rows: dict[str, QueueRow] = {}
    # Roots first. Any queue left after them has a cycle among its parents, and is still shown.
    for top in sorted(queues, key=lambda name: (queues[name].parent in queues, name)):
        stack = [(top, 0)]
        while stack:
            name, depth = stack.pop()
            if name not in rows:
                rows[name] = QueueRow(name, depth, queues[name])
                stack.extend((child, depth + 1) for child in children[name])
    return list(rows.values())


def jobs_held_first(jobs: Mapping[str, JobReport]) -> list[tuple[str, JobReport]]:
    return sorted(jobs.items(), key=lambda item: (item[1].state not in HELD_STATES, item[0]))


def held_jobs(jobs: Mapping[str, JobReport]) -> list[tuple[str, JobReport]]:
    return [(name, jobs[name]) for name in sorted(jobs) if jobs[name].state in HELD_STATES]
