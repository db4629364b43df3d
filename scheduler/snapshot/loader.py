"""Building a Cluster from Kubernetes objects."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from msgspec import structs

from scheduler.errors import InputError
from scheduler.formats.objects.kinds import Parsed, parse_object
from scheduler.formats.objects.metadata import Object
from scheduler.formats.objects.nodes import NodeMetricsObject, NodeObject
from scheduler.formats.objects.pod_storage import with_uncreated_volumes
from scheduler.formats.objects.pods import PodBuilder, PodObject
from scheduler.formats.objects.storage import ClaimObject, VolumeObject
from scheduler.formats.validation import errors_at, object_title, parse_as, with_place
from scheduler.model.cluster import Cluster, Manifest, PriorityClass, object_key
from scheduler.model.pods import Template
from scheduler.model.scheduling_groups import SCHEDULING_GROUP
from scheduler.model.selectors import LabelIndex, Selector
from scheduler.registry import scheduler_of
from scheduler.snapshot import admission, expansion
from scheduler.snapshot.daemon_pods import start_daemons
from scheduler.snapshot.dra import load_dra
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.installed_schedulers import SCHEDULER_PODS, with_installed
from scheduler.snapshot.live_sets import lacks_gang_provider, report_sets
from scheduler.snapshot.missing_pods import MissingPods
from scheduler.snapshot.notes import LISTED, NOTE_VERSION, SERVER_VERSION, SET_ASIDE
from scheduler.snapshot.policies import POLICY_KINDS, with_policies
from scheduler.snapshot.resources import resource_of
from scheduler.snapshot.storage import add_storage, equip_new_nodes
from scheduler.snapshot.unknown_kinds import UnreadNote, unread_entries
from scheduler.workloads.plans import Context
from scheduler.workloads.registry import has_scale, kind_of

NAME_LABEL = "kubernetes.io/metadata.name"

_NOT_KEPT = frozenset({"Node", "PodGroup", "NodeMetrics", "PodMetrics"})
_NOT_KEPT |= {"CSIStorageCapacity", "VolumeAttachment", "ResourceSlice", "ResourceClaim"}
# There may be as many of these as pods, and they take far less memory once built.
_BUILT_AT_ONCE = VolumeObject, ClaimObject


def load(manifests: Iterable[Manifest]) -> Cluster:
    """The cluster that these objects describe. If an object is given twice, the later one counts."""
    return load_parsed((manifest, None) for manifest in manifests)


def load_parsed(objects: Iterable[Parsed]) -> Cluster:
    """`load`, without parsing again what the reader has."""
    draft = ClusterDraft(Cluster())
    Loader(draft, Context(), adding=False).load(objects)
    return draft.freeze()


class Loader:
    """Loads one batch of objects into a draft. Pods, the bulk of a snapshot, are built as they arrive."""

    def __init__(self, draft: ClusterDraft, context: Context, *, adding: bool) -> None:
        """With `adding`, the objects are submitted to a cluster: they complete no kind, and may replace no pod."""
        self.draft, self.context, self.adding = draft, context, adding
        self._builder = PodBuilder()
        self._objects: dict[str, dict[str, Any]] = defaultdict(dict)
        self._expander = expansion.WorkloadExpander(draft, adding=adding)
        self._pods: dict[str, tuple[bool, bool]] = {}
        """By pod key: whether the pod is new, and whether it lacks a priority."""
        self._generated_claims: dict[str, dict[str, str]] = {}
        self._unread: dict[str, UnreadNote] = {}
        self._latest = draft.now
        self._any_untimed = False
        self._only_workloads = True

    def load(self, objects: Iterable[Parsed]) -> None:
        for manifest, written in objects:
            try:
                self._add(manifest, written)
            except InputError as error:
                raise with_place(error, object_title(manifest)) from None
        draft = self.draft
        # Objects with no creation time are created a second after the latest that has one.
        draft.now = self._latest + (self._any_untimed and (self.adding or self._latest > 0))
        if self._pods or not (self.adding and self._only_workloads):
            self._build_all_but_workloads()
        context = with_installed(self.context, draft)
        nodes = context.nodes or tuple(draft.nodes.values())
        context = replace(context, classes=draft.priority_classes, nodes=nodes, manifests=draft.manifests)
        if self._objects["LeaderWorkerSet"] and lacks_gang_provider(draft.pods.values()):
            context = replace(context, lacks_gang_provider=True)
        missing = [] if self.adding else MissingPods(draft, context).add()
        created = self._expander.run(context)
        created += [pod for pod in missing if draft.pods.get(pod.key) is pod]
        if not self.adding:
            report_sets(draft)
        given = (draft.pods[key] for key in self._pods if key in draft.pods)
        ungrouped = [pod for pod in given if not pod.finished and (not pod.node or self._pods[pod.key][0])]
        admission.create_pod_groups(draft, [*ungrouped, *created], context)
        if self.adding and self._objects["Node"]:
            start_daemons(draft, [draft.nodes[name] for name in self._objects["Node"]])
        pods = LabelIndex((pod.template.namespace, pod.template.labels, pod) for pod in draft.pods.values())
        for budget in self._objects["PodDisruptionBudget"].values():
            draft.budgets[budget.metadata.effective_namespace, budget.metadata.name] = budget.build(pods, has_scale)
        used = {draft.pods[key].template.namespace for key in self._pods if key in draft.pods}
        for name in sorted(used | self._expander.namespaces):
            draft.namespaces.setdefault(name, {NAME_LABEL: name})
        for entry in unread_entries(draft, list(self._unread.values()), adding=self.adding):
            draft.assume(entry.feature, decisive=entry.decisive)

    def _build_all_but_workloads(self) -> None:
        draft = self.draft
        self._build_policies()
        add_storage(draft, self._objects)
        self._admit_pods()
        if not self.adding or any(self._objects[kind] for kind in POLICY_KINDS):
            draft.policies = with_policies(draft, self._objects, adding=self.adding)
        self._build_scheduling_groups()
        self._build_nodes()
        load_dra(draft, self._objects, self._generated_claims)

    def _add(self, manifest: Manifest, written: Object | None) -> None:
        draft = self.draft
        if manifest.get("apiVersion") == NOTE_VERSION:
            name = parse_object(manifest).metadata.name
            if manifest["kind"] == LISTED:
                draft.kinds.add(name)
            elif manifest["kind"] in (SET_ASIDE, SERVER_VERSION):
                draft.manifests(manifest["kind"])[object_key(manifest)] = manifest
            else:
                self._unread[name] = parse_as(manifest, UnreadNote)
            return
        if not (resource := resource_of(manifest)):
            return
        written, kind = written or parse_object(manifest), resource.key
        meta = written.metadata
        self._only_workloads = self._only_workloads and kind_of(manifest) is not None
        if not self.adding:
            draft.kinds.add(kind)
        if meta.creation_timestamp:
            self._latest = max(self._latest, meta.creation_timestamp.timestamp())
        elif not meta.uid and not kind.endswith("Metrics"):
            self._any_untimed = True
        if isinstance(written, PodObject):
            self._add_pod(written, manifest)
            return
        key = meta.key if resource.namespaced else meta.name
        if isinstance(written, _BUILT_AT_ONCE):
            self._objects[kind][key] = written.build()
            return
        self._objects[kind][key] = written
        if isinstance(written, NodeObject):
            times = [condition.last_heartbeat_time for condition in written.status.conditions]
            times += [taint.time_added for taint in written.spec.taints]
            self._latest = max([self._latest, *(time.timestamp() for time in times if time)])
        elif isinstance(written, NodeMetricsObject) and written.timestamp:
            self._latest = max(self._latest, written.timestamp.timestamp())
        elif resource.kind not in _NOT_KEPT:
            self._expander.keep({"apiVersion": resource.api_version} | manifest, written.metadata)

    def _add_pod(self, written: PodObject, manifest: Manifest) -> None:
        spec, new = written.spec, not written.metadata.uid
        spec.scheduler_name = spec.scheduler_name or self.context.scheduler
        pod = self._builder.build(written)
        if self.adding and pod.key in self.draft.pods:
            raise InputError("the cluster already has this pod; give it another name")
        self.draft.pods[pod.key] = pod
        self._pods[pod.key] = new, spec.priority is None
        self._latest = max(self._latest, pod.last_changed)
        if statuses := written.status.resource_claim_statuses:
            self._generated_claims[pod.key] = {status.name: status.resource_claim_name for status in statuses}
        if extended := written.status.extended_resource_claim_status:
            names = self.draft.dra.extended_resources.union(own.resource_name for own in extended.request_mappings)
            self.draft.dra = structs.replace(self.draft.dra, extended_resources=names)
        if not pod.finished and any(map(scheduler_of, manifest["spec"].get("containers") or ())):
            self.draft.manifests(SCHEDULER_PODS)[object_key(manifest)] = manifest

    def _build_policies(self) -> None:
        draft, objects = self.draft, self._objects
        draft.priority_classes |= {name: written.build() for name, written in objects["PriorityClass"].items()}
        draft.groups |= {key: group.build(draft.now) for key, group in objects["PodGroup"].items()}
        draft.queues |= {name: queue.build(draft.now) for name, queue in objects["Queue"].items()}
        draft.namespaces |= {
            name: namespace.metadata.labels | {NAME_LABEL: name} for name, namespace in objects["Namespace"].items()
        }
        services = [service for service in objects["Service"].values() if service.spec.selector]
        uses = Counter(label for service in services for label in service.spec.selector.items())
        selectors = defaultdict(list)
        for service in services:
            rarest = min(service.spec.selector.items(), key=uses.__getitem__)
            selectors[service.metadata.effective_namespace, *rarest].append(Selector.of(service.spec.selector))
        draft.services |= {key: (*draft.services.get(key, ()), *added) for key, added in selectors.items()}

    def _admit_pods(self) -> None:
        draft = self.draft
        if not any(written.metadata.uid for written in self._objects["PriorityClass"].values()):
            # Without the cluster's own PriorityClasses, take each class's value from the live pods that name it.
            for template in {draft.pods[key].template: None for key, (_, lacks) in self._pods.items() if not lacks}:
                if template.priority_class:
                    seen = PriorityClass(value=template.priority, preempts=template.preempts)
                    draft.priority_classes.setdefault(template.priority_class, seen)
        admitted: dict[Template, Template | None] = {}
        has_default = any(found.default for found in draft.priority_classes.values())
        for key, (_, lacks_priority) in self._pods.items():
            pod = draft.pods[key]
            template = pod.template
            if lacks_priority and (has_default or template.priority_class):
                if template not in admitted:
                    with errors_at(f"Pod {key}"):
                        admitted[template] = admission.with_priority(template, draft)
                if admitted[template] is None:
                    draft.assume(admission.unknown_priority(template), [key], decisive=True)
                template = admitted[template] or template
            if template is not pod.template or not pod.created:
                draft.pods[key] = structs.replace(pod, template=template, created=pod.created or draft.now)
        for pod in (draft.pods[key] for key, (new, _) in self._pods.items() if new):
            if missing := [name for name in pod.template.ephemeral_volumes if f"{pod.key}-{name}" not in draft.claims]:
                template = with_uncreated_volumes(pod.template, pod.name, missing)
                draft.pods[pod.key] = structs.replace(pod, template=template)
        for key, metrics in self._objects["PodMetrics"].items():
            if key in draft.pods:
                draft.pods[key] = structs.replace(draft.pods[key], usage=metrics.build())

    def _build_scheduling_groups(self) -> None:
        classes = self.draft.priority_classes
        self.draft.scheduling_groups |= {
            key: group.build(classes) for key, group in self._objects[SCHEDULING_GROUP].items()
        }

    def _build_nodes(self) -> None:
        nodes = self.draft.nodes
        nodes |= {name: node.build() for name, node in self._objects["Node"].items()}
        for name, csi_node in self._objects["CSINode"].items():
            if name in nodes:
                nodes[name] = structs.replace(nodes[name], attachments=csi_node.build())
        if self.adding and self._objects["Node"]:
            equip_new_nodes(self.draft, self._objects["Node"], self._objects)
        for name, metrics in self._objects["NodeMetrics"].items():
            if name in nodes:
                nodes[name] = structs.replace(nodes[name], usage=metrics.build(nodes[name]))
