"""Following each evicted pod through its replacements, to tell what descheduling came to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from scheduler.model.pods import Pod
from scheduler.model.result import Cure, Finding
from scheduler.model.words import counted
from scheduler.snapshot.draft import group_key
from scheduler.timeline.controller import Controller
from scheduler.volcano.caveats import DESCHEDULING

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

RESTLESS = 3
"""A pod that has been evicted this often keeps moving."""

_AGREE = (
    "Make the scheduler want what the descheduler wants. To spread, turn bin packing off and keep `usage`'s thresholds "
    "below the descheduler's targets. To empty nodes, score by bin packing or MostAllocated."
)


@dataclass
class _Trail:
    first: str
    latest: Pod
    left: list[str] = field(default_factory=list)
    returns: int = 0
    placed: bool = False


class Moves(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline = timeline
        self._trails: dict[tuple[str, str], _Trail] = {}
        self._gangs: dict[str, None] = {}
        self._past_budgets: list[str] = []
        self._going_round = False
        self._last_event = max((each.at for each in timeline.scenario.events), default=0.0)

    def evict(self, pod: Pod, reason: str, rule: str, *, grace: float | None = None) -> None:
        """Budgets are the caller's to ask. One that would have refused is reported."""
        timeline, node = self._timeline, self._timeline.pods.node_of(pod)
        assert node
        trail = self._trails.setdefault((pod.key, pod.uid), _Trail(pod.key, pod))
        trail.left.append(node)
        trail.placed = False
        group = timeline.state.groups.get(group_key(pod))
        if group and group.min_member > 1:
            self._gangs[pod.workload] = None
        if timeline.budgets.refusal(pod):
            self._past_budgets.append(pod.key)
        self._going_round |= len(trail.left) >= RESTLESS
        timeline.pods.evict(pod, reason, rule=rule, budgets=False, grace=grace)

    def has_shown_enough(self) -> bool:
        """With no `until`, a run in which a pod keeps moving would never end."""
        timeline = self._timeline
        done = self._going_round and timeline.scenario.until is None and timeline.clock.now > self._last_event
        if done:
            timeline.assume(
                f"Descheduling stops here once a pod has been evicted {RESTLESS} times. Set `until` for more"
            )
        return done

    def start(self) -> None:
        self._timeline.state.memory[DESCHEDULING] = True

    def scheduler_restarted(self) -> None:
        self.start()

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        if replaces and (trail := self._trails.pop((replaces.key, replaces.uid), None)):
            trail.latest = pod
            self._trails[pod.key, pod.uid] = trail

    def pod_placed(self, pod: Pod, node: str) -> None:
        if (trail := self._trails.get((pod.key, pod.uid))) and not trail.placed:
            trail.placed = True
            trail.returns += node == trail.left[-1]

    def findings(self) -> Iterator[Finding]:
        trails, unbound = list(self._trails.values()), self._timeline.state.unbound
        if back := [each for each in trails if each.returns]:
            message = (
                f"{_pods(back)} came straight back after an eviction, as {back[0].first} did to {back[0].left[0]}."
            )
            yield _warning("evicted-pod-returns", message, [each.first for each in back], _AGREE)
        if restless := [each for each in trails if len(each.left) >= RESTLESS]:
            worst = max(restless, key=lambda each: len(each.left))
            message = (
                f"{_pods(restless)} kept moving: {worst.first} and its replacements were evicted {len(worst.left)} "
                f"times, from {', '.join(list(dict.fromkeys(worst.left))[:5])}."
            )
            cure = f"{_AGREE} A pod that makes any node hot needs a larger node, or sparing."
            yield _warning("eviction-loop", message, [each.first for each in restless], cure)
        if stranded := [each for each in trails if not each.placed and each.latest.key in unbound]:
            message = f"{_pods(stranded)} had no node when the run ended, after descheduling took the old one away."
            cure = "Set `nodeFit: true` on DefaultEvictor, so that a pod that fits nowhere else stays."
            yield _warning("evicted-pod-pending", message, [each.latest.key for each in stranded], cure)
        if self._gangs:
            message = f"Descheduling knows no gangs, and evicted members of {', '.join(list(self._gangs)[:5])}."
            cure = "Spare them: by a disruption budget, `priorityThreshold`, `labelSelector` or `evictableNamespaces`."
            yield _warning("gang-member-evicted", message, list(self._gangs), cure)
        if self._past_budgets:
            message = f"shuffle asks no disruption budget, and deleted {len(self._past_budgets):,} pod(s) past theirs."
            cure = "Use a descheduler in its place: it evicts through the eviction API, which keeps budgets."
            yield _warning("budget-broken", message, self._past_budgets, cure)


def _pods(trails: list[_Trail]) -> str:
    return counted(len(trails), "pod")


def _warning(code: str, message: str, objects: list[str], cure: str) -> Finding:
    return Finding(code=code, severity="warning", message=message, objects=objects, cure=Cure(summary=cure))
