"""A scenario's `patch` and `remove_groups`: editing the pods, nodes and PodGroups of a cluster."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from msgspec import Struct, structs

from scheduler.errors import InputError
from scheduler.formats.objects.metadata import namespaced_key
from scheduler.formats.objects.templates import PodSpec, build_template, replace_template, template_annotations
from scheduler.formats.validation import check_keys, did_you_mean, errors_at, parse_as
from scheduler.model.cluster import Cluster
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template, group_key, workload_name
from scheduler.model.quantities import parse_resources
from scheduler.scenario.event_targets import check_nodes

# Each field of a pod spec that may be replaced, and the field of a template that it becomes.
_FIELDS = {"nodeSelector": "node_selector", "tolerations": "tolerations", "topologySpreadConstraints": "spread"}
_AFFINITIES = {"nodeAffinity": "node_affinity", "podAffinity": "affinity", "podAntiAffinity": "anti_affinity"}


class Patch(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A change to the pods of `workloads`, or to `nodes`."""

    workloads: tuple[str, ...] = ()
    """Workloads, PodGroups or single pods, as `namespace/name`. `namespace/*` is every pod there."""
    only: Mapping[str, str] = {}
    """Limits the patch to the pods with these labels, such as one role's."""
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    spec: Mapping[str, Any] = {}
    """Scheduling fields of a pod spec. Each replaces the pods' own, as does each of the three parts of `affinity`."""
    nodes: tuple[str, ...] = ()
    allocatable: Mapping[str, str | int | float] = {}
    uncordon: bool = False

    def __post_init__(self) -> None:
        of_pods = self.only or self.labels or self.annotations or self.spec
        if bool(self.workloads) == bool(self.nodes):
            raise InputError("a patch names either `workloads` or `nodes`")
        if of_pods if self.nodes else self.allocatable or self.uncordon:
            raise InputError(
                "nodes take `allocatable` and `uncordon`; workloads `only`, `labels`, `annotations`, `spec`"
            )
        if any(amount < 0 for amount in parse_resources(self.allocatable).values()):
            raise InputError("a resource cannot be negative", place="allocatable")
        with errors_at("spec"):
            _pod_spec(self.spec)
            check_keys(self.spec, (*_FIELDS, "affinity"), "cannot be patched")
            check_keys(self.spec.get("affinity") or {}, _AFFINITIES, "cannot be patched")


def patched(
    cluster: Cluster, patches: Sequence[Patch], remove_groups: Sequence[str] = (), *, strict: bool = False
) -> Cluster:
    """The cluster with the patches applied, which is idempotent. Running pods stay on their nodes.

    With `strict`, a patch that matches no pod is refused. Without it, the pods may be submitted later.
    """
    for index, patch in enumerate(patches):
        with errors_at(f"patch[{index}]", "scenario"):
            cluster = _with_nodes(cluster, patch) if patch.nodes else _with_pods(cluster, patch, strict)
    if not remove_groups:
        return cluster
    gone, known = set(map(namespaced_key, remove_groups)), {group.key for group in cluster.groups}
    if missing := sorted(gone - known):
        cause = f"the snapshot has no PodGroup {missing[0]:.300}{did_you_mean(missing[0], known)}"
        raise InputError(cause, "scenario", "remove_groups")
    return structs.replace(cluster, groups=tuple(group for group in cluster.groups if group.key not in gone))


def _with_nodes(cluster: Cluster, patch: Patch) -> Cluster:
    names = set(patch.nodes)
    check_nodes(sorted(names), {node.name for node in cluster.nodes})
    allocatable = parse_resources(patch.allocatable)

    def change(node: Node) -> Node:
        node = structs.replace(node, allocatable={**node.allocatable, **allocatable})
        if not patch.uncordon:
            return node
        taints = tuple(taint for taint in node.taints if taint.key != "node.kubernetes.io/unschedulable")
        return structs.replace(node, unschedulable=False, taints=taints)

    return structs.replace(cluster, nodes=tuple(change(node) if node.name in names else node for node in cluster.nodes))


def _with_pods(cluster: Cluster, patch: Patch, strict: bool) -> Cluster:
    names, spec = set(map(namespaced_key, patch.workloads)), _pod_spec(patch.spec)
    namespaces = {name.partition("/")[0] for name in names}
    rewritten = cache(lambda template: _rewritten(template, patch, spec))

    def change(pod: Pod) -> Pod:
        template = pod.template
        if template.namespace not in namespaces or not patch.only.items() <= template.labels.items():
            return pod
        if names.isdisjoint((pod.key, pod.workload, workload_name(pod), group_key(pod), f"{template.namespace}/*")):
            return pod
        return structs.replace(pod, template=rewritten(template), annotations={**pod.annotations, **patch.annotations})

    pods = tuple(map(change, cluster.pods))
    groups = tuple(
        structs.replace(group, uncreated_pods=tuple(map(change, group.uncreated_pods)))
        if group.uncreated_pods
        else group
        for group in cluster.groups
    )
    if strict and not rewritten.cache_info().currsize:
        name = patch.workloads[0]
        known = {pod.workload for pod in cluster.pods}
        raise InputError(f"it finds no pod of {name:.300}{'' if name in known else did_you_mean(name, known)}")
    return structs.replace(cluster, pods=pods, groups=groups)


def _rewritten(template: Template, patch: Patch, spec: PodSpec) -> Template:
    labels = {**template.labels, **patch.labels}
    new = build_template(spec, namespace=template.namespace, labels=labels)
    changes = {field: getattr(new, field) for key, field in _FIELDS.items() if key in patch.spec}
    parts = patch.spec.get("affinity") or (_AFFINITIES if "affinity" in patch.spec else ())
    changes |= {field: getattr(new, field) for key, field in _AFFINITIES.items() if key in parts}
    preferred = [
        term
        for key, sign in (("podAffinity", 1), ("podAntiAffinity", -1))
        for term in (new if key in parts else template).preferred
        if term.weight * sign > 0
    ]
    annotations = template_annotations({**template.annotations, **patch.annotations})
    return replace_template(template, labels=labels, annotations=annotations, preferred=tuple(preferred), **changes)


def _pod_spec(fields: Mapping[str, Any]) -> PodSpec:
    return parse_as({**fields, "containers": [{}]}, PodSpec)
