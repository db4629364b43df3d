"""The struct that each kind is validated against."""

from scheduler.formats.objects import nodes, pods, policies, quotas, resource_claims, resource_slices, storage, volcano
from scheduler.formats.objects.metadata import Object
from scheduler.formats.objects.scheduling_groups import SchedulingGroupObject
from scheduler.formats.validation import parse_as
from scheduler.model.cluster import Manifest
from scheduler.model.scheduling_groups import SCHEDULING_GROUP

_STRUCTS: dict[str, type[Object]] = {
    "Node": nodes.NodeObject,
    "CSINode": nodes.CsiNodeObject,
    "NodeMetrics": nodes.NodeMetricsObject,
    "PodMetrics": nodes.PodMetricsObject,
    "Pod": pods.PodObject,
    "PriorityClass": policies.PriorityClassObject,
    "PodDisruptionBudget": policies.BudgetObject,
    "Service": policies.MapSelectorObject,
    "ReplicationController": policies.MapSelectorObject,
    "ReplicaSet": policies.LabelSelectorObject,
    "StatefulSet": policies.LabelSelectorObject,
    "ConfigMap": policies.ConfigMapObject,
    "ResourceQuota": quotas.ResourceQuotaObject,
    "LimitRange": quotas.LimitRangeObject,
    "RuntimeClass": quotas.RuntimeClassObject,
    "PersistentVolume": storage.VolumeObject,
    "PersistentVolumeClaim": storage.ClaimObject,
    "StorageClass": storage.StorageClassObject,
    "CSIDriver": storage.CsiDriverObject,
    "CSIStorageCapacity": storage.StorageCapacityObject,
    "VolumeAttachment": storage.AttachmentObject,
    "DeviceClass": resource_slices.DeviceClassObject,
    "DeviceTaintRule": resource_slices.DeviceTaintRuleObject,
    "ResourceSlice": resource_slices.ResourceSliceObject,
    "ResourceClaim": resource_claims.ResourceClaimObject,
    "ResourceClaimTemplate": resource_claims.ResourceClaimTemplateObject,
    "PodGroup": volcano.PodGroupObject,
    SCHEDULING_GROUP: SchedulingGroupObject,
    "Queue": volcano.QueueObject,
}

Parsed = tuple[Manifest, Object | None]
"""A manifest and, if it is at hand, what `parse_object` returns for it."""


def parse_object(manifest: Manifest) -> Object:
    kind = manifest["kind"]
    if kind == "PodGroup" and str(manifest.get("apiVersion")).startswith("scheduling.k8s.io/"):
        kind = SCHEDULING_GROUP
    return parse_as(manifest, _STRUCTS.get(kind, Object))
