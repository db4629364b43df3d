"""One pass of LowNodeUtilization, HighNodeUtilization or LoadAware, after pkg/framework/plugins/nodeutilization."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from scheduler.controllers.descheduler.evictor import NO_EVICTION, DefaultEvictor
from scheduler.controllers.descheduler.policy import HIGH, LOAD_AWARE, Strategy
from scheduler.controllers.usage import UsageTracker
from scheduler.framework.handle import Handle
from scheduler.framework.ties import Ties
from scheduler.model.columns import Mask, Vector
from scheduler.model.pods import Pod, Template

QOS_ORDER = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}


@dataclass
class BalanceResult:
    left_hot: dict[str, str] = field(default_factory=dict)
    """For each node that is still above a target, why no more of its pods were evicted."""
    spared: Counter[str] = field(default_factory=Counter)
    unmeasured: list[str] = field(default_factory=list)
    """Nodes without metrics, where the strategy needs them."""


class Balance:
    def __init__(self, strategy: Strategy, handle: Handle, covered: Mask, evict: Callable[[Pod, str], str]) -> None:
        """`covered` marks the Ready nodes that the policy selects. `evict(pod, rule)` returns why a pod stays."""
        self._strategy, self._state, self._nodes = strategy, handle.state, handle.state.nodes
        self._covered, self._evict, self._pod_usage = covered, evict, handle.controller(UsageTracker)
        self._draw = Ties((), handle.options.seed).draw
        """A seeded order for the pods and nodes that the real descheduler takes in no set order."""
        self._evictor = DefaultEvictor(strategy.evictor, handle.state, handle.now)
        resources = dict.fromkeys(("cpu", "memory", "pods", *strategy.thresholds))
        self._usage = {name: self._measure(name) for name in resources}
        low, targets = self._limits()
        self._caps = {name: self._share(name, targets.get(name)) for name in resources}
        self._under = np.all([~self._above(name, limit) for name, limit in low.items()], axis=0) & covered
        self._over = np.any([self._above(name, limit) for name, limit in targets.items()], axis=0) & covered
        self._room: dict[str, float] = {}
        self._tolerant: dict[Template, bool] = {}
        self._result = BalanceResult()

    def run(self) -> BalanceResult:
        strategy, nodes, covered, result = self._strategy, self._nodes, self._covered, self._result
        if strategy.by_usage:
            result.unmeasured = [nodes.names[row] for row in covered.nonzero()[0].tolist() if not nodes.list[row].usage]
            if result.unmeasured and strategy.name != LOAD_AWARE:
                return result
        empties = strategy.name == HIGH
        low = self._under if empties else self._under & ~nodes.unschedulable
        sources, receivers = (low, covered & ~low & ~nodes.unschedulable) if empties else (self._over & ~low, low)
        size = sum(self._usage.values(), np.zeros(len(nodes))) * (1 if empties else -1)
        rows = sorted(sources.nonzero()[0].tolist(), key=lambda row: (size[row], self._draw(nodes.names[row])))
        if not receivers.any() or low.sum() <= strategy.number_of_nodes:
            why = "too few nodes are below `thresholds`" if low.any() else "no schedulable node is below `thresholds`"
            result.left_hot = {} if empties else {nodes.names[row]: why for row in rows}
            return result
        self._room = {name: float((self._caps[name] - use)[receivers].sum()) for name, use in self._usage.items()}
        for row in rows:
            why = self._evict_from(row, receivers)
            if not empties and self._resource_over_target(row):
                result.left_hot[nodes.names[row]] = why
        return result

    def _measure(self, resource: str) -> Vector:
        if not self._strategy.by_usage or resource not in ("cpu", "memory"):
            return self._state.used[resource].copy()
        shares = [getattr(node.usage, resource, 0.0) for node in self._nodes.list]
        sizes = [node.capacity.get(resource) or node.allocatable.get(resource, 0) for node in self._nodes.list]
        use: Vector = np.round(np.array(shares) * np.array(sizes, float))
        return use

    def _percent(self, resource: str) -> Vector:
        return self._usage[resource] / self._nodes.divisor[resource] * 100

    def _limits(self) -> tuple[Mapping[str, float], Mapping[str, float]]:
        strategy = self._strategy
        if not strategy.use_deviation:
            return strategy.thresholds, strategy.targets
        # A node that lacks a resource adds 0 to the mean, and still counts towards it.
        means = {name: float(self._percent(name)[self._covered].mean()) for name in strategy.thresholds}
        return (
            {name: min(max(mean - strategy.thresholds[name], 0), 100) for name, mean in means.items()},
            {name: min(mean + strategy.targets[name], 100) for name, mean in means.items()},
        )

    def _share(self, resource: str, percent: float | None) -> Vector:
        whole = self._nodes.allocatable[resource]
        return whole if percent is None else np.trunc(percent * 0.01 * whole)

    def _above(self, resource: str, percent: float) -> Mask:
        if self._strategy.name == LOAD_AWARE:
            return self._usage[resource] > self._share(resource, percent)
        return self._percent(resource) > percent

    def _resource_over_target(self, row: int) -> str:
        """The first resource, starting with CPU, in which the node is above its target."""
        return next((name for name, use in self._usage.items() if use[row] > self._caps[name][row]), "")

    def _evict_from(self, row: int, receivers: Mask) -> str:
        """Evict pods from one node, as upstream's `evictPods` does, and return why it stopped."""
        strategy, gone = self._strategy, 0
        spared: Counter[str] = Counter()
        for pod in self._in_order(row):
            if self._state.pods.get(pod.key) is not pod:
                # The pod's controller deleted it in response to an earlier eviction.
                continue
            if strategy.name != HIGH and not self._resource_over_target(row):
                break
            if full := next((name for name, room in self._room.items() if room <= 0), ""):
                return f"the nodes that are to receive its pods have no more room for {full}"
            if strategy.max_per_node is not None and gone >= strategy.max_per_node:
                return "`evictionLimits.node` is reached"
            if why := self._protection(pod, receivers) or self._evict(pod, f"{strategy.name}: {self._explain(row)}"):
                spared[why] += 1
                continue
            gone += 1
            weight = {**(self._pod_usage.of(pod) or {}), "pods": 1} if strategy.by_usage else pod.template.demand
            for name, use in self._usage.items():
                use[row] -= weight.get(name, 0)
                self._room[name] -= weight.get(name, 0)
        self._result.spared += spared
        stay = ", ".join(f"{count} {why}" for why, count in spared.most_common())
        return f"its other pods may not be evicted ({stay})" if stay else "it has no other pod"

    def _in_order(self, row: int) -> list[Pod]:
        pods = sorted(self._state.pods_on_node[row].values(), key=lambda pod: self._draw(pod.key))
        if self._strategy.name == LOAD_AWARE:
            resource = "cpu" if self._resource_over_target(row) == "cpu" else "memory"
            return sorted(pods, key=lambda pod: -(self._pod_usage.of(pod) or {}).get(resource, 0))
        return sorted(
            pods, key=lambda pod: (pod.template.priority, QOS_ORDER[pod.template.qos], NO_EVICTION in pod.annotations)
        )

    def _protection(self, pod: Pod, receivers: Mask) -> str:
        strategy, template = self._strategy, pod.template
        if template.namespace in strategy.excluded_namespaces:
            return "in an excluded namespace"
        if strategy.only_requesting and not any(name in template.requests for name in strategy.thresholds):
            return "asking for none of the listed resources"
        if template not in self._tolerant:
            # Soft taints count too, and a pod must list as many tolerations as the node has taints.
            self._tolerant[template] = any(
                len(taints) <= len(template.tolerations) and all(map(template.tolerates, taints))
                for taints in (self._nodes.list[row].taints for row in receivers.nonzero()[0].tolist())
            )
        return self._evictor.protects(pod) or ("" if self._tolerant[template] else "barred by the receivers' taints")

    def _explain(self, row: int) -> str:
        strategy = self._strategy
        resource = next(iter(strategy.thresholds)) if strategy.name == HIGH else self._resource_over_target(row)
        size = self._nodes.divisor[resource][row]
        basis = "use" if strategy.by_usage else "requested"
        measured = f"{resource} {basis} is {self._usage[resource][row] / size:.0%}"
        if strategy.name == HIGH:
            return f"{measured}, not above {strategy.thresholds[resource]:g}%"
        return f"{measured}, above {self._caps[resource][row] / size:.0%}"
