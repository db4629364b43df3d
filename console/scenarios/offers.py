"""The names in a snapshot that forms offer."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from scheduler.errors import InputError
from scheduler.model.nodes import HOSTNAME
from scheduler.model.quantities import is_accelerator
from scheduler.snapshot.decoding import parse_documents

Choice = tuple[str, str]

# Labels by which nodes share their fate.
_DOMAIN = re.compile(r"zone|region|rack|pool|superpod|nodegroup", re.IGNORECASE)
_QUEUE_KEYS = ("yunikorn.apache.org/queue", "queue")


class WorkloadNames(NamedTuple):
    namespaces: list[str]
    queues: list[str]
    priority_classes: list[str]
    taints: list[str]
    node_labels: list[str]
    """As `key=value`."""
    pod_labels: list[str]


def nodes(snapshot: Snapshot) -> list[Choice]:
    return sorted((node.name, node.name) for node in cluster_of(snapshot).nodes)


def nodes_with_devices(snapshot: Snapshot) -> list[Choice]:
    found = (node for node in cluster_of(snapshot).nodes if any("/" in resource for resource in node.allocatable))
    return sorted((node.name, node.name) for node in found)


def domains(snapshot: Snapshot) -> list[Choice]:
    """Zones, racks and the like, as `key=value`."""
    sizes = Counter(label for node in cluster_of(snapshot).nodes for label in node.labels.items())
    return [
        (f"{key}={value}", f"{key.rpartition('/')[2]} {value} ({size:,} node{'s' * (size > 1)})")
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
    """Accelerators come first, the most plentiful at the head."""
    amounts = {name: amount for name, amount in snapshot.summary["allocatable"].items() if "/" in name and amount}
    return sorted(amounts, key=lambda name: (not is_accelerator(name), -amounts[name], name))


def label_keys(snapshot: Snapshot) -> list[str]:
    """Of nodes. Those of zones, racks and the like come first."""
    keys = {key for node in cluster_of(snapshot).nodes for key in node.labels}
    return sorted(keys, key=lambda key: (not _DOMAIN.search(key), key))


def workload_names(snapshot: Snapshot) -> WorkloadNames:
    cluster = cluster_of(snapshot)
    templates = {pod.template for pod in cluster.pods}
    queues = {queue.name for queue in cluster.queues} | {group.queue for group in cluster.groups}
    queues |= {template.labels[key] for template in templates for key in _QUEUE_KEYS if key in template.labels}
    queues |= {pod.annotations[_QUEUE_KEYS[0]] for pod in cluster.pods if _QUEUE_KEYS[0] in pod.annotations}
    queues |= set(_configured_queues(snapshot))
    node_labels = Counter(label for node in cluster.nodes for label in node.labels.items() if label[0] != HOSTNAME)
    pod_labels = Counter(label for template in templates for label in template.labels.items())
    return WorkloadNames(
        namespaces=sorted(cluster.namespaces),
        queues=sorted(queues),
        priority_classes=sorted(cluster.priority_classes),
        taints=sorted({taint.key for node in cluster.nodes for taint in node.taints}),
        node_labels=["=".join(label) for label, _ in node_labels.most_common()],
        pod_labels=["=".join(label) for label, _ in pod_labels.most_common()],
    )


def _configured_queues(snapshot: Snapshot) -> Iterator[str]:
    """The leaves of YuniKorn's own config."""
    for document in (document for setup in snapshot.live_setups for document in setup.documents):
        with suppress(InputError):
            for config in parse_documents(document.text, document.name):
                for partition in _mappings(config, "partitions"):
                    for name in _leaves(partition):
                        yield name if name.split(".")[0] == "root" else f"root.{name}"


def _leaves(parent: dict[str, Any]) -> Iterator[str]:
    for queue in _mappings(parent, "queues"):
        name = str(queue.get("name"))
        yield from [f"{name}.{leaf}" for leaf in _leaves(queue)] or ([] if queue.get("parent") else [name])


def _mappings(parent: Any, key: str) -> list[dict[str, Any]]:
    items = parent.get(key) if isinstance(parent, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
