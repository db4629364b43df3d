"""Kubernetes objects to the model."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest, PriorityClass
from scheduler.model.pods import Pod, Template
from scheduler.model.selectors import LabelIndex, Selector
from scheduler.snapshot import admission, controllers
from scheduler.snapshot.builders.nodes import NodeMetricsObject, NodeObject
from scheduler.snapshot.builders.objects import parse_object
from scheduler.snapshot.builders.pods import PodBuilder, PodObject
from scheduler.snapshot.builders.storage import StorageClassObject
from scheduler.snapshot.builders.templates import changed
from scheduler.snapshot.draft import Draft, object_key
from scheduler.snapshot.expansion import NEW_VOLUMES, RUNTIME_CLASS
from scheduler.snapshot.installed import SCHEDULER_PODS, families
from scheduler.snapshot.kinds import LISTED, NOTE_VERSION, SERVER_VERSION, resource_of
from scheduler.snapshot.programs import scheduler_of
from scheduler.snapshot.set_aside import SET_ASIDE
from scheduler.snapshot.unread import UnreadNote, unread_entries
from scheduler.snapshot.validation import located, title, typed, within
from scheduler.snapshot.workloads.plans import Context

NAME_LABEL = "kubernetes.io/metadata.name"

_NOT_KEPT = frozenset({"Node", "PodGroup", "PersistentVolume", "PersistentVolumeClaim", "NodeMetrics", "PodMetrics"})


def load(manifests: Iterable[Manifest]) -> Cluster:
    """The cluster that these objects describe. Of an object given twice, the later counts."""
    draft = Draft(Cluster())
    Loader(draft, Context(), adding=False).load(manifests)
    return draft.freeze()


class Loader:
    """Puts one batch of objects into a draft. Pods are built as they come, since they are most of a snapshot."""

    def __init__(self, draft: Draft, context: Context, *, adding: bool) -> None:
        """`adding` submits objects to a whole cluster: they tell nothing of it, and may replace none of its pods."""
        self.draft, self.context, self.adding = draft, context, adding
        self._builder = PodBuilder()
        self._objects: dict[str, dict[str, Any]] = defaultdict(dict)
        self._controllers = controllers.Controllers(draft, adding=adding)
        self._pods: dict[str, tuple[bool, bool]] = {}
        """By key: whether each is new, and whether it lacks a priority."""
        self._unread: dict[str, UnreadNote] = {}
        self._latest = draft.now
        self._untimed = False

    def load(self, manifests: Iterable[Manifest]) -> None:
        for manifest in manifests:
            try:
                self._take(manifest)
            except InputError as error:
                raise located(error, title(manifest)) from None
        draft = self.draft
        # Whatever has no creation time is created just after all that has one.
        draft.now = self._latest + (self._untimed and (self.adding or self._latest > 0))
        self._build_policies()
        self._build_storage()
        self._admit_pods()
        self._build_nodes()
        context = replace(
            self.context, classes=draft.priority_classes, families={**families(draft), **self.context.families}
        )
        made = self._controllers.run(context)
        given = (draft.pods[key] for key in self._pods if key in draft.pods)
        loose = [pod for pod in given if not pod.finished and (not pod.node or self._pods[pod.key][0])]
        admission.group_loose_pods(draft, [*loose, *made], context)
        pods = LabelIndex((pod.template.namespace, pod.template.labels, pod) for pod in draft.pods.values())
        for each in self._objects["PodDisruptionBudget"].values():
            draft.budgets[each.metadata.space, each.metadata.name] = each.build(pods)
        self._name_namespaces()
        for entry in unread_entries(draft, list(self._unread.values()), adding=self.adding):
            draft.assume(entry.feature, decisive=entry.decisive)

    def _take(self, manifest: Manifest) -> None:
        draft = self.draft
        if manifest.get("apiVersion") == NOTE_VERSION:
            name = parse_object(manifest).metadata.name
            if manifest["kind"] == LISTED:
                draft.kinds.add(name)
            elif manifest["kind"] in (SET_ASIDE, SERVER_VERSION):
                draft.manifests(manifest["kind"])[object_key(manifest)] = manifest
            else:
                self._unread[name] = typed(manifest, UnreadNote)
            return
        if not (resource := resource_of(manifest)):
            return
        written, kind = parse_object(manifest), resource.kind
        meta = written.metadata
        if not self.adding:
            draft.kinds.add(kind)
        if meta.creation_timestamp:
            self._latest = max(self._latest, meta.creation_timestamp.timestamp())
        elif not meta.uid and not kind.endswith("Metrics"):
            self._untimed = True
        if isinstance(written, PodObject):
            self._take_pod(written, manifest)
            return
        self._objects[kind][meta.key if resource.namespaced else meta.name] = written
        if isinstance(written, NodeObject):
            times = [each.last_heartbeat_time for each in written.status.conditions]
            times += [taint.time_added for taint in written.spec.taints]
            self._latest = max([self._latest, *(each.timestamp() for each in times if each)])
        elif isinstance(written, NodeMetricsObject) and written.timestamp:
            self._latest = max(self._latest, written.timestamp.timestamp())
        elif kind not in _NOT_KEPT:
            self._controllers.keep({"apiVersion": resource.api_version} | manifest, written.metadata)

    def _take_pod(self, written: PodObject, manifest: Manifest) -> None:
        spec, new = written.spec, not written.metadata.uid
        spec.scheduler_name = spec.scheduler_name or self.context.scheduler
        pod = self._builder.build(written)
        if self.adding and pod.key in self.draft.pods:
            raise InputError("the cluster already has this pod; give it another name")
        self.draft.pods[pod.key] = pod
        self._pods[pod.key] = new, spec.priority is None
        self._latest = max(self._latest, pod.last_changed)
        if new and spec.runtime_class_name:
            self.draft.assume(RUNTIME_CLASS, [pod.key], decisive=True)
        if new and (made := [f"{pod.name}-{each.name}" for each in spec.volumes if each.ephemeral]):
            self._objects["ephemeral"][pod.key] = made
        if not pod.finished and any(map(scheduler_of, manifest["spec"].get("containers") or ())):
            self.draft.manifests(SCHEDULER_PODS)[object_key(manifest)] = manifest

    def _build_policies(self) -> None:
        draft, objects = self.draft, self._objects
        draft.priority_classes |= {name: each.build() for name, each in objects["PriorityClass"].items()}
        draft.groups |= {key: each.build(draft.now) for key, each in objects["PodGroup"].items()}
        draft.queues |= {name: each.build(draft.now) for name, each in objects["Queue"].items()}
        draft.namespaces |= {
            name: each.metadata.labels | {NAME_LABEL: name} for name, each in objects["Namespace"].items()
        }
        services = [each for each in objects["Service"].values() if each.spec.selector]
        uses = Counter(label for each in services for label in each.spec.selector.items())
        selectors = defaultdict(list)
        for each in services:
            rarest = min(each.spec.selector.items(), key=uses.__getitem__)
            selectors[each.metadata.space, *rarest].append(Selector.of(each.spec.selector))
        draft.services |= {key: (*draft.services.get(key, ()), *added) for key, added in selectors.items()}
        if divided := [key for key, group in objects["PodGroup"].items() if group.spec.sub_group_policy]:
            members = draft.by_group()
            for key in divided:
                keys = [pod.key for pod in members.get(key, ()) if not pod.finished]
                draft.assume(f"The subGroupPolicy of PodGroup {key}", keys, decisive=bool(keys))

    def _build_storage(self) -> None:
        draft = self.draft
        draft.volumes |= {name: each.build() for name, each in self._objects["PersistentVolume"].items()}
        if claims := self._objects["PersistentVolumeClaim"]:
            classes = {key[2]: typed(each, StorageClassObject) for key, each in draft.manifests("StorageClass").items()}
            known = classes if "StorageClass" in draft.kinds else None
            for key, each in claims.items():
                claim = each.build(known)
                # A provisioner will bind a new claim, so it must not look like one that is stuck.
                stuck = not each.metadata.uid and not claim.volume and claim.waits_for_pod is False
                draft.claims[key] = structs.replace(claim, waits_for_pod=True) if stuck else claim

    def _admit_pods(self) -> None:
        draft = self.draft
        if not any(each.metadata.uid for each in self._objects["PriorityClass"].values()):
            # Live pods carry the value of the class that they name.
            for template in {draft.pods[key].template: None for key, (_, lacks) in self._pods.items() if not lacks}:
                if template.priority_class:
                    seen = PriorityClass(value=template.priority, preempts=template.preempts)
                    draft.priority_classes.setdefault(template.priority_class, seen)
        admitted: dict[Template, Template | None] = {}
        for key, (_, lacks_priority) in self._pods.items():
            pod = draft.pods[key]
            template = pod.template
            if lacks_priority:
                if template not in admitted:
                    with within(f"Pod {key}"):
                        admitted[template] = admission.with_priority(template, draft)
                if admitted[template] is None:
                    draft.assume(admission.unknown_priority(template), [key], decisive=True)
                template = admitted[template] or template
            if template is not pod.template or not pod.created:
                draft.pods[key] = structs.replace(pod, template=template, created=pod.created or draft.now)
        for key, made in self._objects["ephemeral"].items():
            self._forget_claims(draft.pods[key], made)
        for key, each in self._objects["PodMetrics"].items():
            if key in draft.pods:
                draft.pods[key] = structs.replace(draft.pods[key], usage=each.build())

    def _forget_claims(self, pod: Pod, made: list[str]) -> None:
        if missing := {each for each in made if f"{pod.template.namespace}/{each}" not in self.draft.claims}:
            claims = tuple(each for each in pod.template.claims if each not in missing)
            self.draft.pods[pod.key] = structs.replace(pod, template=changed(pod.template, claims=claims))
            self.draft.assume(NEW_VOLUMES, [pod.key], decisive=True)

    def _build_nodes(self) -> None:
        nodes = self.draft.nodes
        nodes |= {name: each.build() for name, each in self._objects["Node"].items()}
        for name, each in self._objects["CSINode"].items():
            if name in nodes:
                nodes[name] = structs.replace(nodes[name], attachments=each.build())
        for name, each in self._objects["NodeMetrics"].items():
            if name in nodes:
                nodes[name] = structs.replace(nodes[name], usage=each.build(nodes[name]))

    def _name_namespaces(self) -> None:
        draft = self.draft
        used = {draft.pods[key].template.namespace for key in self._pods if key in draft.pods}
        for name in sorted((used | self._controllers.namespaces) - draft.namespaces.keys()):
            draft.namespaces[name] = {NAME_LABEL: name}
