"""Large clusters, written as Kubernetes objects."""

import random
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from scheduler.model.cluster import Manifest
from scheduler.model.nodes import HOSTNAME, ZONE

GPU = "nvidia.com/gpu"
REPLICAS = 25
SCHEDULER_NAMES = {"kube-scheduler": "default-scheduler", "volcano": "volcano", "yunikorn": "yunikorn"}
VOLCANO_API = "scheduling.volcano.sh/v1beta1"


def dump(scheduler: str, nodes: int, pods: int, **options: Any) -> bytes:
    """A fleet as kubectl prints it."""
    items = list(fleet(scheduler, nodes, pods, **options))
    return msgspec.json.encode({"apiVersion": "v1", "kind": "List", "items": items})


def fleet(
    scheduler: str, nodes: int, pods: int, *, replicas: int = REPLICAS, seed: int = 1, running: bool = False
) -> Iterator[Manifest]:
    """Workloads take turns: plain, selecting a disk, spread over zones, kept apart by host, and on GPUs.

    With one replica each, no two pods are alike. The pods are pending or, if `running`, dealt round the nodes.
    """
    rng = random.Random(seed)
    yield kube_object("v1", "Namespace", "lab")
    yield from (_node(index, rng) for index in range(nodes))
    if scheduler == "volcano":
        yield kube_object(VOLCANO_API, "Queue", "default", spec={"weight": 1}, status={"state": "Open"})
    for index in range(pods // replicas):
        app = f"app-{index:05}"
        spec = _spec(app, index % 5, rng, fine=replicas == 1) | {"schedulerName": SCHEDULER_NAMES[scheduler]}
        metadata: dict[str, Any] = {"namespace": "lab", "labels": {"app": app}}
        if scheduler == "volcano":
            metadata["annotations"] = {"scheduling.k8s.io/group-name": app}
            yield kube_object(VOLCANO_API, "PodGroup", app, {"namespace": "lab"}, spec={"minMember": replicas})
        elif scheduler == "yunikorn":
            metadata["labels"]["yunikorn.apache.org/app-id"] = app
        if running:
            metadata["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": "Job", "name": app, "controller": True}]
        for replica in range(replicas):
            home = {"nodeName": node_name((index * replicas + replica) % nodes)} if running else {}
            status = {"phase": "Running" if running else "Pending"}
            yield kube_object("v1", "Pod", f"{app}-{replica}", metadata, spec=spec | home, status=status)


def _node(index: int, rng: random.Random) -> Manifest:
    room = {"cpu": rng.choice(["32", "48", "64"]), "memory": rng.choice(["128Gi", "256Gi"]), "pods": "110"}
    if index % 4 == 0:
        room[GPU] = "32"
    return ready_node(index, room, disk=rng.choice(["ssd", "hdd"]))


def node_name(index: int) -> str:
    return f"node-{index:05}"


def zone_name(index: int) -> str:
    """The zone of the node with this index."""
    return f"zone-{index % 3}"


def ready_node(index: int, room: Mapping[str, str], **labels: str) -> Manifest:
    name = node_name(index)
    labels = {HOSTNAME: name, ZONE: zone_name(index), **labels}
    status = {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}
    return kube_object("v1", "Node", name, {"labels": labels}, status=status)


def _spec(app: str, kind: int, rng: random.Random, *, fine: bool) -> Manifest:
    milli_cpu = rng.randint(100, 1600) if fine else 100 * rng.randint(1, 16)
    mebibytes = rng.randint(128, 4096) if fine else 128 * rng.randint(1, 32)
    resources = {"requests": {"cpu": f"{milli_cpu}m", "memory": f"{mebibytes}Mi"}}
    spec: Manifest = {"containers": [{"name": "main", "image": "app:1", "resources": resources}]}
    if kind == 1:
        spec["nodeSelector"] = {"disk": "ssd"}
    elif kind == 2:
        spec["topologySpreadConstraints"] = [spread_over_zones(app)]
    elif kind == 3:
        term = {"weight": 50, "podAffinityTerm": peers(app, HOSTNAME)}
        spec["affinity"] = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    elif kind == 4:
        resources["limits"] = {GPU: "1"}
        resources["requests"][GPU] = "1"
    return spec


def peers(app: str, topology_key: str) -> Manifest:
    """A term that selects the app's own pods."""
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": topology_key}


def spread_over_zones(app: str) -> Manifest:
    return peers(app, ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}


def kube_object(api_version: str, kind: str, name: str, metadata: Manifest | None = None, **fields: Any) -> Manifest:
    identity = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"apiVersion": api_version, "kind": kind, "metadata": identity | (metadata or {}), **fields}
