"""Measured usage. A pod's usage leaves its node with the pod, and is added to the node of its replacement."""

from collections.abc import Sequence

from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.nodes import Node, Resources, Usage
from scheduler.model.pods import Pod

_RESOURCES = ("cpu", "memory")
_SHARED = "These pods have no PodMetrics, so each is taken to bring a share of its node's load, by its requests."


class UsageTracker(Controller):
    order = 40

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._by_pod: dict[str, dict[str, float]] = {}
        """In millicores and bytes. An entry is kept after its pod has gone, for the replacement to inherit."""
        self._counted_on: dict[str, str] = {}
        """For each pod, the node whose usage includes it."""
        self._totals: dict[str, dict[str, float]] = {}
        self._estimated: set[str] = set()
        for node in handle.state.nodes.list:
            if node.usage:
                self._attribute(node, node.usage)

    def of(self, pod: Pod) -> Resources | None:
        """What the pod uses, or would use if it ran. None if it is unknown."""
        found = self._by_pod.get(pod.key)
        return pod.usage if found is None else {name: round(amount) for name, amount in found.items()}

    def set(self, name: str, usage: Usage) -> None:
        self._handle.record_event("usage", node=name, detail=f"CPU {usage.cpu:.0%}, memory {usage.memory:.0%}")
        self._attribute(self._handle.nodes[name], usage)
        self._handle.nodes.update(name, usage=usage)

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        self._by_pod.pop(pod.key, None)

    def pod_ready(self, pod: Pod) -> None:
        if pod.key not in self._counted_on and pod.node in self._totals and (usage := self.of(pod)):
            self._by_pod[pod.key] = {name: usage.get(name, 0) for name in _RESOURCES}
            self._counted_on[pod.key] = pod.node
            self._shift(pod.key, pod.node, 1)

    def pod_gone(self, pod: Pod, cause: str = "") -> None:
        if node := self._counted_on.pop(pod.key, None):
            self._shift(pod.key, node, -1)
            if pod.key in self._estimated:
                self._handle.assume(_SHARED, [pod.key])

    pod_finished = pod_gone

    def _shift(self, key: str, name: str, sign: int) -> None:
        node, totals = self._handle.nodes[name], self._totals[name]
        for resource in _RESOURCES:
            totals[resource] += sign * self._by_pod[key][resource]
        shares = (totals[resource] / (_capacity(node, resource) or 1) for resource in _RESOURCES)
        self._handle.nodes.update(name, usage=Usage(*(round(min(max(share, 0.0), 1.0), 9) for share in shares)))

    def _attribute(self, node: Node, usage: Usage) -> None:
        """Divide a node's usage among its pods. Pods without metrics, if any, share what the others leave over."""
        pods = [pod for pod in self._handle.pods.on(node.name) if pod.phase == "Running"]
        before = self._totals.get(node.name)
        totals = {"cpu": usage.cpu * _capacity(node, "cpu"), "memory": usage.memory * _capacity(node, "memory")}
        self._totals[node.name] = totals
        unmeasured = [pod for pod in pods if pod.usage is None]
        self._estimated.update(pod.key for pod in unmeasured)
        for pod in pods:
            self._counted_on[pod.key] = node.name
            self._by_pod.setdefault(pod.key, {name: (pod.usage or {}).get(name, 0) for name in _RESOURCES})
        for resource, total in totals.items():
            held = sum(self._by_pod[pod.key][resource] for pod in pods)
            if before is not None:
                self._share(pods, resource, min(max(held + total - before[resource], 0.0), total))
            elif unmeasured:
                self._share(unmeasured, resource, max(total - held, 0.0))

    def _share(self, pods: Sequence[Pod], resource: str, amount: float) -> None:
        """Divide the amount in proportion to the pods' usage so far or, if any has none, to their requests."""
        weights = [self._by_pod[pod.key][resource] for pod in pods]
        if not all(weights):
            weights = [pod.template.non_zero.get(resource, 0) or 1 for pod in pods]
        total = sum(weights)
        for pod, weight in zip(pods, weights, strict=True):
            self._by_pod[pod.key][resource] = amount * weight / total


def _capacity(node: Node, resource: str) -> int:
    return node.capacity.get(resource) or node.allocatable.get(resource, 0)
