"""Workloads that arrive during a run."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest, Unmodelled
from scheduler.model.pods import Pod
from scheduler.snapshot.admission import group_loose_pods
from scheduler.snapshot.draft import Draft, group_key, object_key
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.patches import patched
from scheduler.snapshot.submitting import context_for, submit_to
from scheduler.timeline.controller import Controller

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_POLICIES = ("Queue", "PriorityClass", "Namespace", "Service", "PersistentVolumeClaim", "PersistentVolume")


class Submissions(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._state = timeline, timeline.state
        self._context = context_for(timeline.options.demand.default_name, timeline.config.id.name)
        self._durations: dict[str, float] = {}
        self._timed: set[tuple[str, str]] = set()

    @cached_property
    def _draft(self) -> Draft:
        """All that admission needs. It has no nodes and keeps no pods, so a submission costs only its own size."""
        return Draft(replace(self._state.cluster, nodes=(), pods=(), groups=(), budgets=(), assumptions=()))

    def manifest(self, kind: str, group: str, namespace: str, name: str) -> Manifest | None:
        """An object of the snapshot, or one submitted since. `group` is its API group."""
        return self._draft.manifests(kind).get((group, namespace, name))

    def forget(self, kind: str, group: str, namespace: str, name: str) -> None:
        self._draft.manifests(kind).pop((group, namespace, name), None)

    def submit(self, manifests: Sequence[Manifest], duration: float | None = None) -> None:
        """With a `duration`, each of their pods succeeds once it has run for so long."""
        timeline, state, draft = self._timeline, self._state, self._draft
        draft.now = timeline.stamp - 1
        submit_to(draft, manifests, self._context)
        made = Cluster(pods=tuple(draft.pods.values()), groups=tuple(draft.groups.values()))
        made = patched(made, timeline.scenario.patch)
        draft.pods, draft.groups = {}, {}
        self._share(manifests)
        unborn = [pod for group in made.groups for pod in group.unborn]
        if taken := next((pod.key for pod in (*made.pods, *unborn) if pod.key in state.pods), None):
            raise InputError(f"the cluster still has a pod {taken} at this time; give this workload another name")
        for group in made.groups:
            state.groups.setdefault(group.key, replace(group, created=timeline.stamp))
        pods = [replace(pod, created=timeline.stamp, phase="Pending", ready=False) for pod in made.pods]
        state.expect([*pods, *unborn])
        timeline.recorder.arrived([*pods, *unborn])
        for pod in (*pods, *unborn):
            self._durations.pop(pod.workload, None)
            if duration is not None:
                self._durations[pod.workload] = duration
        for pod in timeline.workloads.adopt(pods, unborn):
            timeline.pods.create(pod)
        timeline.wake()

    def scale_from_zero(self, key: str, replicas: int) -> bool:
        """A workload with no pods is known only by its manifest. Return whether there is one."""
        namespace, _, name = key.partition("/")
        for kind in ("Deployment", "StatefulSet", "ReplicaSet"):
            if (found := self.manifest(kind, "apps", namespace, name)) and "template" in found.get("spec", {}):
                self.forget(kind, "apps", namespace, name)
                self.submit([found | {"spec": found["spec"] | {"replicas": replicas}}])
                return True
        return False

    def grouped(self, pod: Pod) -> Pod:
        """A new pod of Volcano's that names no PodGroup gets the one that Volcano's controller would give it."""
        if group_key(pod) or pod.node or self._context.family(pod.template.scheduler) != VOLCANO:
            return pod
        draft = self._draft
        group_loose_pods(draft, [pod], self._context)
        for key, group in draft.groups.items():
            self._state.groups.setdefault(key, group)
        draft.groups = {}
        return draft.pods.pop(pod.key)

    def pod_ready(self, pod: Pod) -> None:
        if self._durations and pod.workload in self._durations and (pod.key, pod.uid) not in self._timed:
            self._timed.add((pod.key, pod.uid))
            self._timeline.pods.by_kubelet(self._durations[pod.workload], pod, pod.node, self._finish)

    def unmodelled(self) -> Iterator[Unmodelled]:
        # Here a StatefulSet's pods do take their turns.
        return (each for each in self._draft.freeze().assumptions if not each.feature.startswith("A StatefulSet's"))

    @property
    def held(self) -> dict[str, str]:
        """Why each suspended job makes no pods."""
        return self._draft.held

    def _finish(self, pod: Pod) -> None:
        self._timeline.progressed()
        self._timeline.pods.finish(pod)

    def _share(self, manifests: Sequence[Manifest]) -> None:
        """Let the scheduler see what came beside the pods."""
        state, draft = self._state, self._draft
        state.cluster = replace(state.cluster, controllers=draft.controllers)
        if any(each["kind"] in _POLICIES for each in manifests):
            state.cluster = replace(
                state.cluster,
                queues=tuple(draft.queues.values()),
                priority_classes=draft.priority_classes,
                namespaces=draft.namespaces,
                services=draft.services,
                claims=draft.claims,
                volumes=draft.volumes,
            )
            state.invalidate()
        if draft.budgets:
            self._timeline.budgets.add(draft.budgets.values())
            draft.budgets = {}
        for each in manifests:
            self._timeline.note("submitted", detail=f"{each['kind']} {'/'.join(object_key(each)[1:])}")
