"""One job's fault record: which of its pods go, and how that widens while they find no room."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from scheduler.model.pods import Pod
from scheduler.model.result import Eviction
from scheduler.timeline.clock import Timer
from scheduler.volcano.policies.ascend.jobs import NpuJob
from scheduler.volcano.policies.ascend.memory import recall
from scheduler.volcano.policies.ascend.settings import Settings
from scheduler.volcano.policies.ascend.superpods import NoPlanError, block_size

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

# In cycles of one second, counted while none of the pods that it deleted is left.
_TO_BLOCK, _TO_JOB = 6, 12
_OUTLASTS_GRACE_SECONDS = 300
_DEAD_NODE = (
    "A pod on a dead node is deleted at once under `fault-scheduling: grace`, as up to Volcano 1.10. Later versions "
    "keep the node, so the real pod may stay until the node returns or `grace-over-time` is up"
)


class FaultRecord:
    def __init__(
        self,
        timeline: "Timeline",
        settings: Settings,
        job: Callable[[], NpuJob | None],
        *,
        force: bool,
        ended: Callable[[], None],
    ) -> None:
        """`job` gives the job as it then is, or None once its group is gone."""
        self._timeline, self._settings, self._job, self._force, self._ended = timeline, settings, job, force, ended
        self._faulted: dict[str, str] = {}
        self._causes: dict[str, str] = {}
        self._leaving: dict[str, Pod] = {}
        self._cycles = 0
        self._widening: Timer | None = None
        self._widens = self._striking = False
        self._timers = [
            timeline.clock.after(settings.grace_seconds + 1, self._force_out),
            timeline.clock.after(settings.grace_seconds + _OUTLASTS_GRACE_SECONDS + 1, self._expire),
        ]

    def add(self, job: NpuJob, faults: Mapping[str, tuple[str, str]]) -> None:
        """Take the node and the fault of each faulted pod, and delete what must go."""
        self._faulted |= {key: node for key, (node, _) in faults.items()}
        self._causes |= {key: f"{fault} on {node}" for key, (node, fault) in faults.items()}
        recall(self._timeline.state).faulted[job.group.key] = self._faulted
        self._strike(job)

    def pod_gone(self, pod: Pod) -> None:
        if self._leaving.pop(pod.key, None):
            self._go_on()

    def check(self) -> None:
        """It ends once enough pods are bound again."""
        job, where = self._job(), self._timeline.state.where
        if job is None or (not self._leaving and sum(pod.key in where for pod in job.pods) >= job.group.min_member):
            self._ended()

    def cancel(self) -> None:
        for timer in filter(None, (*self._timers, self._widening)):
            timer.cancel()

    def _strike(self, job: NpuJob) -> None:
        timeline, (level, pods) = self._timeline, self._scope(job)
        cause = next(iter(self._causes.values()))
        timeline.note("rescheduling", detail=f"{job.pods[0].workload}: {level}, after {cause}")
        if self._widening:
            self._widening.cancel()
        self._leaving |= {pod.key: pod for pod in pods}
        self._striking = True
        for pod in pods:
            self._delete(pod, f"{level}, after {self._causes.get(pod.key, cause)}")
        self._striking = False
        self._go_on()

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
            size = block_size(job, self._timeline.state, self._settings)
        except NoPlanError:
            return []
        broken = {rank // size for key, rank in job.ranks.items() if key in self._faulted}
        return [pod for pod in job.npu_pods if job.ranks[pod.key] // size in broken]

    def _delete(self, pod: Pod, rule: str) -> None:
        timeline = self._timeline
        node = timeline.pods.node_of(pod)
        dead = node is not None and not timeline.nodes[node].ready
        if dead and not self._force and timeline.config.version >= (1, 11, 0):
            timeline.assume(_DEAD_NODE, [pod.key])
        if node and not pod.template.terminating:
            timeline.state.evictions.append(Eviction(pod=pod.key, node=node, reason="fault-rescheduling", rule=rule))
        grace = 0 if self._force or dead else None
        timeline.pods.delete(pod, f"fault-rescheduling: {rule}", grace=grace, kind="evicted" if node else "deleted")

    def _go_on(self) -> None:
        job = self._job()
        if self._leaving or self._striking or not self._widens or self._cycles >= _TO_JOB or job is None:
            return
        goal = _TO_BLOCK if self._cycles < _TO_BLOCK and job.in_super_pods else _TO_JOB
        self._widening = self._timeline.clock.after(goal - self._cycles, lambda: self._widen(goal))

    def _widen(self, cycles: int) -> None:
        self._cycles = cycles
        if (job := self._job()) and job.pods:
            self._strike(job)

    def _force_out(self) -> None:
        for pod in list(self._leaving.values()):
            self._timeline.pods.delete(pod, "`grace-over-time` is up", grace=0)

    def _expire(self) -> None:
        if (job := self._job()) and job.pods:
            nodes = ", ".join(dict.fromkeys(self._faulted.values()))
            self._timeline.note("fault-forgotten", detail=f"{job.pods[0].workload} no longer scores {nodes} lower")
        self._ended()
