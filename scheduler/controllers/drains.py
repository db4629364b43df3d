"""Cordoning and draining, as `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` does."""

from collections.abc import Iterator
from functools import partial

from scheduler.framework.clock import Timer
from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.nodes import Taint
from scheduler.model.pods import Pod, is_tied_to_node
from scheduler.model.result import Cure, Finding

_CORDONED = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
_RETRY_SECONDS = 5.0


class Drains(Controller):
    order = 70

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._timers: dict[str, Timer] = {}
        self._remaining: dict[str, dict[str, Pod]] = {}
        """For each node being drained, the pods that are still on it."""
        self._refused: set[tuple[str, str]] = set()

    def cordon(self, name: str, cordoned: bool = True) -> None:
        node = self._handle.nodes[name]
        if node.unschedulable != cordoned:
            self._handle.record_event("cordoned" if cordoned else "uncordoned", node=name)
            for controller in self._handle.controllers:
                controller.node_cordoned(name, cordoned)
            others = tuple(taint for taint in node.taints if taint.key != _CORDONED.key)
            taints = (*node.taints, _CORDONED) if cordoned else others
            self._handle.nodes.update(name, unschedulable=cordoned, taints=taints)

    def uncordon(self, name: str) -> None:
        """Uncordon the node, and cancel its drain if one is running."""
        self._stop(name)
        self.cordon(name, False)

    def drain(self, name: str) -> None:
        self.cordon(name)
        self._stop(name)
        self._handle.record_event("draining", node=name)
        self._remaining[name] = {pod.key: pod for pod in self._handle.pods.on(name) if not is_tied_to_node(pod)}
        self._timers[name] = self._handle.clock.every(_RETRY_SECONDS, partial(self._evict, name))
        self._finish_if_empty(name)

    def pod_gone(self, pod: Pod) -> None:
        if self._remaining.get(pod.node, {}).pop(pod.key, None):
            self._finish_if_empty(pod.node)

    def findings(self) -> Iterator[Finding]:
        handle = self._handle
        for name, remaining in self._remaining.items():
            present = (found for pod in remaining.values() if (found := handle.pods.current(pod)))
            refused = {pod.key: why for pod in present if (why := handle.budgets.refusal(pod))}
            if refused:
                yield Finding(
                    code="drain-blocked",
                    severity="warning",
                    message=f"The drain of {name} had not finished. {next(iter(refused.values()))}",
                    objects=[name, *refused],
                    cure=Cure(summary="Make room for the replacements on other nodes, or loosen the budget."),
                )

    def _evict(self, name: str) -> None:
        handle = self._handle
        for pod in list(self._remaining.get(name, {}).values()):
            if handle.pods.evict(pod, "drain"):
                if name in self._remaining and not handle.pods.current(pod):
                    self._remaining[name].pop(pod.key, None)
                    self._finish_if_empty(name)
            elif (pod.key, pod.uid) not in self._refused:
                self._refused.add((pod.key, pod.uid))
                handle.record_event("eviction-refused", pod.key, name, handle.budgets.refusal(pod))

    def _finish_if_empty(self, name: str) -> None:
        if not self._remaining[name]:
            self._handle.record_event("drained", node=name)
            self._stop(name)

    def _stop(self, name: str) -> None:
        if name in self._remaining:
            del self._remaining[name]
            self._timers.pop(name).cancel()
