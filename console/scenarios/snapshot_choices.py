"""The choices and suggestions that forms take from a snapshot."""

import re
from collections import Counter

from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from scheduler.model.nodes import HOSTNAME
from scheduler.model.quantities import is_accelerator
from scheduler.model.words import counted
from scheduler.registry import SCHEDULERS
from scheduler.setups import get_spec

Choice = tuple[str, str]

# Labels that mark failure domains.
_DOMAIN = re.compile(r"zone|region|rack|pool|superpod|nodegroup", re.IGNORECASE)


def nodes(snapshot: Snapshot, *, with_devices: bool = False) -> list[Choice]:
    found = (node for node in cluster_of(snapshot).nodes if not with_devices or "/" in "".join(node.allocatable))
    return sorted((node.name, node.name) for node in found)


def domains(snapshot: Snapshot) -> list[Choice]:
    """Zones, racks and the like, as `key=value`."""
    sizes = Counter(label for node in cluster_of(snapshot).nodes for label in node.labels.items())
    return [
        (f"{key}={value}", f"{key.rpartition('/')[2]} {value} ({counted(size, 'node')})")
        for (key, value), size in sorted(sizes.items())
        if _DOMAIN.search(key)
    ]


def workloads(snapshot: Snapshot, *, movable: bool = False) -> list[Choice]:
    return [
        (workload["name"], "{name} ({kind}, {running} running)".format(**workload))
        for workload in snapshot.summary["workloads"]
        if workload["movable"] or not movable
    ]


def extended_resources(snapshot: Snapshot) -> list[str]:
    """The nodes' extended resources: accelerators first, then by falling amount."""
    amounts = {name: amount for name, amount in snapshot.summary["allocatable"].items() if "/" in name and amount}
    return sorted(amounts, key=lambda name: (not is_accelerator(name), -amounts[name], name))


def label_keys(snapshot: Snapshot) -> list[str]:
    """The keys of the nodes' labels, with those of failure domains first."""
    keys = {key for node in cluster_of(snapshot).nodes for key in node.labels}
    return sorted(keys, key=lambda key: (not _DOMAIN.search(key), key))


def workload_suggestions(snapshot: Snapshot) -> dict[str, list[str]]:
    """The suggestions for each field of the workload form."""
    cluster = cluster_of(snapshot)
    templates = {pod.template for pod in cluster.pods}
    queues = {queue.name for queue in cluster.queues} | {group.queue for group in cluster.groups}
    for keys in (entry.queue_keys for entry in SCHEDULERS.values() if entry.queue_keys):
        queues |= {template.labels[key] for template in templates for key in keys if key in template.labels}
        queues |= {pod.annotations[keys[0]] for pod in cluster.pods if keys[0] in pod.annotations}
    for setup in snapshot.live_setups:
        queues.update(get_spec(setup.scheduler).queue_names(setup.documents))
    node_labels = Counter(label for node in cluster.nodes for label in node.labels.items() if label[0] != HOSTNAME)
    pod_labels = Counter(label for template in templates for label in template.labels.items())
    node_pairs, pod_pairs = (["=".join(label) for label, _ in uses.most_common()] for uses in (node_labels, pod_labels))
    topologies = label_keys(snapshot)
    return {
        "namespace": sorted(cluster.namespaces),
        "gpu_resource": extended_resources(snapshot),
        "queue": sorted(queues),
        "priority_class": sorted(cluster.priority_classes),
        "tolerate": sorted({taint.key for node in cluster.nodes for taint in node.taints}),
        **dict.fromkeys(("node_selector", "node_affinity", "preferred_node_affinity"), node_pairs),
        **dict.fromkeys(("labels", "pod_affinity", "pod_anti_affinity"), pod_pairs),
        **dict.fromkeys(("pod_affinity_topology", "pod_anti_affinity_topology", "spread_topology"), topologies),
    }
