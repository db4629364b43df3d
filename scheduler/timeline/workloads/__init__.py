"""The controllers that own pods. One way of replacing them a file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from scheduler.model.cluster import PodGroup
from scheduler.model.pods import Pod, Template
from scheduler.snapshot.controllers import TRAINING_JOBS, workload_name
from scheduler.snapshot.draft import group_key
from scheduler.timeline.controller import Controller
from scheduler.timeline.workloads.base import WITHDRAWN, Workload
from scheduler.timeline.workloads.batch_job import BatchJob
from scheduler.timeline.workloads.ray import Ray
from scheduler.timeline.workloads.replicated import Daemons, Executors, Replicated
from scheduler.timeline.workloads.stateful_set import StatefulSet
from scheduler.timeline.workloads.training import Training, Unknown
from scheduler.timeline.workloads.volcano_job import VolcanoJob
from scheduler.yunikorn.metadata import is_placeholder

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_BY_KIND: dict[str, type[Workload]] = {
    **dict.fromkeys(("ReplicaSet", "ReplicationController", "Deployment", "Clone"), Replicated),
    **dict.fromkeys(("RayCluster", "RayJob"), Ray),
    **dict.fromkeys(TRAINING_JOBS, Training),
    **dict.fromkeys(("SparkApplication", "Pod"), Executors),
    "StatefulSet": StatefulSet,
    "DaemonSet": Daemons,
    "Job": BatchJob,
}

Identity = tuple[type[Workload], str, str]


class Workloads(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._state = timeline, timeline.state
        self.all: dict[Identity, Workload] = {}
        self.names: dict[str, list[Workload]] = defaultdict(list)
        """By `namespace/name`, oldest first. A Deployment's name stands for its ReplicaSets."""
        self.dropped: dict[str, PodGroup] = {}
        """The PodGroups that have been deleted."""
        self.watching: dict[Workload, None] = {}
        """Those that look at their PodGroup after each cycle."""
        self._identities: dict[Template, Identity | None] = {}
        self._claimed: set[str] = set()
        self._take(self._state.pods.values(), [pod for each in self._state.groups.values() for pod in each.unborn])

    def of(self, pod: Pod) -> Workload | None:
        identity = self._identity(pod)
        return self.all.get(identity) if identity else None

    def named(self, key: str) -> list[Workload]:
        return [each for each in self.names.get(key, ()) if each.outcome != "deleted"]

    def claim(self, key: str) -> None:
        """From now on, the workload (`Pod.workload`) has its pods replaced or failed by whoever claims it."""
        self._claimed.add(key)

    def release(self, key: str) -> None:
        self._claimed.discard(key)

    def is_claimed(self, pod: Pod) -> bool:
        return bool(self._claimed) and pod.workload in self._claimed

    def adopt(self, pods: Sequence[Pod], unborn: Sequence[Pod]) -> list[Pod]:
        """Take on the pods of a submission, and return those to create at once."""
        taken = self._take(pods, unborn)
        for each in taken:
            each.start()
        held = {key for each in taken for key in each.held_back()}
        return [pod for pod in pods if pod.key not in held]

    def delete(self, key: str) -> None:
        self._timeline.note("workload-deleted", detail=key)
        self._timeline.submissions.forget("Deployment", "apps", *key.split("/", 1))
        for each in self.named(key):
            each.delete()

    def drop_group(self, key: str) -> None:
        if group := self._state.groups.pop(key, None):
            self.dropped[key] = group
            self._timeline.wake()

    def start(self) -> None:
        for each in list(self.all.values()):
            each.start()

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        if workload := self.of(pod):
            workload.members[pod.key] = pod
            if not group_key(workload.model):
                workload.model = pod
        if workload := self._acting(pod):
            workload.created(pod)

    def pod_ready(self, pod: Pod) -> None:
        if workload := self._acting(pod):
            workload.ready(pod)

    def pod_finished(self, pod: Pod, cause: str) -> None:
        if (workload := self._acting(pod)) and self._timeline.pods.current(pod):
            workload.finished(pod)

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        if workload := self._acting(pod):
            workload.deleted(pod)

    def pod_gone(self, pod: Pod) -> None:
        if workload := self.of(pod):
            if pod.key not in self._state.pods:
                workload.members.pop(pod.key, None)
                if self._acting(pod):
                    workload.gone(pod)
        elif group_key(pod).endswith(f"/podgroup-{pod.uid}"):
            # Volcano's group for a bare pod belongs to that pod.
            self.drop_group(group_key(pod))
        if (owned := self.all.get((Executors, "Pod", pod.key))) and not owned.outcome:
            owned.end("failed", f"Its driver, {pod.name}, has gone.", WITHDRAWN)

    def cycled(self) -> None:
        for each in list(self.watching):
            each.cycled()

    def _acting(self, pod: Pod) -> Workload | None:
        workload = self.of(pod)
        return None if workload is None or workload.outcome or self.is_claimed(pod) else workload

    def _take(self, pods: Iterable[Pod], unborn: Iterable[Pod]) -> list[Workload]:
        owned: dict[Identity, list[Pod]] = defaultdict(list)
        for each in (pods, unborn):
            for pod in each:
                if identity := self._identity(pod):
                    owned[identity].append(pod)
        taken = []
        for identity, members in sorted(owned.items(), key=lambda item: item[1][0].created):
            if (known := self.all.get(identity)) and known.outcome != "deleted":
                known.replicas += len(members)
                continue
            taken.append(identity[0](self._timeline, members))
            self.all[identity] = taken[-1]
            for name in {identity[2], workload_name(members[0])}:
                self.names[name].append(taken[-1])
        return taken

    def _identity(self, pod: Pod) -> Identity | None:
        template = pod.template
        if template not in self._identities:
            owner, found = template.owner, None
            if owner and owner.kind != "Node" and not is_placeholder(pod):
                found = (
                    VolcanoJob if owner.is_volcano_job else _BY_KIND.get(owner.kind, Unknown),
                    owner.kind,
                    pod.workload,
                )
            self._identities[template] = found
        return self._identities[template]
