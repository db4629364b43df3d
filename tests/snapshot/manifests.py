"""Small Kubernetes objects, and the short way from them to a cluster."""

import io
import json

from scheduler.snapshot.loading import load
from scheduler.snapshot.reading import Source, read

GI = 2**30
GPU = "nvidia.com/gpu"
VOLCANO = "scheduling.volcano.sh/v1beta1"
CREATED = "2026-01-01T00:00:00Z"
CREATED_SECONDS = 1767225600


def objects_in(data, name="dump.json"):
    return list(read([Source(name, io.BytesIO(data.encode() if isinstance(data, str) else data))]))


def cluster_of(*manifests):
    return load(objects_in(json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})))


def thing(api_version, kind, name, meta=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(meta or {})}, **fields}


def live(manifest):
    """As a cluster would return it."""
    meta = manifest["metadata"]
    return manifest | {"metadata": {"uid": f"uid-{meta['name']}", "creationTimestamp": CREATED, **meta}}


def node(name, cpu=8, memory="32Gi", **fields):
    size = {"cpu": cpu, "memory": memory, "pods": 110}
    meta = {"labels": {"kubernetes.io/hostname": name}}
    return live(thing("v1", "Node", name, meta, status={"allocatable": size, "capacity": size}, **fields))


def spec(requests=None, limits=None, **fields):
    resources = {"requests": requests or {}, "limits": limits or {}}
    return {"containers": [{"name": "main", "image": "app:1", "resources": resources}], **fields}


def pod(name, pod_spec=None, meta=None, **fields):
    return thing("v1", "Pod", name, {"namespace": "lab", **(meta or {})}, spec=pod_spec or spec(), **fields)


def owned_by(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}]}


def running(name, on, meta=None, **fields):
    return live(pod(name, spec({"cpu": 1}, nodeName=on, priority=0, **fields), meta, status={"phase": "Running"}))


def deployment(name, replicas, pod_spec=None, kind="Deployment", meta=None, **fields):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec or spec({"cpu": 1})}
    fields |= {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return thing("apps/v1", kind, name, {"namespace": "lab", **(meta or {})}, spec=fields)


def volcano_job(name, *tasks, **fields):
    return thing("batch.volcano.sh/v1alpha1", "Job", name, {"namespace": "lab"}, spec={"tasks": tasks, **fields})


def task(name, replicas, pod_spec, **fields):
    return {"name": name, "replicas": replicas, "template": {"spec": pod_spec}, **fields}


def priority_class(name, value, **fields):
    return thing("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def assumed(cluster, words):
    """The pods of the one assumption that has these words."""
    (found,) = [each for each in cluster.assumptions if words in each.feature]
    return list(found.pods)
