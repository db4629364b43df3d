"""Small clusters for tests, written as Kubernetes objects."""

import json

import scheduler

GPU = "nvidia.com/gpu"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
VOLCANO = "scheduling.volcano.sh/v1beta1"


def thing(kind, name, api_version="v1", namespace=None, at=0, meta=None, **fields):
    metadata = {
        "name": name,
        "uid": f"{kind}-{name}",
        "creationTimestamp": f"2026-01-01T00:{at // 60:02}:{at % 60:02}Z",
    }
    metadata |= {"namespace": namespace} if namespace else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata | (meta or {}), **fields}


def node(name, cpu=4, memory="16Gi", labels=None, spec=None, ready=True, **more):
    room = {"cpu": str(cpu), "memory": memory, "pods": "110"} | {
        GPU if k == "gpu" else k: str(v) for k, v in more.items()
    }
    status = {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": str(ready)}]}
    return thing("Node", name, meta={"labels": {HOST: name} | (labels or {})}, spec=spec or {}, status=status)


def pod(name, cpu=1, *, on=None, group=None, role=None, gpu=0, memory=None, labels=None, meta=None, at=0, **spec):
    requests = {key: str(value) for key, value in {"cpu": cpu, "memory": memory, GPU: gpu}.items() if value}
    annotations = {"scheduling.k8s.io/group-name": group, "volcano.sh/task-spec": role}
    meta = {"labels": labels or {}, "annotations": {k: v for k, v in annotations.items() if v}} | (meta or {})
    spec = {
        "schedulerName": "volcano" if group else "default-scheduler",
        "priority": 0,
        "containers": [{"name": "main", "image": "app", "resources": {"requests": requests}}],
        **({"nodeName": on} if on else {}),
        **spec,
    }
    status = {"phase": "Running" if on else "Pending"}
    return thing("Pod", name, namespace="lab", at=at, meta=meta, spec=spec, status=status)


def group(name, min_member=1, queue="default", phase=None, at=0, meta=None, **spec):
    spec = {"minMember": min_member, "queue": queue, **spec}
    return thing("PodGroup", name, VOLCANO, "lab", at, meta, spec=spec, status={"phase": phase} if phase else {})


def gang(name, size, cpu=1, *, min_member=None, queue="default", on=None, at=0, group_spec=None, **pod_fields):
    """A group and its pods. `on` lists the nodes of those that run."""
    homes = [*(on or ()), *[None] * size][:size]
    minimum = size if min_member is None else min_member
    return [
        group(name, minimum, queue, "Running" if on else None, at, **(group_spec or {})),
        *(pod(f"{name}-w-{i}", cpu, on=home, group=name, at=at, **pod_fields) for i, home in enumerate(homes)),
    ]


def queue(name, weight=1, state="Open", status=None, **spec):
    return thing("Queue", name, VOLCANO, spec={"weight": weight, **spec}, status={"state": state} | (status or {}))


def priority_class(name, value):
    return thing("PriorityClass", name, "scheduling.k8s.io/v1", value=value)


def apart(labels, key=HOST):
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": key}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def spread(labels, key=ZONE, when="DoNotSchedule"):
    return [{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": {"matchLabels": labels}}]


def kube(version="1.34.3", **profile):
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return _setup(config | {"profiles": profile.pop("profiles", None) or [profile]}, version)


def volcano(*tiers, actions="enqueue, allocate, backfill", version="1.15.1", **more):
    """Each tier is a list of plugins, by name or in full."""
    tiers = tiers or (["priority", "gang", "conformance"], ["drf", "predicates", "proportion", "nodeorder"])
    listed = [{"plugins": [{"name": each} if isinstance(each, str) else each for each in tier]} for tier in tiers]
    return _setup({"actions": actions, "tiers": listed, **more}, version)


def _setup(config, version):
    return scheduler.Setup(documents=(scheduler.Document("config", json.dumps(config)),), version=version)


def cluster(*objects):
    return scheduler.load(each for item in objects for each in (item if isinstance(item, list) else [item]))


def run(setup, *objects, **options):
    return scheduler.simulate(cluster(*objects), setup, **options).result


def placed(result, prefix=""):
    return {key[4:]: home for key, home in result.placements.items() if home and key.startswith(f"lab/{prefix}")}


def evicted(result):
    return sorted(each.pod[4:] for each in result.evictions)
