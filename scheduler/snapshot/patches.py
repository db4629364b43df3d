"""A scenario's `patch` and `remove_groups`: the cluster as if its pods or nodes had been written otherwise."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from msgspec import Struct, structs

from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import parse_resources
from scheduler.snapshot.builders.templates import PodSpec, build_template, changed, template_annotations
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.validation import suggest, typed, within

# Each field of a pod spec that may be replaced, and the field of a template that it becomes.
_FIELDS = {"nodeSelector": "node_selector", "tolerations": "tolerations", "topologySpreadConstraints": "spread"}
_AFFINITIES = ("nodeAffinity", "podAffinity", "podAntiAffinity")


class Patch(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A change to the pods of `workloads`, or to `nodes`."""

    workloads: tuple[str, ...] = ()
    """Workloads, PodGroups or single pods, as `namespace/name`. `namespace/*` is every pod there."""
    only: Mapping[str, str] = {}
    """Of their pods, only those with these labels, such as one role's."""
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
        with within("spec"):
            _pod_spec(self.spec)
            _check_keys(self.spec, (*_FIELDS, "affinity"))
            _check_keys(self.spec.get("affinity") or {}, _AFFINITIES)


def patched(
    cluster: Cluster, patches: Sequence[Patch], remove_groups: Sequence[str] = (), *, strict: bool = False
) -> Cluster:
    """Applying it twice changes nothing more. Pods that run stay where they are.

    With `strict`, a patch that finds no pod is refused. Without, its pods may be yet to come.
    """
    for index, patch in enumerate(patches):
        with within(f"patch[{index}]", "scenario"):
            cluster = _with_nodes(cluster, patch) if patch.nodes else _with_pods(cluster, patch, strict)
    if not remove_groups:
        return cluster
    gone, known = set(map(_qualified, remove_groups)), {group.key for group in cluster.groups}
    if missing := sorted(gone - known):
        cause = f"the snapshot has no PodGroup {missing[0]:.300}{suggest(missing[0], known)}"
        raise InputError(cause, "scenario", "remove_groups")
    return structs.replace(cluster, groups=tuple(group for group in cluster.groups if group.key not in gone))


def names_of(pod: Pod) -> Iterator[str]:
    """The names under which a patch finds it."""
    yield from (pod.key, pod.workload, workload_name(pod), group_key(pod), f"{pod.template.namespace}/*")


def _with_nodes(cluster: Cluster, patch: Patch) -> Cluster:
    names, known = set(patch.nodes), {node.name for node in cluster.nodes}
    if missing := sorted(names - known):
        raise InputError(f"the snapshot has no node {missing[0]:.300}{suggest(missing[0], known)}")
    room = parse_resources(patch.allocatable)

    def change(node: Node) -> Node:
        node = structs.replace(node, allocatable={**node.allocatable, **room})
        if not patch.uncordon:
            return node
        taints = tuple(each for each in node.taints if each.key != "node.kubernetes.io/unschedulable")
        return structs.replace(node, unschedulable=False, taints=taints)

    return structs.replace(cluster, nodes=tuple(change(each) if each.name in names else each for each in cluster.nodes))


def _with_pods(cluster: Cluster, patch: Patch, strict: bool) -> Cluster:
    names, spec = set(map(_qualified, patch.workloads)), _pod_spec(patch.spec)
    spaces = {name.partition("/")[0] for name in names}
    rewritten = cache(lambda template: _rewritten(template, patch, spec))

    def change(pod: Pod) -> Pod:
        template = pod.template
        if template.namespace not in spaces or names.isdisjoint(names_of(pod)):
            return pod
        if not patch.only.items() <= template.labels.items():
            return pod
        return structs.replace(pod, template=rewritten(template), annotations={**pod.annotations, **patch.annotations})

    pods = tuple(map(change, cluster.pods))
    groups = tuple(
        structs.replace(group, unborn=tuple(map(change, group.unborn))) if group.unborn else group
        for group in cluster.groups
    )
    if strict and not rewritten.cache_info().currsize:
        name = patch.workloads[0]
        known = {pod.workload for pod in cluster.pods}
        raise InputError(f"it finds no pod of {name:.300}{'' if name in known else suggest(name, known)}")
    return structs.replace(cluster, pods=pods, groups=groups)


def _rewritten(template: Template, patch: Patch, spec: PodSpec) -> Template:
    labels = {**template.labels, **patch.labels}
    new = build_template(spec, namespace=template.namespace, labels=labels)
    changes = {field: getattr(new, field) for key, field in _FIELDS.items() if key in patch.spec}
    parts = patch.spec.get("affinity") or (_AFFINITIES if "affinity" in patch.spec else ())
    if "nodeAffinity" in parts:
        changes["node_affinity"] = new.node_affinity
    if "podAffinity" in parts:
        changes["affinity"] = new.affinity
    if "podAntiAffinity" in parts:
        changes["anti_affinity"] = new.anti_affinity
    preferred = [
        term
        for key, sign in (("podAffinity", 1), ("podAntiAffinity", -1))
        for term in (new if key in parts else template).preferred
        if term.weight * sign > 0
    ]
    annotations = template_annotations({**template.annotations, **patch.annotations})
    return changed(template, labels=labels, annotations=annotations, preferred=tuple(preferred), **changes)


def _pod_spec(fields: Mapping[str, Any]) -> PodSpec:
    return typed({**fields, "containers": [{}]}, PodSpec)


def _check_keys(fields: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in fields:
        if key not in known:
            raise InputError(f"{key!r:.60} cannot be patched{suggest(key, known) or '; use ' + ', '.join(known)}")


def _qualified(name: str) -> str:
    return name if "/" in name else f"default/{name}"
