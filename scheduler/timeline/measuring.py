"""What a run adds up over its time: how long pods were pending and, where jobs come and go, each gauge's mean."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from scheduler.config.reading import measures_devices
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import to_amounts
from scheduler.model.result import QueueReport
from scheduler.snapshot.job_traces import QUEUE_LABEL
from scheduler.snapshot.kinds import KUBE
from scheduler.snapshot.scenario import Scenario
from scheduler.timeline import gauges
from scheduler.timeline.controller import Controller
from scheduler.yunikorn.metadata import is_placeholder

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

K = TypeVar("K")


def ends_its_jobs(scenario: Scenario) -> bool:
    """Whether its jobs come and go, so that the cluster at the end says little of how they were scheduled.

    After a fault or a descheduler, the end is the answer. This reads the scenario alone, so that both sides of a
    comparison are measured alike.
    """
    return bool(scenario.trace) or any(
        event.duration is not None or event.action == "finish" for event in scenario.events
    )


def queue_by_label(template: Template) -> str:
    """What stands in for a queue under kube-scheduler, which has none."""
    return template.labels.get(QUEUE_LABEL, template.namespace)


class Meter(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._state = timeline, timeline.state
        self.time_pending = 0.0
        """In pod-seconds."""
        self._waiting: set[str] = set()
        self._census = _Census(timeline) if ends_its_jobs(timeline.scenario) else None
        self._sums: dict[str, float] = defaultdict(float)
        self._seconds: dict[str, float] = defaultdict(float)
        self._queues: dict[str, QueueReport] = {}
        self._reading: tuple[int, dict[str, float]] = (-1, {})
        """The gauges, and the clock's count of changes when they were read."""
        for pod in self._state.unbound.values():
            self.pod_created(pod, None)

    def hold(self, seconds: float) -> None:
        """The cluster stays as it is for so long."""
        if seconds <= 0:
            return
        wants = self._timeline.options.demand.wants
        unborn = sum(len(group.unborn) for group in self._state.groups.values() if any(map(wants, group.unborn[:1])))
        self.time_pending += seconds * (len(self._waiting) + unborn)
        for name, value in self.gauges().items():
            self._sums[name] += value * seconds
            self._seconds[name] += seconds

    def gauges(self) -> dict[str, float]:
        """As they are now. One that has no meaning at this moment is left out, and so adds nothing to its mean."""
        changes = self._timeline.clock.changes
        if self._census and self._reading[0] != changes:
            self._reading = changes, self._census.gauges(self._queues)
        return self._reading[1]

    def means(self) -> dict[str, float]:
        return {name: round(total / self._seconds[name], 12) for name, total in self._sums.items()}

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        if not pod.node and not pod.template.terminating and not is_placeholder(pod):
            if self._timeline.options.demand.wants(pod):
                self._waiting.add(pod.key)
            if self._census:
                self._census.wait(pod, wanted=pod.key in self._waiting)

    def pod_placed(self, pod: Pod, node: str) -> None:
        if self._census:
            self._census.place(pod, self._state.nodes.row[node], scheduled=pod.key in self._waiting)
        self._waiting.discard(pod.key)

    def pod_finished(self, pod: Pod, cause: str) -> None:
        self.pod_gone(pod)

    def pod_gone(self, pod: Pod) -> None:
        self._waiting.discard(pod.key)
        if self._census:
            self._census.remove(pod.key)

    def cycled(self) -> None:
        if self._census:
            self._queues = self._timeline.engine.queues()
            self._reading = (-1, {})


class _Census:
    """Counts of the pods that exist, kept as they come and go, so that reading the gauges walks no pod."""

    def __init__(self, timeline: "Timeline") -> None:
        self._state = state = timeline.state
        self._has_queues = timeline.config.id.name != KUBE
        self._zones = [node.zone for node in state.nodes.list]
        self._pods: dict[str, tuple[Template, int | None, bool]] = {}
        """Each one's template and row, and whether it counts towards a queue."""
        self._on_node = np.zeros(len(state.nodes), np.intp)
        self._gpu_pods: Counter[tuple[tuple[str, int], ...]] = Counter()
        self._held: dict[str, Counter[str]] = defaultdict(Counter)
        self._asked: dict[str, Counter[str]] = defaultdict(Counter)
        self._homes: dict[Hashable, Counter[int]] = defaultdict(Counter)
        self._scheduled: set[Hashable] = set()
        self._stale: set[Hashable] = set()
        self._spread: dict[Hashable, tuple[int, int, int]] = {}
        """For each workload: its pods, the most of them on one node, and the most in one zone."""
        self._spread_total = np.zeros(3)
        for key, row in state.where.items():
            pod = state.pods[key]
            self._add(key, pod.template, row, timeline.options.demand.wants(pod))

    def wait(self, pod: Pod, *, wanted: bool) -> None:
        self._add(pod.key, pod.template, None, wanted)

    def place(self, pod: Pod, row: int, *, scheduled: bool) -> None:
        if scheduled:
            self._scheduled.add(gauges.workload_of(pod.template))
        self._add(pod.key, pod.template, row, scheduled)

    def remove(self, key: str) -> None:
        if key in self._pods:
            self._count(*self._pods.pop(key), -1)

    def gauges(self, queues: dict[str, QueueReport]) -> dict[str, float]:
        state = self._state
        unborn = {pod.template for group in state.groups.values() for pod in group.unborn}
        requests = [*map(dict, self._gpu_pods), *(template.requests for template in unborn)]
        found = gauges.of_nodes(state, self._on_node > 0, requests)
        self._recount_spread()
        pods, on_node, in_zone = self._spread_total.tolist()
        if pods:
            found |= {"busiest_node_share": on_node / pods, "busiest_zone_share": in_zone / pods}
        if (index := gauges.fairness(state, queues if self._has_queues else self._queues_by_label())) is not None:
            found["queue_fairness"] = index
        return found

    def _add(self, key: str, template: Template, row: int | None, queued: bool) -> None:
        self.remove(key)
        self._pods[key] = template, row, queued
        self._count(template, row, queued, 1)

    def _count(self, template: Template, row: int | None, queued: bool, sign: int) -> None:
        if any(map(measures_devices, template.requests)):
            _shift(self._gpu_pods, tuple(template.requests.items()), sign)
        if gauges.is_on_every_node(template):
            return
        if queued and not self._has_queues:
            amounts = (self._asked if row is None else self._held)[queue_by_label(template)]
            for name, amount in template.demand.items():
                _shift(amounts, name, amount * sign)
        if row is not None:
            self._on_node[row] += sign
            _shift(self._homes[gauges.workload_of(template)], row, sign)
            self._stale.add(gauges.workload_of(template))

    def _recount_spread(self) -> None:
        for workload in self._stale & self._scheduled:
            homes = self._homes[workload]
            self._spread_total -= self._spread.pop(workload, (0, 0, 0))
            if homes.total() > 1:
                zones: Counter[tuple[str, str]] = Counter()
                for row, pods in homes.items():
                    zones[self._zones[row]] += pods
                self._spread[workload] = homes.total(), max(homes.values()), max(zones.values())
                self._spread_total += self._spread[workload]
        self._stale.clear()

    def _queues_by_label(self) -> dict[str, QueueReport]:
        return {
            name: QueueReport(
                deserved={}, allocated=to_amounts(self._held[name]), pending=to_amounts(self._asked[name])
            )
            for name in sorted({*self._held, *self._asked})
        }


def _shift(counts: Counter[K], key: K, amount: int) -> None:
    counts[key] += amount
    if not counts[key]:
        del counts[key]
