"""Noticing that a job has a fault, and keeping the plugin's memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from scheduler.model.pods import Pod
from scheduler.model.result import Cure, Finding
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.events import Fault
from scheduler.timeline.ascend.record import FaultRecord
from scheduler.timeline.controller import Controller
from scheduler.volcano.policies.ascend.jobs import NpuJob, npu_of
from scheduler.volcano.policies.ascend.memory import recall
from scheduler.volcano.policies.ascend.settings import Settings, whole

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_NODE, _CARD, _SUB_HEALTH, _SOFTWARE = "NodeUnhealthy", "CardUnhealthy", "SubHealthFault", "pod-failed"
_STANDING = "MindCluster's fault rescheduling is read from the source of v26.1.0, and held against no recording"


class FaultRescheduling(Controller):
    def __init__(self, timeline: "Timeline", settings: Settings) -> None:
        self._timeline, self._state, self._settings = timeline, timeline.state, settings
        self._members: dict[str, dict[str, None]] = defaultdict(dict)
        self._records: dict[str, FaultRecord] = {}
        self._faults: dict[str, dict[str, tuple[Pod, str, str]]] = defaultdict(dict)
        """By group and pod, each fault that is yet to be acted on, with its node."""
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
        self._suspect(self._timeline.pods.on(node), node, _NODE)

    def node_recovered(self, node: str) -> None:
        self._sub_healthy.discard(node)
        for group, faults in self._faults.items():
            self._faults[group] = {key: each for key, each in faults.items() if each[1] != node}

    def device_failed(self, node: str, fault: Fault, pods: Sequence[Pod]) -> None:
        if fault.level != "unhealthy":
            self._sub_healthy.add(node)
            self._timeline.wake()
        self._suspect(pods, node, _CARD if fault.level == "unhealthy" else _SUB_HEALTH)

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        group, memory = group_key(pod), recall(self._state)
        self._members[group][pod.key] = None
        for nodes in (memory.previous.get(group), memory.faulted.get(group)):
            if replaces and nodes and replaces.key in nodes:
                nodes[pod.key] = nodes.pop(replaces.key)

    def pod_placed(self, pod: Pod, node: str) -> None:
        if npu_of(pod.template):
            recall(self._state).previous[group_key(pod)][pod.key] = node

    def pod_finished(self, pod: Pod, cause: str) -> None:
        if pod.phase == "Failed":
            self._suspect([pod], pod.node, _SOFTWARE)

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        if node := pod.node or self._timeline.pods.node_of(pod):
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
        recall(self._state).sub_healthy = self._sub_healthy

    def findings(self) -> Iterator[Finding]:
        for job, mode in self._switched_off.items():
            cause = f"its `fault-scheduling` label is `{mode:.60}`" if mode else "it has no `fault-scheduling` label"
            cause += ", as its roles disagree" * ("|" in mode)
            yield Finding(
                code="rescheduling-off",
                severity="warning",
                message=f"{job} had a fault, and MindCluster did not reschedule it: {cause}.",
                objects=[job],
                cure=Cure(summary="Label the job `fault-scheduling: grace` or `force`, and no role otherwise."),
            )

    def _job(self, group: str) -> NpuJob | None:
        pods, found = self._state.pods, self._state.groups.get(group)
        return NpuJob(found, (pods[key] for key in self._members[group] if key in pods)) if found else None

    def _suspect(self, pods: Sequence[Pod], node: str, fault: str) -> None:
        groups = [group_key(pod) for pod in pods]
        for group, pod in zip(groups, pods, strict=True):
            self._faults[group].setdefault(pod.key, (pod, node, fault))
        # Nodes that fail together are seen in one cycle, so a node's fault waits for the others of its moment.
        for group in dict.fromkeys(groups):
            if fault == _NODE:
                self._timeline.clock.after(0, partial(self._act, group))
            else:
                self._act(group)

    def _act(self, group: str) -> None:
        """A job is looked at only while it runs, and a node's fault only while the job has no record."""
        job, pods = self._job(group), self._timeline.pods
        faults = {key: each for key, each in self._faults.pop(group, {}).items() if pods.current(each[0])}
        if job is None or not faults:
            return
        record = self._records.get(group)
        if {each[2] for each in faults.values()} == {_NODE} and (
            record or job.group.phase not in ("Running", "Unknown")
        ):
            self._faults[group] = faults
            return
        mode = job.label("fault-scheduling")
        heeded = {key: (node, fault) for key, (_, node, fault) in faults.items() if self._heeds(job, fault)}
        if not heeded or not self._is_on(job, mode):
            return
        kinds = {fault for _, fault in heeded.values()}
        self._retries[group] += kinds == {_SOFTWARE}
        force = job.label("subHealthyStrategy") != "graceExit" if kinds == {_SUB_HEALTH} else mode == "force"
        if record is None:
            record = self._records[group] = FaultRecord(
                self._timeline, self._settings, partial(self._job, group), force=force, ended=partial(self._end, group)
            )
        self._assume(job)
        record.add(job, heeded)

    def _heeds(self, job: NpuJob, fault: str) -> bool:
        if fault == _SOFTWARE:
            return self._retries[job.group.key] < (whole(job.label("fault-retry-times")) or 0)
        return fault != _SUB_HEALTH or job.shuns_sub_health

    def _is_on(self, job: NpuJob, mode: str) -> bool:
        if job.asks_for_rescheduling:
            return True
        if mode.startswith("external-"):
            feature = f"Under `fault-scheduling: {mode:.60}` another controller deletes the pods. None does here"
            self._timeline.assume(feature, [pod.key for pod in job.pods], decisive=True)
        elif mode != "off" and (job.npu_pods or job.label("pod-rescheduling")):
            self._switched_off[job.pods[0].workload] = mode
        return False

    def _assume(self, job: NpuJob) -> None:
        keys = [pod.key for pod in job.pods]
        self._timeline.assume(_STANDING, keys)
        if job.label("process-recover-enable") == "on":
            feature = "Process-level recovery: only the faulted pods are rescheduled here"
            self._timeline.assume(feature, keys, decisive=True)
        if job.label("subHealthyStrategy") == "hotSwitch":
            self._timeline.assume(
                "`hotSwitch` starts a spare pod first. Here it acts as `forceExit`", keys, decisive=True
            )

    def _end(self, group: str) -> None:
        self._records.pop(group).cancel()
        recall(self._state).faulted.pop(group, None)
        self._timeline.wake()
