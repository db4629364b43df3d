"""The struct that each kind is checked against."""

from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders import nodes, pods, policies, quotas, storage, volcano
from scheduler.snapshot.builders.metadata import Object
from scheduler.snapshot.validation import typed

_STRUCTS: dict[str, type[Object]] = {
    "Node": nodes.NodeObject,
    "CSINode": nodes.CsiNodeObject,
    "NodeMetrics": nodes.NodeMetricsObject,
    "PodMetrics": nodes.PodMetricsObject,
    "Pod": pods.PodObject,
    "PriorityClass": policies.PriorityClassObject,
    "PodDisruptionBudget": policies.BudgetObject,
    "Service": policies.SelectingObject,
    "ReplicationController": policies.SelectingObject,
    "ReplicaSet": policies.SetObject,
    "StatefulSet": policies.SetObject,
    "ConfigMap": policies.ConfigMapObject,
    "ResourceQuota": quotas.ResourceQuotaObject,
    "LimitRange": quotas.LimitRangeObject,
    "PersistentVolume": storage.VolumeObject,
    "PersistentVolumeClaim": storage.ClaimObject,
    "StorageClass": storage.StorageClassObject,
    "PodGroup": volcano.GroupObject,
    "Queue": volcano.QueueObject,
}


def parse_object(manifest: Manifest) -> Object:
    return typed(manifest, _STRUCTS.get(manifest["kind"], Object))
