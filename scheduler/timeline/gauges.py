"""The metrics that have a value at each moment: how full the nodes are, what room is left, and how queues share it."""

from collections.abc import Collection, Hashable, Mapping

import numpy as np

from scheduler.config.reading import measures_devices
from scheduler.model.cards import Cards
from scheduler.model.columns import Mask, Nodes, Vector
from scheduler.model.nodes import Resources
from scheduler.model.pods import Template
from scheduler.model.quantities import count_devices, to_amounts
from scheduler.model.result import Amounts, QueueReport
from scheduler.model.state import State
from scheduler.volcano.amounts import ATTACHMENTS


def resources_of(state: State) -> list[str]:
    """Those that some node offers."""

    def offered() -> list[str]:
        names = {name: None for node in state.nodes.list for name, amount in node.allocatable.items() if amount}
        return [name for name in names if not name.startswith(ATTACHMENTS)]

    return state.nodes.memo("resources offered", offered)


def allocation(state: State) -> dict[str, float]:
    return {
        name: float(state.requested[name].sum() / state.nodes.allocatable[name].sum()) for name in resources_of(state)
    }


def is_on_every_node(template: Template) -> bool:
    """A DaemonSet's or a static pod, which an empty node has too."""
    return template.owner is not None and template.owner.kind in ("DaemonSet", "Node")


def workload_of(template: Template) -> Hashable:
    """Pods with no owner are one workload if they are alike."""
    return (template.namespace, template.owner) if template.owner else template


def of_nodes(state: State, used: Mask, requests: Collection[Resources]) -> dict[str, float]:
    """`used` are the nodes that hold work. `requests` has those of each kind of GPU pod that is placed or waits."""
    nodes, shares = state.nodes, allocation(state)
    in_service = nodes.memo("in service", lambda: nodes.mask(lambda node: node.ready and not node.unschedulable))
    with_room = in_service & (_free(state, "pods") > 0) & (_free(state, "cpu") > 0) & (_free(state, "memory") > 0)
    requested = np.maximum(*(state.requested[name] / nodes.divisor[name] for name in ("cpu", "memory")))
    stranded = largest_job = 0.0
    for resource in filter(measures_devices, resources_of(state)):
        free = _free(state, resource) * count_devices({resource: 1}) * in_service
        stranded += float(free[_too_full(state, resource, requests)].sum())
        usable = free * with_room
        largest_job = max(largest_job, float(usable.max()), float(usable[state.requested[resource] == 0].sum()))
    return {
        "nodes_used": int(used.sum()),
        "nodes_empty": int((in_service & ~used).sum()),
        "cpu_allocated": shares.get("cpu", 0.0),
        "memory_allocated": shares.get("memory", 0.0),
        "gpu_allocated": _gpu_share(state),
        "gpus_stranded": stranded,
        "largest_job_gpus": largest_job,
        "largest_pod_cpu": float(_free(state, "cpu")[with_room].max(initial=0) / 1000),
        "load_imbalance": float(requested[in_service].std()) if in_service.any() else 0.0,
        "usage_imbalance": nodes.memo("usage imbalance", lambda: _usage_imbalance(nodes, in_service)),
    }


def fairness(state: State, queues: Mapping[str, QueueReport]) -> float | None:
    """Jain's index of how far each queue with work has got towards what it deserves: 1 if all got equally far.

    None unless at least two have work.
    """
    parents = {queue.parent for queue in queues.values()}
    busy = [queue for name, queue in queues.items() if name not in parents and (queue.allocated or queue.pending)]
    if len(busy) < 2:
        return None
    cluster = to_amounts({name: state.nodes.allocatable[name].sum() for name in resources_of(state)})
    even = {name: amount / len(busy) for name, amount in cluster.items()}
    served = np.array([_served(queue, even) for queue in busy])
    return float(served.sum() ** 2 / (len(served) * (served**2).sum())) if served.any() else 1.0


def _served(queue: QueueReport, even: Amounts) -> float:
    """Its largest share of what it deserves, or of an even part of the cluster if it deserves nothing stated."""
    if not any(queue.pending.values()):
        return 1.0
    due = {name: amount for name, amount in queue.deserved.items() if amount} or even
    return min(1.0, max((queue.allocated.get(name, 0) / amount for name, amount in due.items()), default=0.0))


def _usage_imbalance(nodes: Nodes, in_service: Mask) -> float:
    real = [node.usage.cpu for node, serves in zip(nodes.list, in_service, strict=True) if serves and node.usage]
    return float(np.std(real)) if real else 0.0


def _free(state: State, resource: str) -> Vector:
    return np.maximum(state.nodes.allocatable[resource] - state.requested[resource], 0)


def _gpu_share(state: State) -> float:
    if (shared := state.ledger(Cards).allocated_share()) is not None:
        return shared
    resources = resources_of(state)
    offered = count_devices({name: state.nodes.allocatable[name].sum() for name in resources})
    return float(count_devices({name: state.requested[name].sum() for name in resources}) / offered) if offered else 0.0


def _too_full(state: State, resource: str, requests: Collection[Resources]) -> Mask:
    """The nodes with no room left for the largest of the cluster's pods, by this resource, that they could hold."""
    least: dict[int, tuple[int, int]] = {}
    for asked in requests:
        if amount := asked.get(resource):
            cpu, memory = asked.get("cpu", 0), asked.get("memory", 0)
            so_far = least.get(amount, (cpu, memory))
            least[amount] = min(cpu, so_far[0]), min(memory, so_far[1])
    names = (resource, "cpu", "memory", "pods")
    offered = np.array([state.nodes.allocatable[name] for name in names])
    free = np.array([_free(state, name) for name in names])
    full = ~state.nodes.everywhere
    for amount, (cpu, memory) in sorted(least.items()):
        needed = np.array([[amount], [cpu], [memory], [1]], float)
        full = np.where((offered >= needed).all(axis=0), (free < needed).any(axis=0), full)
    return full
