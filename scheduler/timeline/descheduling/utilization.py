"""One pass of LowNodeUtilization, HighNodeUtilization or LoadAware."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from scheduler.model.columns import Mask, Vector
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.timeline.descheduling.evictor import NO_EVICTION, Evictor
from scheduler.timeline.descheduling.policy import HIGH, LOAD_AWARE, Strategy

QOS_ORDER = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}


@dataclass(frozen=True, kw_only=True)
class Scene:
    """What a pass sees, and how it acts."""

    state: State
    now: float
    covered: Mask
    """The Ready nodes that the policy selects."""
    load_of: Callable[[Pod], Resources]
    """A pod's real use."""
    draw: Callable[[str], bytes]
    """Orders the pods that the real descheduler takes in no set order."""
    evict: Callable[[Pod, str, str], str]
    """Given the strategy and the sum behind the choice, it returns why the pod stays, or nothing if it goes."""


@dataclass
class Outcome:
    left_hot: dict[str, str] = field(default_factory=dict)
    """Why each node that is still above a target shed no more."""
    spared: Counter[str] = field(default_factory=Counter)
    unmeasured: list[str] = field(default_factory=list)
    """Nodes without metrics, where the strategy needs them."""


class Balance:
    def __init__(self, strategy: Strategy, scene: Scene) -> None:
        self._strategy, self._scene, self._nodes = strategy, scene, scene.state.nodes
        self._evictor = Evictor(strategy.evictor, scene.state, scene.now)
        resources = dict.fromkeys(("cpu", "memory", "pods", *strategy.thresholds))
        self._use = {name: self._measure(name) for name in resources}
        low, targets = self._limits()
        self._caps = {name: self._share(name, targets.get(name)) for name in resources}
        self._under = np.all([~self._above(name, limit) for name, limit in low.items()], axis=0) & scene.covered
        self._over = np.any([self._above(name, limit) for name, limit in targets.items()], axis=0) & scene.covered
        self._room: dict[str, float] = {}
        self._tolerant: dict[Template, bool] = {}
        self._outcome = Outcome()

    def run(self) -> Outcome:
        strategy, nodes, covered, outcome = self._strategy, self._nodes, self._scene.covered, self._outcome
        if strategy.by_load:
            outcome.unmeasured = [
                nodes.names[row] for row in covered.nonzero()[0].tolist() if not nodes.list[row].usage
            ]
            if outcome.unmeasured and strategy.name != LOAD_AWARE:
                return outcome
        empties = strategy.name == HIGH
        low = self._under if empties else self._under & ~nodes.unschedulable
        sources, receivers = (low, covered & ~low & ~nodes.unschedulable) if empties else (self._over & ~low, low)
        size = sum(self._use.values(), np.zeros(len(nodes))) * (1 if empties else -1)
        rows = sorted(sources.nonzero()[0].tolist(), key=lambda row: (size[row], self._scene.draw(nodes.names[row])))
        if not receivers.any() or low.sum() <= strategy.spare_nodes:
            why = "too few nodes are below `thresholds`" if low.any() else "no schedulable node is below `thresholds`"
            outcome.left_hot = {} if empties else {nodes.names[row]: why for row in rows}
            return outcome
        self._room = {name: float((self._caps[name] - use)[receivers].sum()) for name, use in self._use.items()}
        for row in rows:
            why = self._shed(row, receivers)
            if not empties and self._hottest(row):
                outcome.left_hot[nodes.names[row]] = why
        return outcome

    def _measure(self, resource: str) -> Vector:
        if not self._strategy.by_load or resource not in ("cpu", "memory"):
            return self._scene.state.used[resource].copy()
        shares = [getattr(node.usage, resource, 0.0) for node in self._nodes.list]
        sizes = [node.capacity.get(resource) or node.allocatable.get(resource, 0) for node in self._nodes.list]
        use: Vector = np.round(np.array(shares) * np.array(sizes, float))
        return use

    def _percent(self, resource: str) -> Vector:
        return self._use[resource] / self._nodes.divisor[resource] * 100

    def _limits(self) -> tuple[Mapping[str, float], Mapping[str, float]]:
        strategy = self._strategy
        if not strategy.from_mean:
            return strategy.thresholds, strategy.targets
        # A node that lacks a resource adds 0, and still counts.
        means = {name: float(self._percent(name)[self._scene.covered].mean()) for name in strategy.thresholds}
        return (
            {name: min(max(mean - strategy.thresholds[name], 0), 100) for name, mean in means.items()},
            {name: min(mean + strategy.targets[name], 100) for name, mean in means.items()},
        )

    def _share(self, resource: str, percent: float | None) -> Vector:
        whole = self._nodes.allocatable[resource]
        return whole if percent is None else np.trunc(percent * 0.01 * whole)

    def _above(self, resource: str, percent: float) -> Mask:
        if self._strategy.name == LOAD_AWARE:
            return self._use[resource] > self._share(resource, percent)
        return self._percent(resource) > percent

    def _hottest(self, row: int) -> str:
        """A resource of which the node holds more than its cap, CPU first."""
        return next((name for name, use in self._use.items() if use[row] > self._caps[name][row]), "")

    def _shed(self, row: int, receivers: Mask) -> str:
        """Evict from one node, and return why it stopped."""
        strategy, gone = self._strategy, 0
        spared: Counter[str] = Counter()
        for pod in self._in_order(row):
            if self._scene.state.pods.get(pod.key) is not pod:
                # Its controller has answered an earlier eviction by deleting it.
                continue
            if strategy.name != HIGH and not self._hottest(row):
                break
            if full := next((name for name, room in self._room.items() if room <= 0), ""):
                return f"the nodes that are to receive its pods have no more room for {full}"
            if strategy.most_per_node is not None and gone >= strategy.most_per_node:
                return "`evictionLimits.node` is reached"
            if why := self._spares(pod, receivers) or self._scene.evict(pod, strategy.name, self._sum(row)):
                spared[why] += 1
                continue
            gone += 1
            weight = {**self._scene.load_of(pod), "pods": 1} if strategy.by_load else pod.template.demand
            for name, use in self._use.items():
                use[row] -= weight.get(name, 0)
                self._room[name] -= weight.get(name, 0)
        self._outcome.spared += spared
        stay = ", ".join(f"{count} {why}" for why, count in spared.most_common())
        return f"its other pods may not be evicted ({stay})" if stay else "it has no other pod"

    def _in_order(self, row: int) -> list[Pod]:
        scene = self._scene
        pods = sorted(scene.state.residents[row].values(), key=lambda pod: scene.draw(pod.key))
        if self._strategy.name == LOAD_AWARE:
            resource = "cpu" if self._hottest(row) == "cpu" else "memory"
            return sorted(pods, key=lambda pod: -scene.load_of(pod).get(resource, 0))
        return sorted(
            pods, key=lambda pod: (pod.template.priority, QOS_ORDER[pod.template.qos], NO_EVICTION in pod.annotations)
        )

    def _spares(self, pod: Pod, receivers: Mask) -> str:
        strategy, template = self._strategy, pod.template
        if template.namespace in strategy.excluded_namespaces:
            return "in an excluded namespace"
        if strategy.only_askers and not any(name in template.requests for name in strategy.thresholds):
            return "asking for none of the listed resources"
        if template not in self._tolerant:
            # Soft taints count too, and a pod must list as many tolerations as the node has taints.
            self._tolerant[template] = any(
                len(taints) <= len(template.tolerations) and all(map(template.tolerates, taints))
                for taints in (self._nodes.list[row].taints for row in receivers.nonzero()[0].tolist())
            )
        return self._evictor.spares(pod) or ("" if self._tolerant[template] else "barred by the receivers' taints")

    def _sum(self, row: int) -> str:
        strategy = self._strategy
        resource = next(iter(strategy.thresholds)) if strategy.name == HIGH else self._hottest(row)
        size = self._nodes.divisor[resource][row]
        measured = f"{resource} {'use' if strategy.by_load else 'requested'} is {self._use[resource][row] / size:.0%}"
        if strategy.name == HIGH:
            return f"{measured}, not above {strategy.thresholds[resource]:g}%"
        return f"{measured}, above {self._caps[resource][row] / size:.0%}"
