"""A new shape of node, as the manifest that a scenario adds."""

from collections import Counter
from collections.abc import Iterable

import msgspec
from msgspec import structs

from scheduler.errors import InputError
from scheduler.formats.objects.templates import PodTemplate, build_template, replace_template
from scheduler.formats.validation import errors_at, object_title, parse_as
from scheduler.model.cluster import Cluster, Manifest
from scheduler.model.columns import Nodes
from scheduler.model.nodes import Node, Resources
from scheduler.model.pods import Template
from scheduler.model.quantities import format_quantity
from scheduler.model.selectors import NodeAffinity
from scheduler.plugins.nodeaffinity import selected_nodes
from scheduler.plugins.tainttoleration import tolerated_nodes
from scheduler.scenario.node_changes import add_nodes
from scheduler.scenario.schema import NodeCopies
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.loader import load


def node_shape(manifests: Iterable[Manifest], file: str = "") -> Node:
    """The one Node among manifests."""
    with errors_at("", file):
        nodes = load(manifests).nodes
        if len(nodes) != 1 or not nodes[0].allocatable:
            raise InputError("give one Node, with its `status.allocatable`")
    return nodes[0]


def daemons_on(shape: Node, cluster: Cluster) -> list[Template]:
    """A pod of each DaemonSet that would run on a new node of this shape."""
    daemons: dict[str, Template] = {}
    for pod in cluster.pods:
        owner = pod.template.owner
        if owner and owner.kind == "DaemonSet" and pod.workload not in daemons:
            # The controller has replaced the pod's own node affinity with its node's name.
            daemons[pod.workload] = replace_template(pod.template, node_affinity=NodeAffinity())
    for manifest in cluster.manifests.get("DaemonSet", ()):
        meta = manifest["metadata"]
        if written := manifest.get("spec", {}).get("template"):
            with errors_at(object_title(manifest)):
                template = build_template(parse_as(written, PodTemplate).spec)
            daemons[f"{meta.get('namespace') or 'default'}/{meta['name']}"] = template
    nodes = Nodes([_as_new(shape)])
    return [pod for pod in daemons.values() if (selected_nodes(pod, nodes) & tolerated_nodes(pod, nodes)).any()]


def manifest_of(shape: Node, daemons: Iterable[Template]) -> Manifest:
    """A new node's manifest. The DaemonSets' requests come off its allocatable, as a scenario creates no such pods."""
    node = _as_new(shape)
    taken = sum((Counter(pod.demand) for pod in daemons), Counter[str]())
    allocatable = {name: max(amount - taken[name], 0) for name, amount in node.allocatable.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node.name, "labels": dict(node.labels), "annotations": dict(node.annotations)},
        "spec": {"taints": [msgspec.to_builtins(taint) for taint in node.taints]},
        "status": {"allocatable": _quantities(allocatable), "capacity": _quantities(node.capacity)},
    }


def _as_new(shape: Node) -> Node:
    """The node as a scenario's `add_nodes` copies it, without the taints and conditions of its own health."""
    draft = ClusterDraft(Cluster(nodes=[shape]))
    add_nodes(draft, NodeCopies(shape.name))
    return structs.replace(draft.freeze().nodes[-1], name=shape.name)


def _quantities(resources: Resources) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in resources.items()}
