"""Real load. A pod's load leaves a node with the pod, and arrives elsewhere with its replacement."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from scheduler.model.nodes import Node, Resources, Usage
from scheduler.model.pods import Pod
from scheduler.timeline.controller import Controller

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_RESOURCES = ("cpu", "memory")
_SHARED = "These pods have no PodMetrics, so each is taken to bring a share of its node's load, by its requests."


class Load(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline = timeline
        self._of: dict[str, dict[str, float]] = {}
        """By pod, in millicores and bytes. It outlasts the pod, for the sake of its replacement."""
        self._on: dict[str, str] = {}
        """The node whose load includes each pod's."""
        self._totals: dict[str, dict[str, float]] = {}
        self._guessed: set[str] = set()
        for node in timeline.state.nodes.list:
            if node.usage:
                self._spread(node, node.usage)

    def of(self, pod: Pod) -> Resources | None:
        """What it uses, or would if it ran. None if nothing tells."""
        found = self._of.get(pod.key)
        return pod.usage if found is None else {name: round(amount) for name, amount in found.items()}

    def set(self, name: str, usage: Usage) -> None:
        self._timeline.note("usage", node=name, detail=f"CPU {usage.cpu:.0%}, memory {usage.memory:.0%}")
        self._spread(self._timeline.nodes[name], usage)
        self._timeline.nodes.update(name, usage=usage)

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        self._of.pop(pod.key, None)

    def pod_ready(self, pod: Pod) -> None:
        if pod.key not in self._on and pod.node in self._totals and (usage := self.of(pod)):
            self._of[pod.key] = {name: usage.get(name, 0) for name in _RESOURCES}
            self._on[pod.key] = pod.node
            self._shift(pod.key, pod.node, 1)

    def pod_finished(self, pod: Pod, cause: str) -> None:
        self.pod_gone(pod)

    def pod_gone(self, pod: Pod) -> None:
        if node := self._on.pop(pod.key, None):
            self._shift(pod.key, node, -1)
            if pod.key in self._guessed:
                self._timeline.assume(_SHARED, [pod.key])

    def _shift(self, key: str, name: str, sign: int) -> None:
        node, totals = self._timeline.nodes[name], self._totals[name]
        for resource in _RESOURCES:
            totals[resource] += sign * self._of[key][resource]
        shares = (round(min(max(totals[each] / (_capacity(node, each) or 1), 0.0), 1.0), 9) for each in _RESOURCES)
        self._timeline.nodes.update(name, usage=Usage(*shares))

    def _spread(self, node: Node, usage: Usage) -> None:
        """Put a node's load down to its pods. What measured pods leave over is the other pods', or else the node's."""
        pods = [pod for pod in self._timeline.pods.on(node.name) if pod.phase == "Running"]
        before = self._totals.get(node.name)
        totals = {"cpu": usage.cpu * _capacity(node, "cpu"), "memory": usage.memory * _capacity(node, "memory")}
        self._totals[node.name] = totals
        unmeasured = [pod for pod in pods if pod.usage is None]
        self._guessed.update(pod.key for pod in unmeasured)
        for pod in pods:
            self._on[pod.key] = node.name
            self._of.setdefault(pod.key, {name: (pod.usage or {}).get(name, 0) for name in _RESOURCES})
        for resource, total in totals.items():
            held = sum(self._of[pod.key][resource] for pod in pods)
            if before is not None:
                self._share(pods, resource, min(max(held + total - before[resource], 0.0), total))
            elif unmeasured:
                self._share(unmeasured, resource, max(total - held, 0.0))

    def _share(self, pods: Sequence[Pod], resource: str, amount: float) -> None:
        """In proportion to their load so far or, if one has none, to their requests."""
        weights = [self._of[pod.key][resource] for pod in pods]
        if not all(weights):
            weights = [pod.template.non_zero.get(resource, 0) or 1 for pod in pods]
        total = sum(weights)
        for pod, weight in zip(pods, weights, strict=True):
            self._of[pod.key][resource] = amount * weight / total


def _capacity(node: Node, resource: str) -> int:
    return node.capacity.get(resource) or node.allocatable.get(resource, 0)
