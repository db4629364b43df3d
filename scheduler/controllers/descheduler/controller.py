"""The descheduler's loop: one pass over the cluster each interval, within its limits and the disruption budgets."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from scheduler.config.resolved import Resolved
from scheduler.controllers.descheduler.discovery import add_on_policy, is_add_on_enabled, read_policy
from scheduler.controllers.descheduler.evictions import EvictionTracker
from scheduler.controllers.descheduler.evictor import YOUNG
from scheduler.controllers.descheduler.nodeutilization import Balance, BalanceResult
from scheduler.controllers.descheduler.policy import LOAD_AWARE, Policy, Strategy
from scheduler.formats.validation import errors_at
from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod
from scheduler.model.result import Finding
from scheduler.registry import config_for
from scheduler.scenario.schema import Scenario
from scheduler.setups import get_spec

_SUPPORT_NOTE = (
    "The descheduler is read from the source of 0.36.0, and is not checked against a recording. Its first pass is at 0s"
)
_VENDOR = "CCE's LoadAware is closed source. It is taken to act as the LoadAware of Volcano's descheduler does"
_LAG = "Load is taken as it is at each pass. Real metrics are averaged, so they lag, and more pods may be evicted"


class Descheduler(Controller):
    order = 300

    def __init__(self, handle: Handle, policy: Policy) -> None:
        self._handle, self._policy, self._tracker = handle, policy, handle.controller(EvictionTracker)
        self._evicted: Counter[tuple[str, str]] = Counter()
        self._last_pass: list[tuple[Strategy, BalanceResult]] = []

    def start(self) -> None:
        self._handle.clock.every(self._policy.interval_seconds, self._pass)

    def findings(self) -> Iterator[Finding]:
        for message in self._policy.ignored:
            yield Finding(code="descheduler-ignores", severity="warning", message=message)
        for strategy, result in self._last_pass:
            if nodes := result.unmeasured:
                effect = "takes them as idle" if strategy.name == LOAD_AWARE else "then evicts nothing at all"
                message = f"{len(nodes):,} node(s) have no metrics, such as {nodes[0]}. {strategy.name} {effect}."
                yield Finding(code="metrics-missing", severity="warning", message=message, objects=nodes)
            by_reason = defaultdict(list)
            for node, why in result.left_hot.items():
                by_reason[why].append(node)
            for why, nodes in list(by_reason.items())[:10]:
                which = nodes[0] if len(nodes) == 1 else f"{nodes[0]} and {len(nodes) - 1:,} more"
                message = f"{strategy.name}'s last pass left {which} above its target: {why}."
                yield Finding(code="node-left-hot", severity="note", message=message, objects=nodes)

    def unmodelled(self) -> Iterator[Unmodelled]:
        strategies = self._policy.strategies
        yield from (Unmodelled(feature, decisive=True) for feature in self._policy.unmodelled)
        features = [_SUPPORT_NOTE] + [_VENDOR] * any(strategy.name == LOAD_AWARE for strategy in strategies)
        features += [_LAG] * any(strategy.by_usage for strategy in strategies)
        yield from map(Unmodelled, features)

    def _pass(self) -> bool:
        """Run each strategy. Return whether a later pass could evict more merely because time has passed."""
        handle = self._handle
        handle.nodes.publish()
        nodes = handle.state.nodes
        covered = nodes.mask(lambda node: node.ready) & nodes.selected(self._policy.nodes)
        if covered.sum() < 2 or self._tracker.should_stop():
            return False
        self._evicted.clear()
        strategies = self._policy.strategies
        self._last_pass = [(strategy, Balance(strategy, handle, covered, self._evict).run()) for strategy in strategies]
        return any(result.spared[YOUNG] for _, result in self._last_pass)

    def _evict(self, pod: Pod, rule: str) -> str:
        """Evict within the limits of upstream's `PodEvictor.EvictPod`. Return why the pod stays, if it does."""
        policy = self._policy
        limits = {
            ("maxNoOfPodsToEvictTotal", ""): policy.max_total,
            ("maxNoOfPodsToEvictPerNode", self._handle.pods.node_of(pod) or ""): policy.max_per_node,
            ("maxNoOfPodsToEvictPerNamespace", pod.template.namespace): policy.max_per_namespace,
        }
        for key, limit in limits.items():
            if limit is not None and self._evicted[key] >= limit:
                return f"past {key[0]}"
        if self._handle.budgets.refusal(pod):
            return "held by a disruption budget"
        self._evicted.update(limits.keys())
        self._tracker.evict(pod, "deschedule", rule, grace=policy.grace_seconds)
        return ""


def deschedules(config: Resolved, scenario: Scenario) -> bool:
    """Whether the scenario or the scheduler's own config evicts running pods periodically."""
    own = is_add_on_enabled(config.descheduling) or get_spec(config.id.name).moves_pods(config)
    return bool(scenario.descheduler or own)


def create_descheduler(handle: Handle, scenario: Scenario) -> Descheduler | None:
    """A scenario's policy overrides that of CCE's add-on. A policy in the snapshot is only mentioned."""
    if scenario.descheduler:
        return Descheduler(handle, read_policy(scenario.descheduler, interval=scenario.descheduler_interval))
    if is_add_on_enabled(handle.config.descheduling):
        with errors_at("", "CCE's add-on"):
            return Descheduler(handle, add_on_policy(handle.config.descheduling, scenario.descheduler_interval))
    for config_map in handle.state.cluster.manifests.get("ConfigMap", ()):
        name = config_map["metadata"]["name"]
        if any(config_for(name, key, str(text)) == "descheduler" for key, text in config_map.get("data", {}).items()):
            feature = f"The descheduler of the ConfigMap {name} does not run here"
            handle.assume(f"{feature}, unless it is given as the policy")
            break
    return None
