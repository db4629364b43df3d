"""Large clusters, written as Kubernetes objects."""

import random
from collections.abc import Iterator
from typing import Any

import msgspec

from scheduler.model.cluster import Manifest
from scheduler.model.nodes import HOSTNAME, ZONE

GPU = "nvidia.com/gpu"
REPLICAS = 25
SCHEDULER_NAMES = {"kube-scheduler": "default-scheduler", "volcano": "volcano", "yunikorn": "yunikorn"}

_VOLCANO = "scheduling.volcano.sh/v1beta1"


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
    yield _object("v1", "Namespace", "lab")
    yield from (_node(index, rng) for index in range(nodes))
    if scheduler == "volcano":
        yield _object(_VOLCANO, "Queue", "default", spec={"weight": 1}, status={"state": "Open"})
    for index in range(pods // replicas):
        app = f"app-{index:05}"
        spec = _spec(app, index % 5, rng, fine=replicas == 1) | {"schedulerName": SCHEDULER_NAMES[scheduler]}
        metadata: dict[str, Any] = {"namespace": "lab", "labels": {"app": app}}
        if scheduler == "volcano":
            metadata["annotations"] = {"scheduling.k8s.io/group-name": app}
            yield _object(_VOLCANO, "PodGroup", app, {"namespace": "lab"}, spec={"minMember": replicas})
        elif scheduler == "yunikorn":
            metadata["labels"]["yunikorn.apache.org/app-id"] = app
        if running:
            metadata["ownerReferences"] = [{"apiVersion": "batch/v1", "kind": "Job", "name": app, "controller": True}]
        for replica in range(replicas):
            home = {"nodeName": f"node-{(index * replicas + replica) % nodes:05}"} if running else {}
            status = {"phase": "Running" if running else "Pending"}
            yield _object("v1", "Pod", f"{app}-{replica}", metadata, spec=spec | home, status=status)


def _node(index: int, rng: random.Random) -> Manifest:
    name = f"node-{index:05}"
    room = {"cpu": rng.choice(["32", "48", "64"]), "memory": rng.choice(["128Gi", "256Gi"]), "pods": "110"}
    if index % 4 == 0:
        room[GPU] = "32"
    labels = {HOSTNAME: name, ZONE: f"zone-{index % 3}", "disk": rng.choice(["ssd", "hdd"])}
    status = {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}
    return _object("v1", "Node", name, {"labels": labels}, status=status)


def _spec(app: str, kind: int, rng: random.Random, *, fine: bool) -> Manifest:
    milli_cpu = rng.randint(100, 1600) if fine else 100 * rng.randint(1, 16)
    mebibytes = rng.randint(128, 4096) if fine else 128 * rng.randint(1, 32)
    resources = {"requests": {"cpu": f"{milli_cpu}m", "memory": f"{mebibytes}Mi"}}
    spec: Manifest = {"containers": [{"name": "main", "image": "app:1", "resources": resources}]}
    peers = {"labelSelector": {"matchLabels": {"app": app}}}
    if kind == 1:
        spec["nodeSelector"] = {"disk": "ssd"}
    elif kind == 2:
        constraint = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        spec["topologySpreadConstraints"] = [peers | constraint]
    elif kind == 3:
        term = {"weight": 50, "podAffinityTerm": peers | {"topologyKey": HOSTNAME}}
        spec["affinity"] = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    elif kind == 4:
        resources["limits"] = {GPU: "1"}
        resources["requests"][GPU] = "1"
    return spec


def _object(api_version: str, kind: str, name: str, metadata: Manifest | None = None, **fields: Manifest) -> Manifest:
    identity = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"apiVersion": api_version, "kind": kind, "metadata": identity | (metadata or {}), **fields}
