"""Deployments, which make their pods through a ReplicaSet."""

from dataclasses import replace

import msgspec

from scheduler.allow_lists.workloads import REPLICATED
from scheduler.formats.api_resources import Resource
from scheduler.model.cluster import Manifest
from scheduler.workloads import replica_set
from scheduler.workloads.base import WorkloadKind
from scheduler.workloads.common import ReplicaController
from scheduler.workloads.plans import Context, Plan, owned_by, parse_workload, short_hash

HASH = "pod-template-hash"


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = parse_workload(manifest, replica_set.ReplicaSetSpec)
    source = manifest["spec"]
    mark = {HASH: short_hash(msgspec.json.encode(source["template"], order="deterministic"))}
    labels = spec.template.metadata.labels | mark
    metadata = {"name": f"{meta.name}-{mark[HASH]}", "labels": labels, "annotations": meta.annotations}
    child = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": metadata | owned_by("apps/v1", "Deployment", meta),
        "spec": {
            "replicas": spec.replicas,
            "selector": source["selector"] | {"matchLabels": spec.selector.match_labels | mark},
            "template": source["template"]
            | {"metadata": {"labels": labels, "annotations": spec.template.metadata.annotations}},
        },
    }
    return replace(replica_set.plan(child, context), children=[child])


_RESOURCE = Resource("Deployment", "apps/v1", "deployments")
KIND = WorkloadKind(
    _RESOURCE, plan, ReplicaController, REPLICATED, has_scale=True, keeps_replicas=True, made_by_operators=True
)
