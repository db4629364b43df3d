"""The record of a run: each pod's life, each node's troubles, and each time that a job fell short."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from scheduler.model.pods import Pod, Template
from scheduler.model.result import NodeSpell, Stay
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.events import Fault
from scheduler.snapshot.moving import is_tied_to_node
from scheduler.timeline.controller import Controller
from scheduler.timeline.workloads.base import JOB_ENDED, SCALED_DOWN, WITHDRAWN, Workload
from scheduler.yunikorn.metadata import is_placeholder, placeholders_name

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_UNMISSED = (WITHDRAWN, SCALED_DOWN, JOB_ENDED)


@dataclass(kw_only=True)
class Shortfall:
    """A time for which a job runs fewer pods than `wanted`, which it ran before."""

    job: str
    since: float
    cause: str
    wanted: int
    most: int = 0
    pods: dict[str, Pod] = field(default_factory=dict)
    """Those that stopped."""
    until: float | None = None
    recovered: bool = False
    ended_by: Workload | None = None


@dataclass
class Career:
    """Of a job that had to wait to start."""

    pod: Pod
    arrived: float
    started: float | None = None
    finished: float | None = None


class Recorder(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._clock = timeline, timeline.clock
        self.stays: list[Stay] = []
        self.spells: list[NodeSpell] = []
        self.shortfalls: list[Shortfall] = []
        self.careers: dict[str, Career] = {}
        self.moves: list[tuple[float, Pod, int]] = []
        """When each pod took (1) and gave up (-1) room."""
        self.work_lost: dict[tuple[str, str], float] = {}
        """By key and uid, how long each pod of a job had run when it was stopped."""
        self.resident: list[Pod] = []
        """The pods that held room at the start."""
        self._stays: dict[str, Stay] = {}
        self._open: dict[str, Shortfall] = {}
        self._stirred: set[str] = set()
        """Jobs to review once their controllers have had their say."""
        self._spells: dict[tuple[str, str], NodeSpell] = {}
        self._jobs: dict[Template, str] = {}
        self._working: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._holding: dict[str, str] = {}
        self._begin()

    def job_of(self, pod: Pod) -> str:
        """The name by which its user knows its workload."""
        if pod.annotations and is_placeholder(pod):
            return placeholders_name(pod)
        if pod.template.owner is None:
            return pod.workload if "/podgroup-" not in pod.workload else pod.key
        if pod.template not in self._jobs:
            self._jobs[pod.template] = workload_name(pod)
        return self._jobs[pod.template]

    def arrived(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            job = self.job_of(pod)
            if not self._counts[job] and (job not in self.careers or self.careers[job].finished is not None):
                self.careers[job] = Career(pod, self._clock.now)

    def ended(self, workload: Workload) -> None:
        job = self.job_of(workload.model)
        if workload.outcome == "finished" and job in self.careers:
            self.careers[job].finished = self._clock.now
        if shortfall := self._open.pop(job, None):
            shortfall.until, shortfall.ended_by = self._clock.now, workload

    def review(self, job: str, *, by_return: bool = False) -> None:
        """End its shortfall if it now runs as many pods as it had, or as it still wants."""
        if shortfall := self._open.get(job):
            if workloads := self._timeline.workloads.named(job):
                shortfall.wanted = min(shortfall.wanted, sum(each.wanted for each in workloads))
            if self._counts[job] >= shortfall.wanted:
                shortfall.until, shortfall.recovered = self._clock.now, by_return
                del self._open[job]

    def cycled(self) -> None:
        for job in self._stirred:
            self.review(job)
        self._stirred.clear()

    def begin_spell(self, node: str, kind: Literal["down", "cordoned", "faulty"]) -> None:
        if (node, kind) not in self._spells:
            self.spells.append(NodeSpell(node=node, kind=kind, since=self._clock.now))
            self._spells[node, kind] = self.spells[-1]

    def end_spell(self, node: str, kind: str) -> None:
        if spell := self._spells.pop((node, kind), None):
            spell.until = self._clock.now

    def node_failed(self, node: str) -> None:
        self.begin_spell(node, "down")
        for pod in self._timeline.pods.on(node):
            self._stop(pod, f"{node} failed")

    def node_recovered(self, node: str) -> None:
        self.end_spell(node, "down")
        self.end_spell(node, "faulty")
        for pod in self._timeline.pods.on(node):
            if pod.phase == "Running" and not pod.template.terminating:
                self.work_lost.pop((pod.key, pod.uid), None)
                self.pod_ready(pod)

    def device_failed(self, node: str, fault: Fault, pods: Sequence[Pod]) -> None:
        self.begin_spell(node, "faulty")
        for pod in pods if fault.level == "unhealthy" else ():
            self._stop(pod, f"a device of {node} failed")

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        self._stays.pop(pod.key, None)
        stay = self._stay(pod)
        stay.created, stay.replaces = self._clock.now, replaces.key if replaces else ""

    def pod_placed(self, pod: Pod, node: str) -> None:
        stay = self._stay(pod)
        stay.node, stay.placed, self._holding[pod.key] = node, self._clock.now, node
        self.moves.append((self._clock.now, pod, 1))
        if (career := self.careers.get(stay.job)) and career.started is None and not is_placeholder(pod):
            career.started = self._clock.now

    def pod_ready(self, pod: Pod) -> None:
        if pod.key in self._working or not _counts(pod):
            return
        stay = self._stay(pod)
        stay.stopped, stay.cause = None, ""
        self._working.add(pod.key)
        self._counts[stay.job] += 1
        self.review(stay.job, by_return=True)

    def pod_finished(self, pod: Pod, cause: str) -> None:
        succeeded = pod.phase == "Succeeded"
        self._stop(pod, "it finished" if succeeded else cause, missed=not succeeded)
        self._release(pod)
        job = self.job_of(pod)
        if succeeded and pod.template.owner is None and job in self.careers and not self._counts[job]:
            self.careers[job].finished = self._clock.now

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        if not pod.finished:
            self._stop(pod, cause, missed=cause not in _UNMISSED)

    def pod_gone(self, pod: Pod) -> None:
        if not pod.finished:
            self._release(pod)

    def _begin(self) -> None:
        state = self._timeline.state
        names, down = state.nodes.names, self._timeline.nodes.down
        self.resident = [state.pods[key] for key in state.where]
        self._holding = {key: names[row] for key, row in state.where.items()}
        working = [
            pod for pod in self.resident if pod.node not in down and not pod.template.terminating and _counts(pod)
        ]
        self._working, self._counts = {pod.key for pod in working}, Counter(map(self.job_of, working))
        waiting = [pod for pod in state.unbound.values() if self._timeline.options.demand.wants(pod)]
        for pod in waiting:
            self._stay(pod).created = 0.0
        self.arrived([*waiting, *(pod for group in state.groups.values() for pod in group.unborn)])
        for node in state.nodes.list:
            if not node.ready or node.unschedulable:
                self.begin_spell(node.name, "cordoned" if node.ready else "down")

    def _stay(self, pod: Pod) -> Stay:
        if pod.key not in self._stays:
            node = self._holding.get(pod.key)
            self.stays.append(Stay(pod=pod.key, job=self.job_of(pod), node=node, placeholder=is_placeholder(pod)))
            self._stays[pod.key] = self.stays[-1]
        return self._stays[pod.key]

    def _release(self, pod: Pod) -> None:
        self._stay(pod).gone = self._clock.now
        if self._holding.pop(pod.key, None):
            self.moves.append((self._clock.now, pod, -1))

    def _stop(self, pod: Pod, cause: str, *, missed: bool = True) -> None:
        stay = self._stay(pod)
        job, shortfall = stay.job, self._open.get(stay.job)
        if stay.stopped is None:
            stay.stopped, stay.cause = self._clock.now, cause
        working = pod.key in self._working
        if working and missed and shortfall is None:
            shortfall = Shortfall(job=job, since=self._clock.now, cause=cause, wanted=self._counts[job])
            self.shortfalls.append(shortfall)
            self._open[job] = shortfall
        if working:
            self._working.remove(pod.key)
            self._counts[job] -= 1
            self._lose_work(pod, missed=missed)
        if shortfall and missed and working:
            shortfall.pods[pod.key] = pod
        elif shortfall and working and cause != SCALED_DOWN:
            shortfall.wanted -= 1
        if shortfall:
            self._stirred.add(job)
            shortfall.most = max(shortfall.most, shortfall.wanted - self._counts[job])

    def _lose_work(self, pod: Pod, *, missed: bool) -> None:
        """A pod that runs to completion starts over. A service's has no work to lose."""
        workload = self._timeline.workloads.of(pod)
        completes = pod.template.restart_policy != "Always" or (workload and workload.is_job)
        if completes and pod.phase != "Succeeded" and (missed or (workload and workload.outcome == "failed")):
            ran = self._clock.now if pod.started is None else self._timeline.now - pod.started
            self.work_lost[pod.key, pod.uid] = ran


def _counts(pod: Pod) -> bool:
    """Whether it is work that could be somewhere else."""
    return not is_tied_to_node(pod) and not (pod.annotations and is_placeholder(pod))
