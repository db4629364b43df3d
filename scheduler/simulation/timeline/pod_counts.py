"""Running totals over a timed run's pods, so that reading the gauges need not visit each pod."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from scheduler.dra.gpus import requests_with_gpus
from scheduler.framework.handle import Handle
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import to_amounts
from scheduler.model.result import QueueReport
from scheduler.model.state import State
from scheduler.registry import SCHEDULERS
from scheduler.scenario.job_traces import QUEUE_LABEL
from scheduler.simulation.timeline import gauges
from scheduler.simulation.timeline.gauges import DevicePods, NodeGauges, shift


def queue_by_label(template: Template) -> str:
    """The queue that a pod counts towards under a scheduler that has no queues."""
    return template.labels.get(QUEUE_LABEL, template.namespace)


class _Counted(NamedTuple):
    template: Template
    requests: Resources
    row: int | None
    queued: bool
    """Whether it counts towards a queue."""


class PodCounts:
    def __init__(self, handle: Handle) -> None:
        self._state = state = handle.state
        self._clock = handle.clock
        self._label_queues = None if SCHEDULERS[handle.config.id.name].has_queues else _LabelQueues()
        self._pods: dict[str, _Counted] = {}
        self._on_node = np.zeros(len(state.nodes), np.intp)
        self._device_pods = DevicePods()
        self._uncreated: dict[str, dict[Template, Resources]] = {}
        """By PodGroup, the requests of the pods that do not exist yet. The deferred pods are under the empty key."""
        self._dra = state.cluster.dra
        self._spread = _Spread(state)
        self._node_gauges = NodeGauges(state)
        self._moves = 0
        """How often a pod has joined or left a node."""
        self._node_reading: tuple[object, dict[str, float]] = (None, {})
        """What the last reading of the nodes' gauges depended on, and their values then."""
        self._queue_reading: tuple[object, object, float | None] = (None, None, None)
        """The queues and the nodes at the last reading of fairness, and its value then."""
        for key, row in state.where.items():
            pod = state.pods[key]
            self.add(key, pod.template, row, handle.options.demand.wants(pod))

    def add(self, key: str, template: Template, row: int | None, queued: bool) -> None:
        before, requests = self._pods.get(key), requests_with_gpus(self._state, template)
        counted = self._pods[key] = _Counted(template, requests, row, queued)
        if before is None:
            self._device_pods.count(requests, 1)
        elif before.requests != requests:
            self._device_pods.count(before.requests, -1)
            self._device_pods.count(requests, 1)
        if before:
            self._count(before, -1)
        self._count(counted, 1)

    def place(self, pod: Pod, row: int, *, scheduled: bool) -> None:
        if scheduled:
            self._spread.scheduled.add(gauges.workload_identity(pod.template))
        self.add(pod.key, pod.template, row, scheduled)

    def remove(self, key: str) -> None:
        if counted := self._pods.pop(key, None):
            self._device_pods.count(counted.requests, -1)
            self._count(counted, -1)

    def set_uncreated(self, group: str, pods: Iterable[Pod]) -> None:
        self._count_uncreated(group, {pod.template for pod in pods})

    def gauges(self, queues: Mapping[str, QueueReport]) -> dict[str, float]:
        state = self._state
        found = self._read_nodes() | self._spread.shares()
        index = self._label_queues.fairness(state) if self._label_queues else self._read_queues(queues)
        if index is not None:
            found["queue_fairness"] = index
        return found

    def _read_queues(self, queues: Mapping[str, QueueReport]) -> float | None:
        """`queues` is another mapping after each cycle, and does not change between cycles."""
        state = self._state
        if self._queue_reading[0] is not queues or self._queue_reading[1] is not state.nodes:
            self._queue_reading = queues, state.nodes, gauges.queue_fairness(state, queues)
        return self._queue_reading[2]

    def _read_nodes(self) -> dict[str, float]:
        state = self._state
        if self._node_gauges.nodes is not state.nodes:
            self._node_gauges, self._node_reading = NodeGauges(state), (None, {})
        if self._dra is not state.cluster.dra:
            # What a pod's claims ask for may depend on an object that was submitted after the pod.
            self._dra = state.cluster.dra
            for group, templates in list(self._uncreated.items()):
                self._count_uncreated(group, templates)
        if state.deferred or "" in self._uncreated:
            self.set_uncreated("", state.deferred.values())
        # DRA's devices may be taken or freed while no pod moves.
        changes = self._clock.changes if state.cluster.dra.slices else self._moves
        if self._node_reading[0] != (inputs := (changes, self._node_gauges.smallest(self._device_pods))):
            self._node_reading = inputs, self._node_gauges.read(self._on_node > 0, self._device_pods)
        return self._node_reading[1]

    def _count_uncreated(self, group: str, templates: Iterable[Template]) -> None:
        asked = {template: requests_with_gpus(self._state, template) for template in templates}
        for requests in self._uncreated.pop(group, {}).values():
            self._device_pods.count(requests, -1)
        for requests in asked.values():
            self._device_pods.count(requests, 1)
        if asked:
            self._uncreated[group] = asked

    def _count(self, pod: _Counted, sign: int) -> None:
        if pod.row is None and not self._label_queues:
            return
        self._moves += pod.row is not None
        if pod.template.is_tied_to_node:
            # A DaemonSet's or a static pod does not keep a node from counting as empty.
            return
        if pod.queued and self._label_queues:
            self._label_queues.count(pod.template, sign, pending=pod.row is None)
        if pod.row is not None:
            self._on_node[pod.row] += sign
            self._spread.count(gauges.workload_identity(pod.template), pod.row, sign)


class _Spread:
    """How far the pods of the workloads that the run has scheduled crowd on one node, and in one zone."""

    def __init__(self, state: State) -> None:
        self.scheduled: set[Hashable] = set()
        self._zones = [node.zone for node in state.nodes.list]
        self._pods_by_row: dict[Hashable, Counter[int]] = defaultdict(Counter)
        self._stale: set[Hashable] = set()
        self._of_workload: dict[Hashable, tuple[int, int, int]] = {}
        """For each workload: its pods, the most of them on one node, and the most in one zone."""
        self._pods = self._on_node = self._in_zone = 0

    def count(self, workload: Hashable, row: int, sign: int) -> None:
        shift(self._pods_by_row[workload], row, sign)
        self._stale.add(workload)

    def shares(self) -> dict[str, float]:
        for workload in self._stale & self.scheduled:
            self._recount(workload)
        self._stale.clear()
        if not self._pods:
            return {}
        return {"busiest_node_share": self._on_node / self._pods, "busiest_zone_share": self._in_zone / self._pods}

    def _recount(self, workload: Hashable) -> None:
        if workload in self._of_workload:
            self._add(*self._of_workload.pop(workload), -1)
        by_row = self._pods_by_row[workload]
        if (total := by_row.total()) > 1:
            zones: dict[tuple[str, str], int] = defaultdict(int)
            for row, pods in by_row.items():
                zones[self._zones[row]] += pods
            self._of_workload[workload] = total, max(by_row.values()), max(zones.values())
            self._add(*self._of_workload[workload], 1)
        elif not total:
            del self._pods_by_row[workload]

    def _add(self, pods: int, on_node: int, in_zone: int, sign: int) -> None:
        self._pods += pods * sign
        self._on_node += on_node * sign
        self._in_zone += in_zone * sign


class _LabelQueues:
    """The queues of a scheduler that has none, by `queue_by_label`."""

    def __init__(self) -> None:
        self._allocated: dict[str, Counter[str]] = defaultdict(Counter)
        self._pending: dict[str, Counter[str]] = defaultdict(Counter)
        self._stale: set[str] = set()
        self._busy: list[str] = []
        """The queues that have pods, sorted."""
        self._waiting: dict[str, QueueReport] = {}
        """The queues that have pending pods."""

    def count(self, template: Template, sign: int, *, pending: bool) -> None:
        queue = queue_by_label(template)
        amounts = (self._pending if pending else self._allocated)[queue]
        for name, amount in template.demand.items():
            shift(amounts, name, amount * sign)
        self._stale.add(queue)

    def fairness(self, state: State) -> float | None:
        busy = self._busy
        for name in self._stale:
            allocated, pending, position = self._allocated[name], self._pending[name], bisect_left(busy, name)
            if busy[position : position + 1] == [name]:
                del busy[position]
            if allocated or pending:
                insort(busy, name)
            self._waiting.pop(name, None)
            if pending:
                self._waiting[name] = QueueReport(
                    deserved={}, allocated=to_amounts(allocated), pending=to_amounts(pending)
                )
        self._stale.clear()
        return gauges.fairness(state, len(busy), {bisect_left(busy, name): own for name, own in self._waiting.items()})
