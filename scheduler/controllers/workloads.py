"""Creates a `WorkloadController` for each owner of pods, and passes it the changes to those pods."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from msgspec.structs import replace

from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.applications import is_placeholder
from scheduler.model.cluster import PodGroup
from scheduler.model.pods import Pod, Template, group_key, workload_name
from scheduler.workloads.base import WITHDRAWN, WorkloadController
from scheduler.workloads.registry import controller_of
from scheduler.workloads.spark_application import SparkController

Identity = tuple[type[WorkloadController], str, str]


class WorkloadManager(Controller):
    order = 900

    def __init__(self, handle: Handle) -> None:
        self._handle, self._state = handle, handle.state
        self.all: dict[Identity, WorkloadController] = {}
        self.names: dict[str, list[WorkloadController]] = defaultdict(list)
        """By `namespace/name`, oldest first. A Deployment's name maps to its ReplicaSets."""
        self.dropped: dict[str, PodGroup] = {}
        """The PodGroups that have been deleted."""
        self.after_cycle: list[Callable[[], None]] = []
        """Callbacks of the workloads that watch their PodGroup's phase."""
        self._identities: dict[Template, Identity | None] = {}
        self._take(chain(self._state.pods.values(), self._state.uncreated_pods))

    def of(self, pod: Pod) -> WorkloadController | None:
        identity = self._identities.get(pod.template) or self._identity(pod)
        return self.all.get(identity) if identity else None

    def named(self, key: str) -> list[WorkloadController]:
        return [controller for controller in self.names.get(key, ()) if controller.outcome != "deleted"]

    def adopt(self, pods: Sequence[Pod], uncreated_pods: Sequence[Pod]) -> list[Pod]:
        """Start controllers for the pods of a submission, and return the pods to create at once."""
        taken = self._take(chain(pods, uncreated_pods))
        for controller in taken:
            controller.start()
        held = {key for controller in taken for key in controller.held_back()}
        return [pod for pod in pods if pod.key not in held]

    def delete(self, key: str) -> None:
        self._handle.record_event("workload-deleted", detail=key)
        namespace, _, name = key.partition("/")
        self._handle.submissions.manifests("Deployment").pop(("apps", namespace, name), None)
        for controller in self.named(key):
            controller.delete()

    def drop_group(self, key: str) -> None:
        if group := self._state.groups.pop(key, None):
            self.dropped[key] = group
            self._handle.wake()

    def restore_group(self, key: str) -> None:
        """Create a deleted PodGroup again. It is Pending until the scheduler admits it."""
        if group := self.dropped.pop(key, None):
            created = self._handle.creation_timestamp
            self._state.groups[key] = replace(group, phase="Pending", created=created, uncreated_pods=())
            self._handle.wake()

    def start(self) -> None:
        for controller in list(self.all.values()):
            controller.start()

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        if workload := self.of(pod):
            workload.members[pod.key] = pod
            if not group_key(workload.sample):
                workload.sample = pod
            if not workload.outcome:
                workload.created(pod)

    def pod_ready(self, pod: Pod) -> None:
        if workload := self._unended(pod):
            workload.ready(pod)

    def pod_finished(self, pod: Pod, cause: str) -> None:
        if (workload := self._unended(pod)) and self._handle.pods.current(pod):
            workload.finished(pod)

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        if workload := self._unended(pod):
            workload.deleted(pod)

    def pod_gone(self, pod: Pod) -> None:
        if workload := self.of(pod):
            if pod.key not in self._state.pods:
                workload.members.pop(pod.key, None)
                if self._unended(pod):
                    workload.gone(pod)
        elif group_key(pod).endswith(f"/podgroup-{pod.uid}"):
            # The PodGroup that Volcano made for a bare pod is owned by that pod.
            self.drop_group(group_key(pod))
        if (owned := self.all.get((SparkController, "Pod", pod.key))) and not owned.outcome:
            owned.end("failed", f"Its driver, {pod.name}, has gone.", WITHDRAWN)

    def cycled(self) -> None:
        for callback in list(self.after_cycle):
            callback()

    def _unended(self, pod: Pod) -> WorkloadController | None:
        return workload if (workload := self.of(pod)) and not workload.outcome else None

    def _take(self, pods: Iterable[Pod]) -> list[WorkloadController]:
        owned: dict[Identity, list[Pod]] = defaultdict(list)
        for pod in pods:
            if identity := self._identity(pod):
                owned[identity].append(pod)
        taken = []
        for identity, members in sorted(owned.items(), key=lambda item: item[1][0].created):
            if (known := self.all.get(identity)) and known.outcome != "deleted":
                known.replicas += len(members)
                continue
            taken.append(identity[0](self._handle, members))
            self.all[identity] = taken[-1]
            for name in {identity[2], workload_name(members[0])}:
                self.names[name].append(taken[-1])
        return taken

    def _identity(self, pod: Pod) -> Identity | None:
        template = pod.template
        if template not in self._identities:
            owner, found = template.owner, None
            if owner and owner.kind != "Node" and not is_placeholder(pod):
                found = controller_of(template), owner.kind, pod.workload
            self._identities[template] = found
        return self._identities[template]
