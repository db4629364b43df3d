"""A descheduler beside the scheduler: a pass over the cluster each interval, within its limits and the budgets."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod
from scheduler.model.result import Finding
from scheduler.placement.ties import Ties
from scheduler.timeline.controller import Controller
from scheduler.timeline.descheduling.evictor import YOUNG
from scheduler.timeline.descheduling.moves import Moves
from scheduler.timeline.descheduling.policy import LOAD_AWARE, Policy, Strategy
from scheduler.timeline.descheduling.utilization import Balance, Outcome, Scene

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_STANDING = "The descheduler is read from the source of 0.36.0, and held against no recording. Its first pass is at 0s"
_VENDOR = "CCE's LoadAware is closed source. It is taken to act as the LoadAware of Volcano's descheduler does"
_LAG = "Load is taken as it is at each pass. Real metrics are averaged, so they lag, and more pods may be evicted"


class Descheduler(Controller):
    def __init__(self, timeline: "Timeline", policy: Policy, moves: Moves) -> None:
        self._timeline, self._policy, self._moves = timeline, policy, moves
        self._draw = Ties((), timeline.options.seed).draw
        self._evicted: Counter[tuple[str, str]] = Counter()
        self._last: list[tuple[Strategy, Outcome]] = []

    def start(self) -> None:
        self._timeline.clock.every(self._policy.interval_seconds, self._pass)

    def findings(self) -> Iterator[Finding]:
        for message in self._policy.ignored:
            yield Finding(code="descheduler-ignores", severity="warning", message=message)
        for strategy, outcome in self._last:
            if nodes := outcome.unmeasured:
                effect = "takes them as idle" if strategy.name == LOAD_AWARE else "then evicts nothing at all"
                message = f"{len(nodes):,} node(s) have no metrics, such as {nodes[0]}. {strategy.name} {effect}."
                yield Finding(code="metrics-missing", severity="warning", message=message, objects=nodes)
            by_reason = defaultdict(list)
            for node, why in outcome.left_hot.items():
                by_reason[why].append(node)
            for why, nodes in list(by_reason.items())[:10]:
                which = nodes[0] if len(nodes) == 1 else f"{nodes[0]} and {len(nodes) - 1:,} more"
                message = f"{strategy.name}'s last pass left {which} above its target: {why}."
                yield Finding(code="node-left-hot", severity="note", message=message, objects=nodes)

    def unmodelled(self) -> Iterator[Unmodelled]:
        strategies = self._policy.strategies
        yield from (Unmodelled(feature, decisive=True) for feature in self._policy.unmodelled)
        features = [_STANDING]
        features += [_VENDOR] * any(each.name == LOAD_AWARE for each in strategies)
        features += [_LAG] * any(each.by_load for each in strategies)
        yield from map(Unmodelled, features)

    def _pass(self) -> bool:
        """Return whether the mere passing of time could let a later pass do more."""
        timeline = self._timeline
        timeline.nodes.publish()
        nodes = timeline.state.nodes
        covered = nodes.mask(lambda node: node.ready) & nodes.selected(self._policy.nodes)
        if covered.sum() < 2 or self._moves.has_shown_enough():
            return False
        self._evicted.clear()
        scene = Scene(
            state=timeline.state,
            now=timeline.now,
            covered=covered,
            load_of=lambda pod: timeline.load.of(pod) or {},
            draw=self._draw,
            evict=self._evict,
        )
        self._last = [(each, Balance(each, scene).run()) for each in self._policy.strategies]
        return any(outcome.spared[YOUNG] for _, outcome in self._last)

    def _evict(self, pod: Pod, strategy: str, why: str) -> str:
        policy = self._policy
        limits = {
            ("maxNoOfPodsToEvictTotal", ""): policy.most_in_all,
            ("maxNoOfPodsToEvictPerNode", self._timeline.pods.node_of(pod) or ""): policy.most_per_node,
            ("maxNoOfPodsToEvictPerNamespace", pod.template.namespace): policy.most_per_namespace,
        }
        for key, most in limits.items():
            if most is not None and self._evicted[key] >= most:
                return f"past {key[0]}"
        if self._timeline.budgets.refusal(pod):
            return "held by a disruption budget"
        self._evicted.update(limits.keys())
        self._moves.evict(pod, "deschedule", f"{strategy}: {why}", grace=policy.grace_seconds)
        return ""
