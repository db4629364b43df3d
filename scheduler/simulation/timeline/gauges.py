"""The metrics that have a value at each moment: how full the nodes are, what room is left, and how queues share it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from functools import cached_property, lru_cache
from math import sqrt
from typing import TypeVar

import numpy as np

from scheduler.config.reader import is_device_resource
from scheduler.dra import gpus
from scheduler.model.cards import Cards
from scheduler.model.columns import Mask, Nodes, Vector
from scheduler.model.nodes import Resources
from scheduler.model.pods import Template
from scheduler.model.quantities import ATTACHMENTS, count_devices, to_amounts
from scheduler.model.result import Amounts, QueueReport
from scheduler.model.state import State

K = TypeVar("K")
# Each amount of a device resource that pods ask for, in rising order, with their least CPU and their least memory.
_Sizes = list[tuple[int, int, int]]

_is_device = lru_cache(maxsize=1024)(is_device_resource)


def offered_resources(state: State) -> list[str]:
    def offered() -> list[str]:
        names = {name: None for node in state.nodes.list for name, amount in node.allocatable.items() if amount}
        return [name for name in (*names, *gpus.dra_gpu_resources(state)) if not name.startswith(ATTACHMENTS)]

    return state.nodes.memo("resources offered", offered)


def allocation(state: State) -> dict[str, float]:
    return {
        name: float(gpus.requested(state, name).sum() / gpus.allocatable(state, name).sum())
        for name in offered_resources(state)
    }


def workload_identity(template: Template) -> Hashable:
    """Pods with no owner count as one workload if they share a template."""
    return (template.namespace, template.owner) if template.owner else template


def node_gauges(state: State, used: Mask, requests: Collection[Resources]) -> dict[str, float]:
    """`used` marks the nodes that run workloads. `requests` has those of each kind of GPU pod, placed or pending."""
    pods = DevicePods()
    for asked in requests:
        pods.count(asked, 1)
    return NodeGauges(state).read(used, pods)


class DevicePods:
    """The pods that ask for GPUs or other devices, counted by their size."""

    def __init__(self) -> None:
        self._sizes: dict[str, dict[int, tuple[Counter[int], Counter[int]]]] = defaultdict(dict)
        """By resource and amount, how many pods ask for each amount of CPU, and for each amount of memory."""
        self._smallest: dict[str, _Sizes] = {}

    def count(self, requests: Resources, pods: int) -> None:
        """Add this many pods, or take them away if it is negative."""
        for resource, amount in requests.items():
            if amount and _is_device(resource):
                by_amount = self._sizes[resource]
                cpu, memory = by_amount.get(amount) or by_amount.setdefault(amount, (Counter(), Counter()))
                before = len(cpu), len(memory)
                shift(cpu, requests.get("cpu", 0), pods)
                shift(memory, requests.get("memory", 0), pods)
                if before != (len(cpu), len(memory)):
                    self._smallest.pop(resource, None)
                if not cpu:
                    del by_amount[amount]

    def smallest(self, resource: str) -> _Sizes:
        if resource not in self._smallest:
            sizes = self._sizes[resource].items()
            self._smallest[resource] = sorted((amount, min(cpu), min(memory)) for amount, (cpu, memory) in sizes)
        return self._smallest[resource]


class NodeGauges:
    """Reads the gauges of a state's nodes. It is valid until `State.nodes` is replaced."""

    def __init__(self, state: State) -> None:
        self._state, self.nodes = state, state.nodes
        self._devices = list(filter(is_device_resource, offered_resources(state)))
        self._resources = ["cpu", "memory", "pods", *self._devices]
        """The resources of the matrices' rows."""
        self._offered = np.array([gpus.allocatable(state, name) for name in self._resources])
        self._totals = dict(zip(self._resources, self._offered.sum(axis=1).tolist(), strict=True))
        self._divisor = np.array([self.nodes.divisor["cpu"], self.nodes.divisor["memory"]])
        self._in_service = self.nodes.mask(lambda node: node.ready and not node.unschedulable)
        self._usage_imbalance = _usage_imbalance(self.nodes, self._in_service)
        self._units = [count_devices({name: 1}) * self._in_service for name in self._devices]
        """What a unit of each device resource counts for on each node."""
        self._needed: dict[str, tuple[_Sizes, Vector]] = {}

    def read(self, used: Mask, pods: DevicePods) -> dict[str, float]:
        """`used` marks the nodes that run workloads. `pods` are both the placed and the pending."""
        in_service = self._in_service
        requested = np.array([gpus.requested(self._state, name) for name in self._resources])
        taken = dict(zip(self._resources, requested.sum(axis=1).tolist(), strict=True))
        free = np.maximum(self._offered - requested, 0)
        with_room = in_service & free[:3].all(axis=0)
        shares = requested[:2] / self._divisor
        load = np.maximum(shares[0], shares[1])[in_service]
        stranded = largest_job = 0.0
        for row, (resource, units) in enumerate(zip(self._devices, self._units, strict=True), start=3):
            devices = free[row] * units
            too_full = (free < self._largest_pod(resource, pods.smallest(resource))).any(axis=0)
            stranded += float(devices[too_full].sum())
            usable = devices * with_room
            largest_job = max(largest_job, float(usable.max()), float(usable[requested[row] == 0].sum()))
        return {
            "nodes_used": int(np.count_nonzero(used)),
            "nodes_empty": int(np.count_nonzero(in_service & ~used)),
            "cpu_allocated": _share(taken["cpu"], self._totals["cpu"]),
            "memory_allocated": _share(taken["memory"], self._totals["memory"]),
            "gpu_allocated": self._gpu_share(taken),
            "gpus_stranded": stranded,
            "largest_job_gpus": largest_job,
            "largest_pod_cpu": float((free[0] * with_room).max(initial=0) / 1000),
            "load_imbalance": _deviation(load),
            "usage_imbalance": self._usage_imbalance,
        }

    def smallest(self, pods: DevicePods) -> list[_Sizes]:
        """All that `read` takes from the pods."""
        return list(map(pods.smallest, self._devices))

    def _gpu_share(self, taken: Amounts) -> float:
        if (shared := self._state.ledger(Cards).allocated_share()) is not None:
            return shared
        return _share(count_devices(taken), self._offered_devices)

    @cached_property
    def _offered_devices(self) -> float:
        return count_devices(self._totals)

    def _largest_pod(self, resource: str, sizes: _Sizes) -> Vector:
        """For each node, what the largest pod by this resource needs, of those that the node could hold when empty."""
        if resource not in self._needed or self._needed[resource][0] != sizes:
            largest = np.zeros_like(self._offered)
            for amount, cpu, memory in sizes:
                needed = np.array([[cpu], [memory], [1], *([amount * (name == resource)] for name in self._devices)])
                largest = np.where((self._offered >= needed).all(axis=0), needed, largest)
            self._needed[resource] = sizes, largest
        return self._needed[resource][1]


def queue_fairness(state: State, queues: Mapping[str, QueueReport]) -> float | None:
    """Jain's index of how much of its deserved share each busy queue holds. None unless two or more are busy."""
    parents = {queue.parent for queue in queues.values()}
    busy = [queue for name, queue in queues.items() if name not in parents and (queue.allocated or queue.pending)]
    return fairness(state, len(busy), {position: queue for position, queue in enumerate(busy) if queue.pending})


def fairness(state: State, busy: int, queues: Mapping[int, QueueReport]) -> float | None:
    """`queue_fairness` of this many busy queues. `queues` has, by position, at least those with pending pods."""
    if busy < 2:
        return None
    if not queues:
        return 1.0
    even = {name: amount / busy for name, amount in _offered_amounts(state).items()}
    served = np.ones(busy)
    for position, queue in queues.items():
        served[position] = _served(queue, even)
    total = served.sum()
    return float(total**2 / (busy * (served**2).sum())) if total else 1.0


def shift(counts: Counter[K], key: K, amount: int) -> None:
    """Add to a count, and drop it once it is 0."""
    if total := counts.get(key, 0) + amount:
        counts[key] = total
    else:
        counts.pop(key, None)


def _offered_amounts(state: State) -> Amounts:
    def amounts() -> Amounts:
        return to_amounts({name: float(gpus.allocatable(state, name).sum()) for name in offered_resources(state)})

    return state.nodes.memo("amounts offered", amounts)


def _served(queue: QueueReport, even: Amounts) -> float:
    """The queue's largest fraction of its deserved amounts or, if it has none, of an even part of the cluster."""
    if not any(queue.pending.values()):
        return 1.0
    due = {name: amount for name, amount in queue.deserved.items() if amount} or even
    return min(1.0, max((queue.allocated.get(name, 0) / amount for name, amount in due.items()), default=0.0))


def _usage_imbalance(nodes: Nodes, in_service: Mask) -> float:
    measured = [node.usage.cpu for node, serves in zip(nodes.list, in_service, strict=True) if serves and node.usage]
    return float(np.std(measured)) if measured else 0.0


def _deviation(values: Vector) -> float:
    """`np.std` to the last bit, in a third of its time. 0 if there are no values."""
    if not len(values):
        return 0.0
    distances = values - values.sum() / len(values)
    return sqrt((distances * distances).sum() / len(values))


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
