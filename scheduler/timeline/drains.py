"""Cordoning and draining, as `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` does."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from scheduler.model.nodes import Taint
from scheduler.model.pods import Pod
from scheduler.model.result import Cure, Finding
from scheduler.snapshot.moving import is_tied_to_node
from scheduler.timeline.clock import Timer
from scheduler.timeline.controller import Controller

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_CORDONED = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
_RETRY_SECONDS = 5.0


class Drains(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline = timeline
        self._timers: dict[str, Timer] = {}
        self._left: dict[str, dict[str, Pod]] = {}
        """For each node being drained, the pods that have yet to go."""
        self._refused: set[tuple[str, str]] = set()

    def cordon(self, name: str) -> None:
        node = self._timeline.nodes[name]
        if not node.unschedulable:
            self._timeline.note("cordoned", node=name)
            self._timeline.recorder.begin_spell(name, "cordoned")
            self._timeline.nodes.update(name, unschedulable=True, taints=(*node.taints, _CORDONED))

    def uncordon(self, name: str) -> None:
        """It also gives up a drain."""
        node = self._timeline.nodes[name]
        self._stop(name)
        if node.unschedulable:
            self._timeline.note("uncordoned", node=name)
            self._timeline.recorder.end_spell(name, "cordoned")
            taints = tuple(each for each in node.taints if each.key != _CORDONED.key)
            self._timeline.nodes.update(name, unschedulable=False, taints=taints)

    def drain(self, name: str) -> None:
        self.cordon(name)
        self._stop(name)
        self._timeline.note("draining", node=name)
        self._left[name] = {pod.key: pod for pod in self._timeline.pods.on(name) if not is_tied_to_node(pod)}
        self._timers[name] = self._timeline.clock.every(_RETRY_SECONDS, partial(self._evict, name))
        self._review(name)

    def pod_gone(self, pod: Pod) -> None:
        if self._left.get(pod.node, {}).pop(pod.key, None):
            self._review(pod.node)

    def findings(self) -> Iterator[Finding]:
        timeline = self._timeline
        for name, left in self._left.items():
            present = (found for pod in left.values() if (found := timeline.pods.current(pod)))
            refused = {pod.key: why for pod in present if (why := timeline.budgets.refusal(pod))}
            if refused:
                yield Finding(
                    code="drain-blocked",
                    severity="warning",
                    message=f"The drain of {name} had not finished. {next(iter(refused.values()))}",
                    objects=[name, *refused],
                    cure=Cure(summary="Make room for the replacements on other nodes, or loosen the budget."),
                )

    def _evict(self, name: str) -> None:
        timeline = self._timeline
        for pod in list(self._left.get(name, {}).values()):
            if timeline.pods.evict(pod, "drain"):
                if name in self._left and not timeline.pods.current(pod):
                    self._left[name].pop(pod.key, None)
                    self._review(name)
            elif (pod.key, pod.uid) not in self._refused:
                self._refused.add((pod.key, pod.uid))
                timeline.note("eviction-refused", pod.key, name, timeline.budgets.refusal(pod))

    def _review(self, name: str) -> None:
        if not self._left[name]:
            self._timeline.note("drained", node=name)
            self._stop(name)

    def _stop(self, name: str) -> None:
        if name in self._left:
            del self._left[name]
            self._timers.pop(name).cancel()
