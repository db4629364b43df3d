"""What is kept of nodes, policies, storage, devices and queues. Some of these kinds are not read yet.

A spec is kept whole only where its schema has no place for anything but rules, names and amounts.
"""

from scheduler.snapshot.redaction.filters import Filter, only
from scheduler.snapshot.redaction.metadata import CONDITIONS, METADATA, conditions_with_message, keep_annotations, kind
from scheduler.snapshot.redaction.pods import CLAIM_SPEC, DISKS, POD, POD_TEMPLATE

_CLUSTER = {
    ("", "Pod"): POD,
    ("", "Node"): kind(
        spec=only("unschedulable taints providerID podPreemptionPolicy"),
        # Prometheus knows a node by its address.
        status=only(
            "allocatable capacity images addresses features declaredFeatures runtimeHandlers",
            conditions=CONDITIONS,
            nodeInfo=only("kubeletVersion architecture operatingSystem"),
            volumesAttached=only("name"),
        ),
    ),
    ("", "Namespace"): kind(status=only("phase")),
    ("", "Service"): kind(spec=only("selector")),
    ("", "ConfigMap"): kind("data binaryData immutable"),
    ("", "ResourceQuota"): kind(spec=only("hard scopes scopeSelector"), status=only("hard used")),
    ("", "LimitRange"): kind(spec=only(limits=only("type min max default defaultRequest maxLimitRequestRatio"))),
    ("node.k8s.io", "RuntimeClass"): kind("handler overhead scheduling"),
    ("policy", "PodDisruptionBudget"): kind(
        spec=only("selector minAvailable maxUnavailable unhealthyPodEvictionPolicy"),
        status=only(
            "disruptionsAllowed disruptedPods currentHealthy desiredHealthy expectedPods observedGeneration",
            conditions=CONDITIONS,
        ),
    ),
    ("scheduling.k8s.io", "PriorityClass"): kind("value globalDefault preemptionPolicy"),
    ("scheduling.k8s.io", "PodGroup"): kind("spec", status=only(conditions=CONDITIONS)),
    ("scheduling.k8s.io", "Workload"): kind("spec"),
    ("metrics.k8s.io", "NodeMetrics"): kind("timestamp window usage"),
    ("metrics.k8s.io", "PodMetrics"): kind("timestamp window", containers=only("name usage")),
}

_STORAGE = {
    ("", "PersistentVolume"): kind(
        spec=only(
            "capacity accessModes nodeAffinity storageClassName volumeAttributesClassName volumeMode"
            " persistentVolumeReclaimPolicy",
            claimRef=only("namespace name uid"),
            local=only("path"),
            **DISKS,
        ),
        status=only("phase"),
    ),
    ("", "PersistentVolumeClaim"): kind(spec=CLAIM_SPEC, status=only("phase accessModes capacity")),
    ("storage.k8s.io", "StorageClass"): kind("provisioner volumeBindingMode allowedTopologies reclaimPolicy"),
    ("storage.k8s.io", "CSINode"): kind(spec=only(drivers=only("name allocatable topologyKeys"))),
    ("storage.k8s.io", "CSIDriver"): kind(
        spec=only("attachRequired storageCapacity volumeLifecycleModes preventPodSchedulingIfMissing")
    ),
    ("storage.k8s.io", "CSIStorageCapacity"): kind("storageClassName nodeTopology capacity maximumVolumeSize"),
    ("storage.k8s.io", "VolumeAttachment"): kind(
        spec=only("attacher nodeName", source=only("persistentVolumeName")), status=only("attached")
    ),
}

# A claim's or a class's `config` holds a driver's own parameters, which may be anything.
_DEVICE_CLAIM_SPEC = only(devices=only("requests constraints"))
_DEVICES = {
    ("resource.k8s.io", "DeviceClass"): kind(spec=only("selectors extendedResourceName")),
    ("resource.k8s.io", "DeviceTaintRule"): kind("spec"),
    ("resource.k8s.io", "ResourceSlice"): kind("spec"),
    ("resource.k8s.io", "ResourceClaim"): kind(
        spec=_DEVICE_CLAIM_SPEC,
        status=only(
            "reservedFor",
            allocation=only("nodeSelector allocationTimestamp", devices=only("results")),
            devices=only("driver pool device shareID", conditions=CONDITIONS),
        ),
    ),
    ("resource.k8s.io", "ResourceClaimTemplate"): kind(spec=only(metadata=METADATA, spec=_DEVICE_CLAIM_SPEC)),
}

_VOLCANO = {
    # A rollout may write any key of a Queue's spec, and must know what it replaces.
    ("scheduling.volcano.sh", "Queue"): kind(
        "spec", status=only("state allocated reservation pending inqueue running completed unknown")
    ),
    ("scheduling.volcano.sh", "PodGroup"): kind(
        spec=only("queue priorityClassName minMember minTaskMember minResources networkTopology subGroupPolicy"),
        status=only("phase running succeeded failed", conditions=conditions_with_message("Unschedulable")),
    ),
    ("nodeinfo.volcano.sh", "Numatopology"): kind(spec=only("policies numares cpuDetail resReserved podAllocations")),
    ("shard.volcano.sh", "NodeShard"): kind(spec=only("nodesDesired"), status=only("nodesInUse")),
    ("topology.volcano.sh", "HyperNode"): kind(spec=only("tier tierName members")),
}

_KUEUE_QUEUE = kind(
    "spec",
    status=only(
        "flavorsReservation flavorsUsage flavorUsage fairSharing pendingWorkloads reservingWorkloads admittedWorkloads",
        conditions=conditions_with_message("Active"),
    ),
)
_KUEUE = {
    **{("kueue.x-k8s.io", name): _KUEUE_QUEUE for name in ("ClusterQueue", "LocalQueue", "Cohort")},
    ("kueue.x-k8s.io", "ResourceFlavor"): kind(spec=only("nodeLabels nodeTaints tolerations topologyName")),
    ("kueue.x-k8s.io", "Topology"): kind(spec=only("levels")),
    ("kueue.x-k8s.io", "WorkloadPriorityClass"): kind("value"),
    ("kueue.x-k8s.io", "AdmissionCheck"): kind(spec=only("controllerName"), status=only(conditions=CONDITIONS)),
    ("kueue.x-k8s.io", "Workload"): kind(
        spec=only(
            "queueName active priority priorityClassName priorityClassSource priorityClassRef"
            " maximumExecutionTimeSeconds preemptionGates",
            podSets=only("name count minCount topologyRequest", template=POD_TEMPLATE),
        ),
        status=only(
            "admission requeueState reclaimablePods resourceRequests accumulatedPastExecutionTimeSeconds"
            # v1beta1 spells it so.
            " accumulatedPastExexcutionTimeSeconds preemptionGates unhealthyNodes clusterName",
            admissionChecks=only(
                "name state lastTransitionTime requeueAfterSeconds retryCount",
                podSetUpdates=only("name labels nodeSelector tolerations", annotations=keep_annotations),
            ),
            conditions=conditions_with_message("QuotaReserved", "Preempted"),
        ),
    ),
}

_NODE_CLAIM_SPEC = only("requirements resources taints startupTaints nodeClassRef expireAfter terminationGracePeriod")
_KARPENTER = {
    ("karpenter.sh", "NodePool"): kind(
        spec=only("limits weight replicas disruption", template=only(metadata=METADATA, spec=_NODE_CLAIM_SPEC)),
        status=only("resources nodes", conditions=CONDITIONS),
    ),
    ("karpenter.sh", "NodeOverlay"): kind(spec=only("requirements weight capacity price priceAdjustment")),
    ("karpenter.sh", "NodeClaim"): kind(
        spec=_NODE_CLAIM_SPEC,
        status=only("nodeName providerID allocatable capacity lastPodEventTime", conditions=CONDITIONS),
    ),
}

OBJECTS: dict[tuple[str, str], Filter] = _CLUSTER | _STORAGE | _DEVICES | _VOLCANO | _KUEUE | _KARPENTER
