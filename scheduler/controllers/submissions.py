"""Manifests that are submitted during a run."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from scheduler.controllers.disruption import DisruptionController
from scheduler.controllers.workloads import WorkloadManager
from scheduler.errors import InputError
from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.cluster import Cluster, Manifest, ObjectKey, Unmodelled, object_key
from scheduler.model.pods import Pod, group_key
from scheduler.registry import SCHEDULERS
from scheduler.scenario.patches import patched
from scheduler.scenario.schema import Scenario
from scheduler.snapshot.admission import create_pod_groups
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.live_sets import lacks_gang_provider
from scheduler.snapshot.submission import context_for, submit_to
from scheduler.workloads.plans import NO_TIME
from scheduler.workloads.stateful_set import SUBMITTED_TOGETHER

_SELECTING = ("Deployment", "ReplicaSet", "StatefulSet", "ReplicationController")
_POLICIES = (
    "Queue",
    "PriorityClass",
    "Namespace",
    "Service",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "StorageClass",
    "CSIDriver",
    "CSIStorageCapacity",
    "DeviceClass",
    "DeviceTaintRule",
    "ResourceClaim",
    "ResourceClaimTemplate",
)


class Submissions(Controller):
    order = 80

    def __init__(self, handle: Handle, scenario: Scenario) -> None:
        self._handle, self._state, self._patch = handle, handle.state, scenario.patch
        self._context = context_for(handle.options.demand.default_name, handle.config.id.name)
        self._durations: dict[str, float] = {}
        self._timed: set[tuple[str, str]] = set()

    @cached_property
    def _draft(self) -> ClusterDraft:
        """What admission needs of the cluster. Without nodes and pods, a submission costs only its own size."""
        return ClusterDraft(replace(self._state.cluster, nodes=(), pods=(), groups=(), budgets=(), assumptions=()))

    def start(self) -> None:
        cluster = self._state.cluster
        kept = tuple(entry for entry in cluster.assumptions if not entry.feature.startswith(NO_TIME))
        self._state.cluster = replace(cluster, assumptions=kept)

    def manifests(self, kind: str) -> dict[ObjectKey, Manifest]:
        """The objects of this kind in the snapshot or submitted since. Removing one frees its name."""
        return self._draft.manifests(kind)

    def submit(
        self, manifests: Sequence[Manifest], duration: float | None = None, *, only: Callable[[Pod], bool] | None = None
    ) -> None:
        """Create the objects. With a `duration`, each of their pods succeeds once it has run for that many seconds.

        For a workload that grows, `only` picks the pods that are new.
        """
        handle, state, draft = self._handle, self._state, self._draft
        draft.now = handle.creation_timestamp - 1
        context = self._context
        kinds = {manifest["kind"] for manifest in manifests}
        if "DaemonSet" in kinds:
            context = dataclasses.replace(context, nodes=[handle.nodes[name] for name in state.nodes.names])
        if "LeaderWorkerSet" in kinds:
            context = dataclasses.replace(context, lacks_gang_provider=lacks_gang_provider(state.cluster.pods))
        sizes = len(draft.claims), len(draft.controllers)
        submit_to(draft, manifests, context)
        # Filters read claims, and spreading reads the selector of a pod's owner. A name may be used a second time.
        owners = {pod.template.owner.kind for pod in draft.pods.values() if pod.template.owner}
        if sizes != (len(draft.claims), len(draft.controllers)) or not (kinds | owners).isdisjoint(_SELECTING):
            state.invalidate()
        if only:
            draft.pods = {key: pod for key, pod in draft.pods.items() if only(pod)}
            draft.groups = {key: draft.groups[key] for key in draft.pods_by_group() if key in draft.groups}
        added = Cluster(pods=tuple(draft.pods.values()), groups=tuple(draft.groups.values()))
        added = patched(added, self._patch)
        draft.pods, draft.groups = {}, {}
        self._publish(manifests, kinds)
        if state.admission:
            added = state.admission.receive(draft.policies, added)
        uncreated = [pod for group in added.groups for pod in group.uncreated_pods]
        if taken := next((pod.key for pod in (*added.pods, *uncreated) if pod.key in state.pods), None):
            raise InputError(f"the cluster still has a pod {taken} at this time; give this workload another name")
        for group in added.groups:
            state.groups.setdefault(group.key, replace(group, created=handle.creation_timestamp))
        pods = [replace(pod, created=handle.creation_timestamp, phase="Pending", ready=False) for pod in added.pods]
        state.expect([*pods, *uncreated])
        for controller in handle.controllers:
            controller.submitted(manifests, [*pods, *uncreated], duration)
        for workload in {pod.workload for pod in (*pods, *uncreated)}:
            if duration is None:
                self._durations.pop(workload, None)
            else:
                self._durations[workload] = duration
        for pod in handle.controller(WorkloadManager).adopt(pods, uncreated):
            handle.pods.create(pod)
        handle.wake()

    def scale_from_zero(self, key: str, replicas: int) -> bool:
        """Scale a workload that has a manifest but no pods. Return False if there is no such manifest."""
        namespace, _, name = key.partition("/")
        address = "apps", namespace, name
        for kind in ("Deployment", "StatefulSet", "ReplicaSet"):
            if (found := self.manifests(kind).get(address)) and "template" in found.get("spec", {}):
                del self.manifests(kind)[address]
                self.submit([found | {"spec": found["spec"] | {"replicas": replicas}}])
                return True
        return False

    def with_group(self, pod: Pod) -> Pod:
        """Give a new pod the PodGroup that Volcano's controller would, if it is Volcano's and names none."""
        if group_key(pod) or pod.node or not SCHEDULERS[self._context.family(pod.template.scheduler)].uses_pod_groups:
            return pod
        draft = self._draft
        create_pod_groups(draft, [pod], self._context)
        for key, group in draft.groups.items():
            self._state.groups.setdefault(key, group)
        draft.groups = {}
        return draft.pods.pop(pod.key)

    def pod_ready(self, pod: Pod) -> None:
        duration = self._durations.get(pod.workload)
        if duration is not None and (pod.key, pod.uid) not in self._timed:
            self._timed.add((pod.key, pod.uid))
            self._handle.pods.after_on_kubelet(duration, pod, pod.node, self._finish)

    def unmodelled(self) -> Iterator[Unmodelled]:
        # In a timed run, a StatefulSet does create its pods in order, and a CronJob does start Jobs.
        entries = self._draft.freeze().assumptions
        return (entry for entry in entries if not entry.feature.startswith((SUBMITTED_TOGETHER, NO_TIME)))

    @property
    def held(self) -> dict[str, str]:
        """Why each suspended job makes no pods."""
        return self._draft.held

    def _finish(self, pod: Pod) -> None:
        self._handle.reset_step_limit()
        self._handle.pods.finish(pod)

    def _publish(self, manifests: Sequence[Manifest], kinds: set[str]) -> None:
        """Copy the submitted objects other than pods and groups to the state."""
        state, draft = self._state, self._draft
        state.cluster = replace(state.cluster, controllers=draft.controllers, claims=draft.claims)
        if not kinds.isdisjoint(_POLICIES):
            state.cluster = replace(
                state.cluster,
                queues=tuple(draft.queues.values()),
                priority_classes=draft.priority_classes,
                namespaces=draft.namespaces,
                services=draft.services,
                volumes=draft.volumes,
                storage=draft.storage,
                dra=replace(draft.dra, slices=state.cluster.dra.slices),
            )
            state.invalidate()
        if "ResourceSlice" in kinds:
            draft.assume("ResourceSlices that are submitted during a run", decisive=True)
        if draft.budgets:
            self._handle.controller(DisruptionController).add(draft.budgets.values())
            draft.budgets = {}
        for manifest in manifests:
            self._handle.record_event("submitted", detail=f"{manifest['kind']} {'/'.join(object_key(manifest)[1:])}")
