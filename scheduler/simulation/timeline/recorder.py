"""Records each pod's life, each node's outages, and each period in which a job ran too few pods."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from scheduler.controllers.workloads import WorkloadManager
from scheduler.framework.controller import Controller, Workload
from scheduler.framework.handle import Handle
from scheduler.model.applications import is_placeholder, placeholder_workload
from scheduler.model.cluster import Manifest
from scheduler.model.events import Fault
from scheduler.model.pods import Pod, Template, is_tied_to_node, workload_name
from scheduler.model.result import NodeSpell, Stay
from scheduler.workloads.base import JOB_ENDED, SCALED_DOWN, WITHDRAWN

_INTENDED = (WITHDRAWN, SCALED_DOWN, JOB_ENDED)
_SpellKind = Literal["down", "cordoned", "faulty"]


@dataclass(kw_only=True)
class Shortfall:
    """A period in which a job runs fewer pods than `wanted`, the number that it ran before."""

    job: str
    since: float
    cause: str
    wanted: int
    most: int = 0
    pods: dict[str, Pod] = field(default_factory=dict)
    """The pods that stopped."""
    until: float | None = None
    recovered: bool = False
    ended_by: Workload | None = None


@dataclass
class JobTimes:
    """When a job that was not running arrived, was first placed, and finished."""

    pod: Pod
    arrived: float
    started: float | None = None
    finished: float | None = None


class Recorder(Controller):
    order = 20

    def __init__(self, handle: Handle) -> None:
        self._handle, self._clock = handle, handle.clock
        self._workloads = handle.controller(WorkloadManager)
        self.stays: list[Stay] = []
        self.spells: list[NodeSpell] = []
        self.shortfalls: list[Shortfall] = []
        self.job_times: dict[str, JobTimes] = {}
        self.moves: list[tuple[float, Pod, int]] = []
        """The time at which each pod took (1) or released (-1) its resources."""
        self.work_lost: dict[tuple[str, str], float] = {}
        """By key and uid, how long each pod of a job had run when it was stopped."""
        self.initial_pods = [handle.state.pods[key] for key in handle.state.where]
        self._stays: dict[str, Stay] = {}
        self._open: dict[str, Shortfall] = {}
        self._to_review: set[str] = set()
        """Jobs to review after the next cycle, when their controllers have reacted."""
        self._spells: dict[tuple[str, str], NodeSpell] = {}
        self._jobs: dict[Template, str] = {}
        state, down = handle.state, handle.nodes.down
        self._holding = {key: state.nodes.names[row] for key, row in state.where.items()}
        working = [pod for pod in self.initial_pods if pod.node not in down and not pod.template.terminating]
        working = list(filter(_is_work, working))
        self._working, self._counts = {pod.key for pod in working}, Counter(map(self.job_of, working))
        waiting = [
            pod for pod in (*state.unbound.values(), *state.refused.values()) if handle.options.demand.wants(pod)
        ]
        for pod in waiting:
            self._stay(pod).created = 0.0
        self.submitted((), [*waiting, *state.uncreated_pods], None)
        for node in state.nodes.list:
            if not node.ready or node.unschedulable:
                self._begin_spell(node.name, "cordoned" if node.ready else "down")

    def job_of(self, pod: Pod) -> str:
        """The name under which the result lists the pod's workload."""
        if is_placeholder(pod):
            return placeholder_workload(pod)
        if pod.template.owner is None:
            return pod.workload if "/podgroup-" not in pod.workload else pod.key
        if pod.template not in self._jobs:
            self._jobs[pod.template] = workload_name(pod)
        return self._jobs[pod.template]

    def submitted(self, manifests: Sequence[Manifest], pods: Sequence[Pod], duration: float | None) -> None:
        for pod in pods:
            if (job := self.job_of(pod)) in self._handle.background_jobs:
                continue
            if not self._counts[job] and (job not in self.job_times or self.job_times[job].finished is not None):
                self.job_times[job] = JobTimes(pod, self._clock.now)

    def workload_ended(self, workload: Workload) -> None:
        job = self.job_of(workload.sample)
        if workload.outcome == "finished" and job in self.job_times:
            self.job_times[job].finished = self._clock.now
        if shortfall := self._open.pop(job, None):
            shortfall.until, shortfall.ended_by = self._clock.now, workload

    def review(self, job: str, *, by_return: bool = False) -> None:
        """End the job's shortfall if it runs as many pods as before, or as many as it still wants."""
        if shortfall := self._open.get(job):
            if workloads := self._workloads.named(job):
                shortfall.wanted = min(shortfall.wanted, sum(controller.wanted for controller in workloads))
            if self._counts[job] >= shortfall.wanted:
                shortfall.until, shortfall.recovered = self._clock.now, by_return
                del self._open[job]

    def cycled(self) -> None:
        for job in self._to_review:
            self.review(job)
        self._to_review.clear()

    def _begin_spell(self, node: str, kind: _SpellKind) -> None:
        if (node, kind) not in self._spells:
            self.spells.append(NodeSpell(node=node, kind=kind, since=self._clock.now))
            self._spells[node, kind] = self.spells[-1]

    def _end_spell(self, node: str, kind: _SpellKind) -> None:
        if spell := self._spells.pop((node, kind), None):
            spell.until = self._clock.now

    def node_cordoned(self, node: str, cordoned: bool) -> None:
        (self._begin_spell if cordoned else self._end_spell)(node, "cordoned")

    def node_failed(self, node: str) -> None:
        self._begin_spell(node, "down")
        for pod in self._handle.pods.on(node):
            self._stop(pod, f"{node} failed")

    def node_recovered(self, node: str) -> None:
        self._end_spell(node, "down")
        self._end_spell(node, "faulty")
        for pod in self._handle.pods.on(node):
            if pod.phase == "Running" and not pod.template.terminating:
                self.work_lost.pop((pod.key, pod.uid), None)
                self.pod_ready(pod)

    def device_failed(self, node: str, fault: Fault, pods: Sequence[Pod]) -> None:
        self._begin_spell(node, "faulty")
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
        if (times := self.job_times.get(stay.job)) and times.started is None and not is_placeholder(pod):
            times.started = self._clock.now

    def pod_ready(self, pod: Pod) -> None:
        if pod.key in self._working or not _is_work(pod):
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
        if succeeded and pod.template.owner is None and job in self.job_times and not self._counts[job]:
            self.job_times[job].finished = self._clock.now

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        if not pod.finished:
            self._stop(pod, cause, missed=cause not in _INTENDED)

    def pod_gone(self, pod: Pod) -> None:
        if not pod.finished:
            self._release(pod)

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
            self._to_review.add(job)
            shortfall.most = max(shortfall.most, shortfall.wanted - self._counts[job])

    def _lose_work(self, pod: Pod, *, missed: bool) -> None:
        """A stopped pod that runs to completion loses its work so far. A long-running pod has none to lose."""
        workload = self._workloads.of(pod)
        completes = pod.template.restart_policy != "Always" or (workload and workload.is_job)
        if completes and pod.phase != "Succeeded" and (missed or (workload and workload.outcome == "failed")):
            ran = self._clock.now if pod.started is None else self._handle.now - pod.started
            self.work_lost[pod.key, pod.uid] = ran


def _is_work(pod: Pod) -> bool:
    """Whether the pod counts towards its job. DaemonSet, static and placeholder pods do not."""
    return not is_tied_to_node(pod) and not is_placeholder(pod)
