"""Follows each descheduled pod through its replacements, and reports evictions that did no good."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf

from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.pods import Pod, group_key
from scheduler.model.result import Cure, Finding
from scheduler.model.state import DESCHEDULING
from scheduler.model.words import counted
from scheduler.scenario.schema import Scenario

LOOP_EVICTIONS = 3
"""This many evictions of a pod and its replacements count as a loop."""

_ALIGN_CURE = (
    "Make the scheduler want what the descheduler wants. To spread, turn bin packing off and keep `usage`'s thresholds "
    "below the descheduler's targets. To empty nodes, score by bin packing or MostAllocated."
)
_PROTECT_CURE = "Protect them: by a disruption budget, `priorityThreshold`, `labelSelector` or `evictableNamespaces`."


@dataclass
class _Lineage:
    first: str
    latest: Pod
    left: list[str] = field(default_factory=list)
    returns: int = 0
    placed: bool = False


class EvictionTracker(Controller):
    order = 290

    def __init__(self, handle: Handle, scenario: Scenario) -> None:
        self._handle = handle
        self._lineages: dict[tuple[str, str], _Lineage] = {}
        self._gangs: dict[str, None] = {}
        self._past_budgets: list[str] = []
        self._has_loop = False
        last_event = max((event.at for event in scenario.events), default=0.0)
        self._may_stop_after = last_event if scenario.until is None else inf

    def evict(self, pod: Pod, reason: str, rule: str, *, grace: float | None = None) -> None:
        """Evict regardless of budgets, which the caller checks. A budget that would have refused is reported."""
        handle, node = self._handle, self._handle.pods.node_of(pod)
        assert node
        lineage = self._lineages.setdefault((pod.key, pod.uid), _Lineage(pod.key, pod))
        lineage.left.append(node)
        lineage.placed = False
        group = handle.state.groups.get(group_key(pod))
        if group and group.min_member > 1:
            self._gangs[pod.workload] = None
        if handle.budgets.refusal(pod):
            self._past_budgets.append(pod.key)
        self._has_loop |= len(lineage.left) >= LOOP_EVICTIONS
        handle.pods.evict(pod, reason, rule=rule, budgets=False, grace=grace)

    def should_stop(self) -> bool:
        """Whether to stop descheduling. With no `until`, a run with an eviction loop would never end."""
        if done := self._has_loop and self._handle.clock.now > self._may_stop_after:
            feature = f"Descheduling stops here once a pod has been evicted {LOOP_EVICTIONS} times"
            self._handle.assume(f"{feature}. Set `until` for more")
        return done

    def start(self) -> None:
        self._handle.state.memory[DESCHEDULING] = True

    scheduler_restarted = start

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        if replaces and (lineage := self._lineages.pop((replaces.key, replaces.uid), None)):
            lineage.latest = pod
            self._lineages[pod.key, pod.uid] = lineage

    def pod_placed(self, pod: Pod, node: str) -> None:
        if (lineage := self._lineages.get((pod.key, pod.uid))) and not lineage.placed:
            lineage.placed = True
            lineage.returns += node == lineage.left[-1]

    def findings(self) -> Iterator[Finding]:
        lineages, unbound = list(self._lineages.values()), self._handle.state.unbound
        if back := [lineage for lineage in lineages if lineage.returns]:
            example = f"as {back[0].first} did to {back[0].left[0]}"
            message = f"{counted(len(back), 'pod')} came straight back after an eviction, {example}."
            yield _warning("evicted-pod-returns", message, [lineage.first for lineage in back], _ALIGN_CURE)
        if looping := [lineage for lineage in lineages if len(lineage.left) >= LOOP_EVICTIONS]:
            worst = max(looping, key=lambda lineage: len(lineage.left))
            nodes = ", ".join(list(dict.fromkeys(worst.left))[:5])
            example = f"{worst.first} and its replacements were evicted {len(worst.left)} times, from {nodes}"
            message = f"{counted(len(looping), 'pod')} kept moving: {example}."
            cure = f"{_ALIGN_CURE} A pod that makes any node hot needs a larger node, or protection from eviction."
            yield _warning("eviction-loop", message, [lineage.first for lineage in looping], cure)
        if stranded := [lineage for lineage in lineages if not lineage.placed and lineage.latest.key in unbound]:
            pods = counted(len(stranded), "pod")
            message = f"{pods} had no node when the run ended, after descheduling took the old one away."
            cure = "Set `nodeFit: true` on DefaultEvictor, so that a pod that fits nowhere else stays."
            yield _warning("evicted-pod-pending", message, [lineage.latest.key for lineage in stranded], cure)
        if self._gangs:
            message = f"Descheduling knows no gangs, and evicted members of {', '.join(list(self._gangs)[:5])}."
            yield _warning("gang-member-evicted", message, list(self._gangs), _PROTECT_CURE)
        if self._past_budgets:
            message = f"shuffle asks no disruption budget, and deleted {len(self._past_budgets):,} pod(s) past theirs."
            cure = "Use a descheduler in its place: it evicts through the eviction API, which keeps budgets."
            yield _warning("budget-broken", message, self._past_budgets, cure)


def _warning(code: str, message: str, objects: list[str], cure: str) -> Finding:
    return Finding(code=code, severity="warning", message=message, objects=objects, cure=Cure(summary=cure))
