"""Claims and disks for the pods of StatefulSets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from benchmarks.apps import App
from benchmarks.fleets import kube_object, node_name, zone_name
from scheduler.model.cluster import Manifest
from scheduler.model.nodes import HOSTNAME, ZONE

Disks = Literal["zonal", "local", "unbound"]
"""Bound disks that a zone or a node can reach, or free ones on each node."""

NO_PROVISIONER = "kubernetes.io/no-provisioner"

_CLASS, _DRIVER, _ATTACHMENTS = "data", "ebs.csi.aws.com", 25
_SIZE = {"storage": "10Gi"}
_ACCESS = {"storageClassName": _CLASS, "accessModes": ["ReadWriteOnce"]}


def with_claims(app: App) -> App:
    def volumes(replica: int) -> Manifest:
        return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": _claim_name(app, replica)}}]}

    return replace(app, own_rules=volumes)


def storage_for(apps: Sequence[App], nodes: int, disks: Disks) -> Iterator[Manifest]:
    """A claim and a disk for each pod. The disks are dealt round the nodes, or their zones."""
    provisioner = NO_PROVISIONER if disks == "unbound" else _DRIVER
    api = "storage.k8s.io/v1"
    yield kube_object(api, "StorageClass", _CLASS, provisioner=provisioner, volumeBindingMode="WaitForFirstConsumer")
    for name in map(node_name, range(nodes)):
        driver = {"name": _DRIVER, "nodeID": name, "allocatable": {"count": _ATTACHMENTS}}
        yield kube_object(api, "CSINode", name, spec={"drivers": [driver]})
    claims = ((app.namespace, _claim_name(app, replica)) for app in apps for replica in range(app.replicas))
    for position, (namespace, name) in enumerate(claims):
        key, value = (ZONE, zone_name(position)) if disks == "zonal" else (HOSTNAME, node_name(position % nodes))
        reach = {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}
        yield from _disk_and_claim(namespace, name, reach, is_bound=disks != "unbound")


def _claim_name(app: App, replica: int) -> str:
    return f"data-{app.pod_name(replica)}"


def _disk_and_claim(namespace: str, name: str, reach: Manifest, *, is_bound: bool) -> Iterator[Manifest]:
    disk: Manifest = {**_ACCESS, "capacity": _SIZE, "nodeAffinity": {"required": reach}}
    claim: Manifest = {**_ACCESS, "resources": {"requests": _SIZE}}
    metadata: Manifest = {"namespace": namespace}
    if is_bound:
        disk["csi"] = {"driver": _DRIVER, "volumeHandle": name}
        disk["claimRef"] = {"namespace": namespace, "name": name}
        claim["volumeName"] = name
        metadata["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    yield kube_object("v1", "PersistentVolume", name, spec=disk, status={"phase": "Bound" if is_bound else "Available"})
    status = {"phase": "Bound" if is_bound else "Pending"}
    yield kube_object("v1", "PersistentVolumeClaim", name, metadata, spec=claim, status=status)
