"""The NPU plugin's hooks: admission, the order of a job's tasks, its filters and its score."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from scheduler.framework.interface import Check, Scope, fixed_check
from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus, WaitReason
from scheduler.schedulers.volcano.plugins.ascend import superpods
from scheduler.schedulers.volcano.plugins.ascend.jobs import NpuJob, npu_memory, npu_resource
from scheduler.schedulers.volcano.plugins.ascend.settings import NpuSettings
from scheduler.schedulers.volcano.plugins.base import SessionInfo, SessionPlugin
from scheduler.schedulers.volcano.resolved import PluginOption

_WEIGHT = 100
_FAULT_PENALTY = 64
_PREVIOUS_BONUS = 100
_PLANNED = 10**8
_COUNTED_AT_ADMISSION = ("huawei.com/npu", "huawei.com/Ascend910", "huawei.com/Ascend310", "huawei.com/Ascend310P")
_SUPPORT_NOTE = (
    "MindCluster's plugin is read from the source of v26.1.0, and held against no recording. NPUs are counted, not "
    "told apart, so HCCS ring placement and NPUs' network faults are not modelled"
)
_SOFT = "Where a soft logical SuperPoD must split, its parts go to the SuperPoDs with the most nodes left"
_MODELLED_HARDWARE = ("module", "module-910b-8", "chip8-node8")
_ODD_COUNTS = (3, 5, 6, 7)


class NpuPlugin(SessionPlugin):
    def __init__(self, option: PluginOption, info: SessionInfo) -> None:
        super().__init__(option, info)
        state, self.settings = info.state, NpuSettings.of(info.config) or NpuSettings()
        self._memory = npu_memory(state)
        self._ready: Mask = state.nodes.memo("ready", lambda: state.nodes.mask(lambda node: node.ready))
        self._sub_healthy = np.full(len(state.nodes), False)
        self._sub_healthy[[state.nodes.row[name] for name in self._memory.sub_healthy]] = True
        self._jobs: dict[Job, NpuJob] = {}
        self._plans: dict[Job, dict[str, int] | str] = {}
        # Read when the session opens, because an explanation runs on a state with this cycle's earlier pods bound too.
        self._bound = {
            job: {key: state.where[key] for key in job.tasks if key in state.where} for job in info.jobs if job.pending
        }

    def npu_job(self, job: Job) -> NpuJob:
        if job not in self._jobs:
            self._jobs[job] = NpuJob(job.group, (task.pod for task in job.tasks.values()))
        return self._jobs[job]

    def job_enqueueable(self, job: Job) -> WaitReason | bool | None:
        state, asked = self.info.state, job.group.min_resources or {}
        resource = next((name for name in _COUNTED_AT_ADMISSION if asked.get(name)), None)
        if resource is None:
            return None
        idle = int(np.maximum(state.nodes.allocatable[resource] - state.used[resource], 0)[self._ready].sum())
        if idle < asked[resource]:
            arithmetic = f"It needs {asked[resource]} {resource}, and healthy nodes have {idle} idle."
            return WaitReason(f"require npu num is {asked[resource]}, but cluster npu num is {idle}", arithmetic)
        return True if self.settings.forces_enqueue else None

    def job_valid(self, job: Job) -> WaitReason | None:
        valid, minimum = sum(job.counts[: TaskStatus.Failed]), job.group.min_member
        leaving = job.counts[TaskStatus.Releasing] and any(task.pod.template.terminating for task in job.tasks.values())
        if valid < minimum or leaving:
            detail = "It waits until its terminating pods are gone." if leaving else ""
            return WaitReason(f"the pods of job is not enough, req: {minimum}, actual: {valid}", detail)
        if job.pending and (npu_job := self.npu_job(job)).npu_pods and npu_job.in_super_pods:
            try:
                superpods.block_size(npu_job, self.info.state, self.settings)
            except superpods.NoPlanError as error:
                return WaitReason(str(error))
        return None

    def job_ready(self, job: Job) -> bool:
        return job.is_ready

    def job_pipelined(self, job: Job) -> bool | None:
        return None if job.is_pipelined else False

    def task_key(self, task: Task) -> float:
        npu_job = self.npu_job(task.job)
        if npu_job.label("podgroup-sched-enable") == "true":
            return npu_job.ranks.get(task.pod.key, 0)
        return self.settings.prefers_previous and task.pod.key not in self._memory.previous.get(task.job.group.key, ())

    def predicate(self, task: Task) -> Sequence[Check]:
        checks = [] if self._ready.all() else [fixed_check("node is unhealthy", self._ready)]
        if self._memory.sub_healthy and self.npu_job(task.job).avoids_sub_health:
            reason = "node is sub-healthy, which the job's subHealthyStrategy refuses"
            checks.append(fixed_check(reason, ~self._sub_healthy))
        if npu_resource(task.pod.template) and self.npu_job(task.job).in_super_pods:
            has_id = superpods.super_pod_ids(self.info.state) >= 0
            checks.append(fixed_check("node is not super-pod node or superPodID is not set", has_id))
            if isinstance(error := self._plan(task), str):
                checks.append(Check(error, np.zeros_like(has_id).__getitem__, Scope.CLUSTER, resolvable=True))
        return checks

    def node_order(self, task: Task, rows: Rows) -> Vector | float:
        resource, npu_job = npu_resource(task.pod.template), self.npu_job(task.job)
        if not resource:
            return 0.0
        if npu_job.in_super_pods:
            plan = self._plan(task)
            scores: Vector = (rows == (-1 if isinstance(plan, str) else plan.get(task.pod.key, -1))) * float(_PLANNED)
        else:
            scores = self._base_score(resource, npu_job.hardware, rows)
            if self.settings.prefers_previous and not npu_job.label("tor-affinity").endswith("-schema"):
                self._prefer_previous(task, rows, scores)
        scores = np.maximum(scores - self._sub_healthy[rows], 0)
        for row in self._faulted_rows(task.job):
            scores = np.where(rows == row, np.maximum(scores - _FAULT_PENALTY, 0), scores)
        return scores * _WEIGHT

    def _base_score(self, resource: str, hardware: str, rows: Rows) -> Vector:
        """Prefer nodes with more healthy NPUs and, among those, the fuller ones."""
        state = self.info.state
        healthy = state.nodes.allocatable[resource][rows]
        free = healthy - state.future_used[resource][rows]
        if hardware == "module" and resource == "huawei.com/Ascend910":
            return 32 * healthy + 8 - free
        return 100 * healthy - free

    def _prefer_previous(self, task: Task, rows: Rows, scores: Vector) -> None:
        key, last_rows = task.pod.key, self._former_rows(task.job) | self._bound.get(task.job, {})
        if not last_rows:
            return
        own, known = rows == last_rows.get(key, -1), np.isin(rows, list(last_rows.values()))
        faulted = key in self._memory.faulted.get(task.job.group.key, ())
        for choice in (~known, own) if faulted else (own, ~known, known):
            if choice.any():
                best, _ = self.info.ties.best(key, rows[choice], scores[choice], task.job.redraws)
                scores[rows == best] = scores.max() + _PREVIOUS_BONUS
                return

    def _former_rows(self, job: Job) -> dict[str, int]:
        rows = self.info.state.nodes.row
        return {key: rows[node] for key, node in self._memory.previous.get(job.group.key, {}).items()}

    def _faulted_rows(self, job: Job) -> list[int]:
        """The job's faulted nodes. A node appears once for each pod that had the fault there."""
        return [self.info.state.nodes.row[node] for node in self._memory.faulted.get(job.group.key, {}).values()]

    def _plan(self, task: Task) -> dict[str, int] | str:
        """The row planned for each pod of the job, or why there is no plan. It is kept for the session."""
        job = task.job
        if job in self._plans:
            return self._plans[job]
        state, npu_job, bound = self.info.state, self.npu_job(job), self._bound.get(job, {})
        keys = state.where if job.placed > len(bound) else ()
        placed = [key for key in keys if key in npu_job.ranks and key not in bound]
        first = state.pods[placed[0]] if placed else task.pod
        ids = superpods.super_pod_ids(state)
        feasible = self.info.feasible_nodes(first.template) & self.info.present & self._ready & (ids >= 0)
        if npu_job.avoids_sub_health:
            feasible &= ~self._sub_healthy
        feasible[[state.where[key] for key in placed]] = True
        if not feasible.any():
            return {}
        if len(npu_job.npu_pods) == 1:
            resource = npu_resource(first.template)
            idle = state.nodes.allocatable[resource] - state.used[resource]
            feasible &= idle == idle[feasible].min()
        faulted = self._faulted_rows(job)
        former = self._former_rows(job) if faulted or bound or self.settings.prefers_previous else {}
        shuffled = self.info.ties.shuffled(job.group.key, feasible.nonzero()[0]).tolist()
        ranks = [superpods.RankNodes(bound.get(pod.key), former.get(pod.key)) for pod in npu_job.npu_pods]
        try:
            planner = superpods.SuperPodPlanner(
                sorted(shuffled, key=self._sub_healthy.item),
                ids,
                size=superpods.block_size(npu_job, state, self.settings),
                reserve=self.settings.reserve_nodes,
                soft=npu_job.label("super-pod-affinity") == "soft",
            )
            rows = planner.plan(ranks, faulted)
            self._plans[job] = {pod.key: row for pod, row in zip(npu_job.npu_pods, rows, strict=True)}
        except superpods.NoPlanError as error:
            self._plans[job] = str(error)
        return self._plans[job]


def npu_caveats(plugin: NpuPlugin, placed: set[str]) -> Iterator[Unmodelled]:
    """The parts of the plugin that are not modelled, with the pods that they affect."""
    touched: dict[str, list[str]] = defaultdict(list)
    for job in plugin.info.jobs:
        pods = [*(task.pod for task in job.tasks.values()), *job.group.uncreated_pods]
        if keys := [pod.key for pod in pods if (pod.key in placed or not pod.node) and npu_resource(pod.template)]:
            for feature in _features(NpuJob(job.group, pods)):
                touched[feature] += keys
    for feature, keys in touched.items():
        yield Unmodelled(feature, tuple(keys), feature not in (_SUPPORT_NOTE, _SOFT))
    if touched and any(eviction.by for eviction in plugin.info.state.evictions):
        feature = "MindCluster's plugin also chooses preempt's and reclaim's victims, card by card"
        yield Unmodelled(feature, decisive=True)


def _features(job: NpuJob) -> Iterator[str]:
    yield _SUPPORT_NOTE
    resource = npu_resource(job.npu_pods[0].template)
    asks = {pod.template.requests.get(resource, 0) for pod in job.npu_pods}
    if job.in_super_pods:
        if job.label("super-pod-affinity") == "soft":
            yield _SOFT
    elif job.hardware not in _MODELLED_HARDWARE or resource != "huawei.com/Ascend910":
        yield f"MindCluster's own rules for {resource} on `{job.hardware:.60}`: it is scored as on module-910b-8"
    elif max(asks) > 8 or (job.hardware == "module" and not asks.isdisjoint(_ODD_COUNTS)):
        yield f"MindCluster refuses this number of NPUs in a pod on `{job.hardware}`, but this run places the pod"
    if job.label("tor-affinity").endswith("-schema"):
        yield "MindCluster's switch affinity (`tor-affinity`)"
    if job.annotation("huawei.com/schedule_minAvailable") is not None:
        yield "The annotation huawei.com/schedule_minAvailable"
