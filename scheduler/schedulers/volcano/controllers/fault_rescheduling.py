"""MindCluster's fault rescheduling, as read from the source of v26.1.0. It also updates the NPU plugin's memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from scheduler.findings.base import finding
from scheduler.framework.clock import Timer
from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.events import Fault
from scheduler.model.pods import Pod, group_key
from scheduler.model.result import Eviction, Finding
from scheduler.schedulers.volcano.plugins.ascend.jobs import NpuJob, npu_memory, npu_resource
from scheduler.schedulers.volcano.plugins.ascend.settings import NpuSettings, parse_int
from scheduler.schedulers.volcano.plugins.ascend.superpods import NoPlanError, block_size

_NODE, _CARD, _SUB_HEALTH, _SOFTWARE = "NodeUnhealthy", "CardUnhealthy", "SubHealthFault", "pod-failed"
_SUPPORT_NOTE = "MindCluster's fault rescheduling is read from the source of v26.1.0, and held against no recording"
# Cycles of one second until a record widens to the logical SuperPoD, and to the job, once its deleted pods are gone.
_TO_BLOCK, _TO_JOB = 6, 12
_OUTLASTS_GRACE_SECONDS = 300
_DEAD_NODE = (
    "A pod on a dead node is deleted at once under `fault-scheduling: grace`, as up to Volcano 1.10. Later versions "
    "keep the node, so the real pod may stay until the node returns or `grace-over-time` is up"
)


class FaultRescheduling(Controller):
    order = 200

    def __init__(self, handle: Handle, settings: NpuSettings) -> None:
        self._handle, self._state, self._settings = handle, handle.state, settings
        self._members: dict[str, dict[str, None]] = defaultdict(dict)
        self._records: dict[str, FaultRecord] = {}
        self._faults: dict[str, dict[str, tuple[Pod, str, str]]] = defaultdict(dict)
        """By group and pod, the faults that are not yet acted on: the pod, its node, and the kind of fault."""
        self._retries: Counter[str] = Counter()
        self._sub_healthy: set[str] = set()
        self._switched_off: dict[str, str] = {}

    def start(self) -> None:
        self.scheduler_restarted()
        for key, pod in self._state.pods.items():
            self._members[group_key(pod)][key] = None
        for node in self._state.nodes.list:
            if not node.ready:
                self.node_unready(node.name)

    def node_unready(self, node: str) -> None:
        self._add_faults(self._handle.pods.on(node), node, _NODE)

    def node_recovered(self, node: str) -> None:
        self._sub_healthy.discard(node)
        for group, faults in self._faults.items():
            self._faults[group] = {key: entry for key, entry in faults.items() if entry[1] != node}

    def device_failed(self, node: str, fault: Fault, pods: Sequence[Pod]) -> None:
        if fault.level != "unhealthy":
            self._sub_healthy.add(node)
            self._handle.wake()
        self._add_faults(pods, node, _CARD if fault.level == "unhealthy" else _SUB_HEALTH)

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        group, memory = group_key(pod), npu_memory(self._state)
        self._members[group][pod.key] = None
        for nodes in (memory.previous.get(group), memory.faulted.get(group)):
            if replaces and nodes and replaces.key in nodes:
                nodes[pod.key] = nodes.pop(replaces.key)

    def pod_placed(self, pod: Pod, node: str) -> None:
        if npu_resource(pod.template):
            npu_memory(self._state).previous[group_key(pod)][pod.key] = node

    def pod_finished(self, pod: Pod, cause: str) -> None:
        if pod.phase == "Failed":
            self._add_faults([pod], pod.node, _SOFTWARE)

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        if node := pod.node or self._handle.pods.node_of(pod):
            self.pod_placed(pod, node)

    def pod_gone(self, pod: Pod) -> None:
        if record := self._records.get(group_key(pod)):
            record.pod_gone(pod)

    def cycled(self) -> None:
        for record in list(self._records.values()):
            record.check()
        for group in list(self._faults):
            self._act(group)

    def scheduler_restarted(self) -> None:
        for group in list(self._records):
            self._end(group)
        npu_memory(self._state).sub_healthy = self._sub_healthy

    def findings(self) -> Iterator[Finding]:
        for job, mode in self._switched_off.items():
            cause = f"its `fault-scheduling` label is `{mode:.60}`" if mode else "it has no `fault-scheduling` label"
            cause += ", as its roles disagree" * ("|" in mode)
            message = f"{job} had a fault, and MindCluster did not reschedule it: {cause}."
            cure = "Label the job `fault-scheduling: grace` or `force`, and no role otherwise."
            yield finding("rescheduling-off", "warning", message, [job], cure)

    def _job(self, group: str) -> NpuJob | None:
        pods, found = self._state.pods, self._state.groups.get(group)
        return NpuJob(found, (pods[key] for key in self._members[group] if key in pods)) if found else None

    def _add_faults(self, pods: Sequence[Pod], node: str, fault: str) -> None:
        groups = [group_key(pod) for pod in pods]
        for group, pod in zip(groups, pods, strict=True):
            self._faults[group].setdefault(pod.key, (pod, node, fault))
        # Nodes that fail together are seen in one cycle, so a node's fault waits for the others of the same instant.
        for group in dict.fromkeys(groups):
            if fault == _NODE:
                self._handle.clock.after(0, partial(self._act, group))
            else:
                self._act(group)

    def _act(self, group: str) -> None:
        """Act on a job's faults. Faults of nodes alone wait while the job is not running, or already has a record."""
        job, pods = self._job(group), self._handle.pods
        faults = {key: entry for key, entry in self._faults.pop(group, {}).items() if pods.current(entry[0])}
        if job is None or not faults:
            return
        record = self._records.get(group)
        only_nodes = all(kind == _NODE for _, _, kind in faults.values())
        if only_nodes and (record or job.group.phase not in ("Running", "Unknown")):
            self._faults[group] = faults
            return
        mode = job.label("fault-scheduling")
        relevant = {key: (node, fault) for key, (_, node, fault) in faults.items() if self._reacts_to(job, fault)}
        if not relevant or not self._is_enabled(job, mode):
            return
        kinds = {fault for _, fault in relevant.values()}
        self._retries[group] += kinds == {_SOFTWARE}
        force = job.label("subHealthyStrategy") != "graceExit" if kinds == {_SUB_HEALTH} else mode == "force"
        if record is None:
            record = self._records[group] = FaultRecord(
                self._handle, self._settings, partial(self._job, group), force=force, ended=partial(self._end, group)
            )
        self._assume(job)
        record.add(job, relevant)

    def _reacts_to(self, job: NpuJob, fault: str) -> bool:
        if fault == _SOFTWARE:
            return self._retries[job.group.key] < (parse_int(job.label("fault-retry-times")) or 0)
        return fault != _SUB_HEALTH or job.avoids_sub_health

    def _is_enabled(self, job: NpuJob, mode: str) -> bool:
        if mode in ("grace", "force"):
            return True
        if mode.startswith("external-"):
            feature = f"Under `fault-scheduling: {mode:.60}` another controller deletes the pods. None does here"
            self._handle.assume(feature, [pod.key for pod in job.pods], decisive=True)
        elif mode != "off" and (job.npu_pods or job.label("pod-rescheduling")):
            self._switched_off[job.pods[0].workload] = mode
        return False

    def _assume(self, job: NpuJob) -> None:
        keys = [pod.key for pod in job.pods]
        self._handle.assume(_SUPPORT_NOTE, keys)
        if job.label("process-recover-enable") == "on":
            feature = "Process-level recovery: only the faulted pods are rescheduled here"
            self._handle.assume(feature, keys, decisive=True)
        if job.label("subHealthyStrategy") == "hotSwitch":
            feature = "`hotSwitch` starts a spare pod first. Here it acts as `forceExit`"
            self._handle.assume(feature, keys, decisive=True)

    def _end(self, group: str) -> None:
        self._records.pop(group).cancel()
        npu_memory(self._state).faulted.pop(group, None)
        self._handle.wake()


class FaultRecord:
    """One job's fault record: which of its pods are deleted, and how that widens while they find no node."""

    def __init__(
        self,
        handle: Handle,
        settings: NpuSettings,
        job: Callable[[], NpuJob | None],
        *,
        force: bool,
        ended: Callable[[], None],
    ) -> None:
        """`job` returns the job as it is when called, or None once its group is gone."""
        self._handle, self._settings, self._job, self._force, self._ended = handle, settings, job, force, ended
        self._faulted: dict[str, str] = {}
        self._causes: dict[str, str] = {}
        self._leaving: dict[str, Pod] = {}
        self._cycles = 0
        self._widening: Timer | None = None
        self._widens = self._deleting = False
        self._timers = [
            handle.clock.after(settings.grace_seconds + 1, self._force_out),
            handle.clock.after(settings.grace_seconds + _OUTLASTS_GRACE_SECONDS + 1, self._expire),
        ]

    def add(self, job: NpuJob, faults: Mapping[str, tuple[str, str]]) -> None:
        """Record the node and fault of each faulted pod, and delete the pods that must be rescheduled."""
        self._faulted |= {key: node for key, (node, _) in faults.items()}
        self._causes |= {key: f"{fault} on {node}" for key, (node, fault) in faults.items()}
        npu_memory(self._handle.state).faulted[job.group.key] = self._faulted
        self._delete_pods(job)

    def pod_gone(self, pod: Pod) -> None:
        if self._leaving.pop(pod.key, None):
            self._schedule_widening()

    def check(self) -> None:
        """End the record once enough of the job's pods are bound again."""
        job, where = self._job(), self._handle.state.where
        if job is None or (not self._leaving and sum(pod.key in where for pod in job.pods) >= job.group.min_member):
            self._ended()

    def cancel(self) -> None:
        for timer in filter(None, (*self._timers, self._widening)):
            timer.cancel()

    def _delete_pods(self, job: NpuJob) -> None:
        handle, (level, pods) = self._handle, self._scope(job)
        cause = next(iter(self._causes.values()))
        handle.record_event("rescheduling", detail=f"{job.pods[0].workload}: {level}, after {cause}")
        if self._widening:
            self._widening.cancel()
        self._leaving |= {pod.key: pod for pod in pods}
        self._deleting = True
        for pod in pods:
            self._delete(pod, f"{level}, after {self._causes.get(pod.key, cause)}")
        self._deleting = False
        self._schedule_widening()

    def _scope(self, job: NpuJob) -> tuple[str, list[Pod]]:
        faulted = [pod for pod in job.pods if pod.key in self._faulted]
        confined = job.annotation("huawei.com/recover_policy_path") == "pod"
        by_process = job.label("process-recover-enable") == "on"
        by_pod = job.label("pod-rescheduling") == "on"
        self._widens = by_pod and not confined and not by_process
        if confined:
            return "pod-level", faulted
        level, pods = "pod-level", faulted
        if self._cycles >= _TO_BLOCK:
            level, pods = "logical SuperPoD-level", self._blocks_of(job) or faulted
        if any(map(job.is_master, pods)) or (not by_process and (not by_pod or self._cycles >= _TO_JOB)):
            return "job-level", job.pods
        return level, pods

    def _blocks_of(self, job: NpuJob) -> list[Pod]:
        """The pods of the logical SuperPoDs that have a faulted one."""
        if not job.npu_pods or not job.in_super_pods:
            return []
        try:
            size = block_size(job, self._handle.state, self._settings)
        except NoPlanError:
            return []
        broken = {rank // size for key, rank in job.ranks.items() if key in self._faulted}
        return [pod for pod in job.npu_pods if job.ranks[pod.key] // size in broken]

    def _delete(self, pod: Pod, rule: str) -> None:
        handle = self._handle
        node = handle.pods.node_of(pod)
        dead = node is not None and not handle.nodes[node].ready
        if dead and not self._force and handle.config.version >= (1, 11, 0):
            handle.assume(_DEAD_NODE, [pod.key])
        if node and not pod.template.terminating:
            handle.state.evictions.append(Eviction(pod=pod.key, node=node, reason="fault-rescheduling", rule=rule))
        grace = 0 if self._force or dead else None
        handle.pods.delete(pod, f"fault-rescheduling: {rule}", grace=grace, kind="evicted" if node else "deleted")

    def _schedule_widening(self) -> None:
        job = self._job()
        if self._leaving or self._deleting or not self._widens or self._cycles >= _TO_JOB or job is None:
            return
        goal = _TO_BLOCK if self._cycles < _TO_BLOCK and job.in_super_pods else _TO_JOB
        self._widening = self._handle.clock.after(goal - self._cycles, lambda: self._widen(goal))

    def _widen(self, cycles: int) -> None:
        self._cycles = cycles
        if (job := self._job()) and job.pods:
            self._delete_pods(job)

    def _force_out(self) -> None:
        for pod in list(self._leaving.values()):
            self._handle.pods.delete(pod, "`grace-over-time` is up", grace=0)

    def _expire(self) -> None:
        if (job := self._job()) and job.pods:
            nodes = ", ".join(dict.fromkeys(self._faulted.values()))
            detail = f"{job.pods[0].workload} no longer scores {nodes} lower"
            self._handle.record_event("fault-forgotten", detail=detail)
        self._ended()
