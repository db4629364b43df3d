"""The cluster's totals at the end of a run."""

import numpy as np

from scheduler.model.cards import Cards
from scheduler.model.columns import Columns
from scheduler.model.quantities import count_devices, to_amounts
from scheduler.model.result import Amounts, NodeReport
from scheduler.model.state import State
from scheduler.volcano.amounts import ATTACHMENTS


def resources_of(state: State) -> list[str]:
    """Those that some node offers."""
    offered = {name: None for node in state.nodes.list for name, amount in node.allocatable.items() if amount}
    return [name for name in offered if not name.startswith(ATTACHMENTS)]


def by_node(table: Columns, resources: list[str], nodes: int) -> list[Amounts]:
    columns = [(table[name] / (1000 if name == "cpu" else 1)).tolist() for name in resources]
    return [
        {name: each[row] for name, each in zip(resources, columns, strict=True) if each[row]} for row in range(nodes)
    ]


def node_reports(state: State, before: list[Amounts]) -> dict[str, NodeReport]:
    resources = resources_of(state)
    after = by_node(state.requested, resources, len(state.nodes))
    reports = {
        node.name: NodeReport(
            zone=node.zone[1],
            allocatable=to_amounts({name: node.allocatable[name] for name in resources if node.allocatable.get(name)}),
            before=earlier,
            requested=later,
            schedulable=node.ready and not node.unschedulable,
            usage={"cpu": node.usage.cpu, "memory": node.usage.memory} if node.usage else None,
        )
        for node, earlier, later in zip(state.nodes.list, before, after, strict=True)
    }
    return dict(sorted(reports.items()))


def allocation(state: State) -> dict[str, float]:
    return {
        name: float(state.requested[name].sum() / state.nodes.allocatable[name].sum()) for name in resources_of(state)
    }


def totals(state: State, placements: dict[str, str | None]) -> dict[str, float]:
    shares, pending = allocation(state), sum(node is None for node in placements.values())
    return {
        "pods_placed": len(placements) - pending,
        "pods_pending": pending,
        "nodes_used": int(np.count_nonzero(_working_pods(state))),
        "cpu_allocated": shares.get("cpu", 0.0),
        "memory_allocated": shares.get("memory", 0.0),
        "gpu_allocated": _gpu_share(state),
        "evictions": len(state.evictions),
        "attempts": state.attempts,
    }


def _working_pods(state: State) -> list[int]:
    """On each node, the pods other than DaemonSets' and static ones, which an empty node has too."""
    counts = [0] * len(state.nodes)
    for template, rows in state.homes.items():
        if not template.owner or template.owner.kind not in ("DaemonSet", "Node"):
            for row, pods in rows.items():
                counts[row] += pods
    return counts


def _gpu_share(state: State) -> float:
    if (shared := state.ledger(Cards).allocated_share()) is not None:
        return shared
    resources = resources_of(state)
    offered = count_devices({name: state.nodes.allocatable[name].sum() for name in resources})
    return float(count_devices({name: state.requested[name].sum() for name in resources}) / offered) if offered else 0.0
