"""Totals over a run's time: how long pods were pending and, if jobs start and finish, the mean of each gauge."""

from collections import defaultdict

from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.applications import is_placeholder
from scheduler.model.pods import Pod
from scheduler.model.result import QueueReport
from scheduler.scenario.schema import Scenario
from scheduler.simulation.timeline.pod_counts import PodCounts


def ends_its_jobs(scenario: Scenario) -> bool:
    """Whether the scenario's jobs finish, so that the final state says little about how they were scheduled.

    It reads only the scenario, so that both sides of a comparison are measured alike.
    """
    return bool(scenario.trace) or any(
        event.duration is not None or event.action == "finish" for event in scenario.events
    )


class Meter(Controller):
    order = 10

    def __init__(self, handle: Handle, scenario: Scenario) -> None:
        self._handle, self._state = handle, handle.state
        self.time_pending = 0.0
        """In pod-seconds."""
        self._waiting: set[str] = set()
        self._changed_groups = self._state.groups.watch()
        self._uncreated: dict[str, tuple[Pod, ...]] = {}
        """The uncreated pods of each PodGroup that has any."""
        self._awaiting_admission = 0
        """How many of those the run counts."""
        self._counts = PodCounts(handle) if ends_its_jobs(scenario) else None
        self._sums: dict[str, float] = defaultdict(float)
        self._seconds: dict[str, float] = defaultdict(float)
        self._queues: dict[str, QueueReport] = {}
        self._reading: tuple[int, dict[str, float]] = (-1, {})
        """`clock.changes` at the last reading, and the gauges then."""
        for pod in (*self._state.unbound.values(), *self._state.refused.values()):
            self.pod_created(pod, None)

    def advance(self, seconds: float) -> None:
        """Account for this many seconds in which the cluster does not change."""
        if seconds <= 0:
            return
        self._follow_groups()
        self.time_pending += seconds * (len(self._waiting) + self._awaiting_admission)
        for name, value in self.gauges().items():
            self._sums[name] += value * seconds
            self._seconds[name] += seconds

    def gauges(self) -> dict[str, float]:
        """The current values. A gauge that is undefined at this moment is left out, and adds nothing to its mean."""
        changes = self._handle.clock.changes
        if self._counts and self._reading[0] != changes:
            self._follow_groups()
            self._reading = changes, self._counts.gauges(self._queues)
        return self._reading[1]

    def means(self) -> dict[str, float]:
        return {name: round(total / self._seconds[name], 12) for name, total in self._sums.items()}

    def has_uncreated_pods(self) -> bool:
        """Whether any pod awaits its group's admission."""
        self._follow_groups()
        return bool(self._uncreated)

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        if not pod.node and not pod.template.terminating and not is_placeholder(pod):
            if self._handle.options.demand.wants(pod):
                self._waiting.add(pod.key)
            if self._counts:
                self._counts.add(pod.key, pod.template, None, pod.key in self._waiting)

    def pod_placed(self, pod: Pod, node: str) -> None:
        if self._counts:
            self._counts.place(pod, self._state.nodes.row[node], scheduled=pod.key in self._waiting)
        self._waiting.discard(pod.key)

    def pod_gone(self, pod: Pod, cause: str = "") -> None:
        self._waiting.discard(pod.key)
        if self._counts:
            self._counts.remove(pod.key)

    pod_finished = pod_gone

    def cycled(self) -> None:
        if self._counts:
            self._queues = dict(self._handle.scheduler.queues())
            self._reading = (-1, {})

    def _follow_groups(self) -> None:
        for key in self._changed_groups:
            group = self._state.groups.get(key)
            before, pods = self._uncreated.get(key, ()), group.uncreated_pods if group else ()
            if pods is before:
                continue
            self._awaiting_admission += self._counted(pods) - self._counted(before)
            if pods:
                self._uncreated[key] = pods
            else:
                self._uncreated.pop(key, None)
            if self._counts:
                self._counts.set_uncreated(key, pods)
        self._changed_groups.clear()

    def _counted(self, pods: tuple[Pod, ...]) -> int:
        return len(pods) if pods and self._handle.options.demand.wants(pods[0]) else 0
