"""Which of a batch's controllers have yet to make their pods, and having them do so."""

from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.pods import Pod
from scheduler.model.selectors import Selector
from scheduler.snapshot import expansion
from scheduler.snapshot.builders.metadata import Metadata
from scheduler.snapshot.builders.objects import parse_object
from scheduler.snapshot.builders.policies import SelectingObject, SetObject
from scheduler.snapshot.draft import Draft, ObjectKey, group_key, object_key
from scheduler.snapshot.unread import no_pods_for, some_names
from scheduler.snapshot.validation import title, within
from scheduler.snapshot.workloads import makes_pods, plan_of
from scheduler.snapshot.workloads.plans import SUSPENDED, Context

_SELECTING = ("ReplicaSet", "StatefulSet", "ReplicationController")
TRAINING_JOBS = ("AscendJob", "PyTorchJob", "MPIJob", "TFJob")


def workload_name(pod: Pod) -> str:
    """`namespace/name` as its user knows it, which for a Deployment's pod is the Deployment's."""
    owner, mark = pod.template.owner, pod.template.labels.get("pod-template-hash")
    return pod.workload.removesuffix(f"-{mark}") if mark and owner and owner.kind == "ReplicaSet" else pod.workload


def replaces_only_failed(job: Manifest | None) -> bool:
    """Whether a Kubernetes Job leaves a Terminating pod unreplaced until it has ended."""
    spec = job.get("spec") if job else None
    return isinstance(spec, dict) and (
        spec.get("podReplacementPolicy") == "Failed" or spec.get("podFailurePolicy") is not None
    )


class Controllers:
    """A controller with a uid came from a cluster, so its pods are in the dump. One without is yet to be created."""

    def __init__(self, draft: Draft, *, adding: bool) -> None:
        self.draft, self.adding = draft, adding
        self.namespaces: set[str] = set()
        """Those in which pods were made."""
        self._batch: dict[tuple[str, ObjectKey], tuple[Manifest, Metadata]] = {}
        self._live: set[tuple[str, ObjectKey]] = set()
        self._owned: dict[tuple[str, str], list[Pod]] | None = None

    def keep(self, manifest: Manifest, meta: Metadata) -> None:
        """Take any object that `Cluster.manifests` holds."""
        key = manifest["kind"], object_key(manifest)
        if key[1] in self.draft.manifests(key[0]) and self.adding and makes_pods(manifest):
            raise InputError("the cluster already has this workload; give it another name")
        self._record(manifest)
        self._batch[key] = manifest, meta
        if meta.uid:
            self._live.add(key)

    def run(self, context: Context) -> list[Pod]:
        """Make the pods of the new controllers, and return those that exist at once."""
        made: list[Pod] = []
        waiting = None
        bare: list[str] = []
        for key, (manifest, meta) in self._batch.items():
            with within(title(manifest)):
                if not meta.uid:
                    made += self._create(manifest, meta, context, replaces=key in self._live)
                elif _is_suspended(manifest):
                    self.draft.held[meta.key] = SUSPENDED.held
                elif key[1][0] == "batch.volcano.sh" or key[0] in ("PyTorchJob", "AscendJob"):
                    waiting = self._empty_groups() if waiting is None else waiting
                    self._await_admission(manifest, meta, context, waiting)
                elif key[0] in ("Deployment", "StatefulSet") and _has_replicas(manifest):
                    bare += [] if self._pods_of(key[0], meta) else [title(manifest)]
        if bare:
            self.draft.assume(
                f"The snapshot has no pod of {some_names(bare)}, and none is made for an object with a uid"
            )
        return made

    def _record(self, manifest: Manifest) -> None:
        kind, key = manifest["kind"], object_key(manifest)
        self.draft.manifests(kind)[key] = manifest
        if kind in _SELECTING:
            written = parse_object(manifest)
            if isinstance(written, SelectingObject):
                self.draft.controllers[kind, key[1], key[2]] = Selector.of(written.spec.selector)
            elif isinstance(written, SetObject) and written.spec.selector:
                self.draft.controllers[kind, key[1], key[2]] = written.spec.selector.build()

    def _create(self, manifest: Manifest, meta: Metadata, context: Context, replaces: bool) -> list[Pod]:
        draft, plan = self.draft, plan_of(manifest, context)
        if plan is None:
            if makes_pods(manifest) and (self.adding or not self._pods_of(manifest["kind"], meta)):
                draft.assume(no_pods_for(title(manifest)), decisive=True)
            return []
        if not self.adding and (existing := self._pods_of(manifest["kind"], meta)):
            if not replaces:
                draft.assume(f"{title(manifest)} already has pods in the snapshot, so no more are made")
                return []
            draft.assume(f"The manifest of {title(manifest)} replaces the live one, and its pods start afresh")
            for pod in existing:
                draft.pods.pop(pod.key, None)
                draft.groups.pop(group_key(pod), None)
        if plan.held:
            draft.held[meta.key] = plan.held
        for child in plan.children:
            self._record(child)
        self.namespaces.add(meta.space)
        return expansion.expand(draft, plan, meta.space, context)

    def _pods_of(self, kind: str, meta: Metadata) -> list[Pod]:
        if self._owned is None:
            self._owned = defaultdict(list)
            for pod in self.draft.pods.values():
                if owner := pod.template.owner:
                    self._owned[owner.kind, pod.workload].append(pod)
                    if (name := workload_name(pod)) != pod.workload:
                        self._owned["Deployment", name].append(pod)
        return self._owned.get((kind, meta.key), [])

    def _empty_groups(self) -> set[str]:
        pending = {key for key, group in self.draft.groups.items() if group.phase == "Pending"}
        return pending - self.draft.by_group().keys()

    def _await_admission(self, manifest: Manifest, meta: Metadata, context: Context, waiting: set[str]) -> None:
        """Give a live job whose group waits with no pods the pods that its controller will make."""
        key = next((each for each in (meta.group_key, meta.key) if each in waiting), None)
        if key is None:
            return
        group = self.draft.groups[key]
        try:
            plan = plan_of(manifest, Context(scheduler="volcano", families=context.families, classes=context.classes))
            pods = expansion.make_pods(self.draft, replace(plan, gang=group), meta.space, context) if plan else []
        except InputError as error:
            # One job that we cannot read must not keep a whole cluster from loading.
            self.draft.assume(f"No pods are made for {title(manifest)}: {error}", decisive=True)
        else:
            self.draft.groups[key] = structs.replace(group, unborn=tuple(pods))


def _has_replicas(manifest: Manifest) -> bool:
    spec = manifest.get("spec")
    return isinstance(spec, dict) and bool(spec.get("replicas"))


def _is_suspended(manifest: Manifest) -> bool:
    spec = manifest.get("spec")
    parts = (spec, spec.get("runPolicy")) if isinstance(spec, dict) else ()
    return any(isinstance(each, dict) and each.get("suspend") is True for each in parts)
