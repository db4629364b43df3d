"""The plugin's part in a cycle: admission, the order of a job's pods, its filters and its score."""

from collections.abc import Callable, Sequence

import numpy as np

from scheduler.filters.base import Check, Reach, fixed
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.placement.ties import Ties
from scheduler.volcano.jobs import Hold, Job, Status, Task
from scheduler.volcano.policies.ascend.jobs import NpuJob, npu_of
from scheduler.volcano.policies.ascend.memory import recall
from scheduler.volcano.policies.ascend.settings import Settings
from scheduler.volcano.policies.ascend.superpods import NoPlanError, Planner, Seat, block_size, super_pod_ids
from scheduler.volcano.policies.base import Opening, Policy
from scheduler.volcano.tiers import Plugin

_WEIGHT = 100
_FAULT_PENALTY = 64
_PREVIOUS_BONUS = 100
_PLANNED = 10**8
_COUNTED_AT_ADMISSION = ("huawei.com/npu", "huawei.com/Ascend910", "huawei.com/Ascend310", "huawei.com/Ascend310P")


class AscendNpu(Policy):
    settings: Settings
    ties: Ties
    fitting: Callable[[Template], Mask]
    """The nodes that have room for a pod and pass the other plugins' filters. The engine sets these three."""

    def __init__(self, plugin: Plugin, opening: Opening) -> None:
        super().__init__(plugin, opening)
        state = opening.state
        self._memory = recall(state)
        self._ready: Mask = state.nodes.memo("ready", lambda: state.nodes.mask(lambda node: node.ready))
        self._sub_healthy = np.full(len(state.nodes), False)
        self._sub_healthy[[state.nodes.row[name] for name in self._memory.sub_healthy]] = True
        self._jobs: dict[Job, NpuJob] = {}
        self._plans: dict[Job, dict[str, int] | str] = {}
        # Taken now, because a decision is explained on a state in which this cycle's earlier pods are bound too.
        self._held = {
            job: {key: state.where[key] for key in job.tasks if key in state.where}
            for job in opening.jobs
            if job.pending
        }

    def view(self, job: Job) -> NpuJob:
        if job not in self._jobs:
            self._jobs[job] = NpuJob(job.group, (each.pod for each in job.tasks.values()))
        return self._jobs[job]

    def admits(self, job: Job) -> Hold | bool | None:
        state, asked = self.opening.state, job.group.min_resources or {}
        resource = next((name for name in _COUNTED_AT_ADMISSION if asked.get(name)), None)
        if resource is None:
            return None
        idle = int(np.maximum(state.nodes.allocatable[resource] - state.used[resource], 0)[self._ready].sum())
        if idle < asked[resource]:
            arithmetic = f"It needs {asked[resource]} {resource}, and sound nodes have {idle} idle."
            return Hold(f"require npu num is {asked[resource]}, but cluster npu num is {idle}", arithmetic)
        return True if self.settings.forces_enqueue else None

    def invalid(self, job: Job) -> Hold | None:
        valid, minimum = sum(job.counts[: Status.Failed]), job.group.min_member
        leaving = job.counts[Status.Releasing] and any(each.pod.template.terminating for each in job.tasks.values())
        if valid < minimum or leaving:
            why = "It waits until its terminating pods are gone." if leaving else ""
            return Hold(f"the pods of job is not enough, req: {minimum}, actual: {valid}", why)
        if job.pending and (view := self.view(job)).npu_pods and view.in_super_pods:
            try:
                block_size(view, self.opening.state, self.settings)
            except NoPlanError as refusal:
                return Hold(str(refusal))
        return None

    def ready(self, job: Job) -> bool:
        return job.is_ready

    def pipelined(self, job: Job) -> bool | None:
        return None if job.ready + job.excused + job.pipelined >= job.group.min_member else False

    def task_key(self, task: Task) -> float:
        view = self.view(task.job)
        if view.label("podgroup-sched-enable") == "true":
            return view.ranks.get(task.pod.key, 0)
        return self.settings.prefers_previous and task.pod.key not in self._memory.previous.get(task.job.group.key, ())

    def checks(self, task: Task) -> Sequence[Check]:
        checks = [] if self._ready.all() else [fixed("node is unhealthy", self._ready)]
        if self._memory.sub_healthy and self.view(task.job).shuns_sub_health:
            checks.append(fixed("node is sub-healthy, which the job's subHealthyStrategy refuses", ~self._sub_healthy))
        if npu_of(task.pod.template) and self.view(task.job).in_super_pods:
            state = self.opening.state
            checks.append(fixed("node is not super-pod node or superPodID is not set", super_pod_ids(state) >= 0))
            if isinstance(refusal := self._plan(task), str):
                checks.append(Check(refusal, (~state.nodes.everywhere).__getitem__, Reach.CLUSTER, resolvable=True))
        return checks

    def score(self, task: Task, rows: Rows) -> Vector | float:
        resource, view = npu_of(task.pod.template), self.view(task.job)
        if not resource:
            return 0.0
        if view.in_super_pods:
            plan = self._plan(task)
            scores: Vector = (rows == (-1 if isinstance(plan, str) else plan.get(task.pod.key, -1))) * float(_PLANNED)
        else:
            scores = self._base(resource, view.hardware, rows)
            if self.settings.prefers_previous and not view.label("tor-affinity").endswith("-schema"):
                self._prefer_previous(task, rows, scores)
        scores = np.maximum(scores - self._sub_healthy[rows], 0)
        for row in self._faulted_rows(task.job):
            scores = np.where(rows == row, np.maximum(scores - _FAULT_PENALTY, 0), scores)
        return scores * _WEIGHT

    def _base(self, resource: str, hardware: str, rows: Rows) -> Vector:
        """Sound nodes first, and the fuller of those."""
        state = self.opening.state
        healthy = state.nodes.allocatable[resource][rows]
        free = healthy - state.lasting[resource][rows]
        if hardware == "module" and resource == "huawei.com/Ascend910":
            return 32 * healthy + 8 - free
        return 100 * healthy - free

    def _prefer_previous(self, task: Task, rows: Rows, scores: Vector) -> None:
        key, homes = task.pod.key, self._former_rows(task.job) | self._held.get(task.job, {})
        if not homes:
            return
        own, known = rows == homes.get(key, -1), np.isin(rows, list(homes.values()))
        faulted = key in self._memory.faulted.get(task.job.group.key, ())
        for choice in (~known, own) if faulted else (own, ~known, known):
            if choice.any():
                best, _ = self.ties.best(key, rows[choice], scores[choice], task.job.redraws)
                scores[rows == best] = scores.max() + _PREVIOUS_BONUS
                return

    def _former_rows(self, job: Job) -> dict[str, int]:
        rows = self.opening.state.nodes.row
        return {key: rows[node] for key, node in self._memory.previous.get(job.group.key, {}).items()}

    def _faulted_rows(self, job: Job) -> list[int]:
        """A node counts once for each pod that had the fault there."""
        return [self.opening.state.nodes.row[node] for node in self._memory.faulted.get(job.group.key, {}).values()]

    def _plan(self, task: Task) -> dict[str, int] | str:
        """The row of each pod, or why there is no plan. It lasts for the cycle."""
        job = task.job
        if job in self._plans:
            return self._plans[job]
        state, view, held = self.opening.state, self.view(job), self._held.get(job, {})
        placed = [key for key in state.where if key in view.ranks and key not in held] if job.placed > len(held) else []
        first = state.pods[placed[0]] if placed else task.pod
        ids = super_pod_ids(state)
        feasible = self.fitting(first.template) & self.opening.present & self._ready & (ids >= 0)
        if view.shuns_sub_health:
            feasible &= ~self._sub_healthy
        feasible[[state.where[key] for key in placed]] = True
        if not feasible.any():
            return {}
        if len(view.npu_pods) == 1:
            resource = npu_of(first.template)
            idle = state.nodes.allocatable[resource] - state.used[resource]
            feasible &= idle == idle[feasible].min()
        faulted = self._faulted_rows(job)
        former = self._former_rows(job) if faulted or held or self.settings.prefers_previous else {}
        try:
            planner = Planner(
                sorted(self.ties.shuffled(job.group.key, feasible.nonzero()[0]).tolist(), key=self._sub_healthy.item),
                ids,
                size=block_size(view, state, self.settings),
                reserve=self.settings.reserve_nodes,
                soft=view.label("super-pod-affinity") == "soft",
            )
            rows = planner.plan([Seat(held.get(pod.key), former.get(pod.key)) for pod in view.npu_pods], faulted)
            self._plans[job] = {pod.key: row for pod, row in zip(view.npu_pods, rows, strict=True)}
        except NoPlanError as refusal:
            self._plans[job] = str(refusal)
        return self._plans[job]
