"""Deployments, which make their pods through a ReplicaSet."""

from dataclasses import replace

import msgspec

from scheduler.model.cluster import Manifest
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads import replica_set
from scheduler.snapshot.workloads.plans import Context, Plan, owner_of, short_hash

HASH = "pod-template-hash"


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, replica_set.ReplicaSet)
    meta, spec, source = written.metadata, written.spec, manifest["spec"]
    mark = {HASH: short_hash(msgspec.json.encode(source["template"], order="deterministic"))}
    labels = spec.template.metadata.labels | mark
    owner = owner_of(manifest, meta)
    child = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "name": f"{meta.name}-{mark[HASH]}",
            "namespace": meta.space,
            "labels": labels,
            "annotations": meta.annotations,
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": owner.kind, "name": owner.name, "uid": owner.uid, "controller": True}
            ],
        },
        "spec": {
            "replicas": spec.replicas,
            "selector": source["selector"] | {"matchLabels": spec.selector.match_labels | mark},
            "template": source["template"]
            | {"metadata": {"labels": labels, "annotations": spec.template.metadata.annotations}},
        },
    }
    return replace(replica_set.plan(child, context), children=[child])
