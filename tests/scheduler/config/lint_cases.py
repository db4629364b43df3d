"""Configs with a mistake, each beside a near miss that has none: the code, the config, and the near miss."""

from tests.scheduler.config.configs import KUBE_HEAD, METRICS, args, fit, kube, points, setup_of, volcano, with_queue
from tests.support.builders import GPU

FATAL = "config-fatal"


def pair(code, make, text, wrong, right, **fields):
    """`text` has a `%s` for the part that differs."""
    return code, make(text % wrong, **fields), make(text % right, **fields)


def argued(code, plugin, text, wrong, right, **fields):
    return pair(code, volcano, f"{plugin}, arguments: {{{text}}}", wrong, right, **fields)


def with_args(code, plugin, text, wrong, right):
    return pair(code, lambda written: args(plugin, written), text, wrong, right)


def queued(code, plugin, text, wrong, right, **fields):
    return pair(code, lambda spec: with_queue(volcano(plugin, **fields), spec), text, wrong, right)


def top(text):
    return kube(more=text)


SHUFFLE = {"actions": "allocate, backfill, shuffle"}
THRESHOLD = "metricsPeriod: 10m, strategies: [{name: lowNodeUtilization, params: {thresholds: {cpu: %s}}}]"
VGPU = "deviceshare.VGPUEnable: true"

VOLCANO = {
    "quoted-weight": argued("weight-ignored", "binpack", "binpack.weight: %s", '"10"', "10"),
    "fractional-weight": argued("weight-ignored", "nodeorder", "nodeaffinity.weight: %s", "1.5", "2"),
    "negative-resource": argued("weight-ignored", "binpack", "binpack.cpu: %s", "-1", "0"),
    "misspelt-key": argued("unknown-key", "binpack", "binpack.%s: 3", "wieght", "weight"),
    "misspelt-flag": pair("unknown-key", volcano, "pdb, %s: false", "enableVictim", "enabledVictim"),
    "misspelt-plugin": pair("unknown-key", volcano, "%s", "binpak", "binpack"),
    "outside-arguments": pair(
        "unknown-key", volcano, "binpack, %s", "binpack.weight: 3", "arguments: {binpack.weight: 3}"
    ),
    "misspelt-configuration": pair(
        "unknown-key", lambda more: volcano(more=more), "configurations: [{name: %s}]", "alocate", "allocate"
    ),
    "repeated-key": argued("key-repeated", "binpack", "binpack.cpu: 2, binpack.%s: 3", "cpu", "memory"),
    "unknown-action": (FATAL, volcano(actions="alocate, backfill"), volcano(actions="allocate,backfill")),
    "empty-action": (FATAL, volcano(actions="allocate, backfill,"), volcano(actions="allocate , backfill")),
    "actions-as-a-list": (FATAL, volcano(actions="[allocate, backfill]"), volcano()),
    "quoted-flag": pair(FATAL, volcano, "drf, enablePreemptable: %s", '"false"', "no"),
    "drf-hierarchy": pair(
        FATAL, lambda plugin: volcano("drf, enableHierarchy: true", plugin), "%s", "proportion", "capacity"
    ),
    "resources-as-a-list": argued("value-ignored", "binpack", "binpack.resources: %s", f"[{GPU}]", GPU),
    "unlisted-resource": argued(
        "weight-ignored", "binpack", f"binpack.resources: %s, binpack.resources.{GPU}: 5", "a.io/b", GPU
    ),
    "packing-cancels": pair(
        "scores-cancel", lambda plugin: volcano("nodeorder", plugin), "binpack, arguments: {binpack.weight: %s}", 1, 10
    ),
    "selectorspread": argued("unknown-key", "nodeorder", "%s.weight: 1", "selectorspread", "podtopologyspread"),
    "usage-weight": argued("unknown-key", "usage", "%s: 7", "weight", "usage.weight", more=METRICS),
    "usage-memory": argued("unknown-key", "usage", "thresholds: {%s: 70}", "memory", "mem", more=METRICS),
    "nodepoolaffinity": ("unknown-key", volcano("nodepoolaffinity"), volcano("nodepoolaffinity", flavour="cce")),
    "usage-threshold": argued("weight-ignored", "usage", "thresholds: {cpu: %s}", "70.0", "70", more=METRICS),
    "usage-no-weights": argued("weight-ignored", "usage", "cpu.weight: 0, memory.weight: %s", 0, 1, more=METRICS),
    "usage-no-metrics": ("plugin-idle", volcano("usage"), volcano("usage", more=METRICS)),
    "no-shuffle": (
        "plugin-idle",
        volcano("rescheduling, arguments: {metricsPeriod: 10m}", more=METRICS),
        volcano("rescheduling, arguments: {metricsPeriod: 10m}", more=METRICS, **SHUFFLE),
    ),
    "metrics-period": argued("plugin-idle", "rescheduling", "metricsPeriod: %s", "5m", "10m", more=METRICS, **SHUFFLE),
    "rescheduling-no-metrics": (
        "plugin-idle",
        volcano("rescheduling, arguments: {metricsPeriod: 10m}", **SHUFFLE),
        volcano("rescheduling, arguments: {metricsPeriod: 10m}", more=METRICS, **SHUFFLE),
    ),
    "rescheduling-threshold": argued(FATAL, "rescheduling", THRESHOLD, "20.5", "20", **SHUFFLE),
    "pdb-shuffles": pair("shuffle-evicts-all", volcano, "pdb, enabledVictim: %s", "true", "false", **SHUFFLE),
    "drf-overrides": pair(
        "victim-tiers", volcano, "drf, enablePreemptable: %s", "true", "false", actions="allocate, preempt"
    ),
    "proportion-overrides": (
        "victim-tiers",
        volcano("proportion", actions="allocate, reclaim"),
        volcano(first="gang, proportion", actions="allocate, reclaim"),
    ),
    "no-backfill": ("action-missing", volcano(actions="enqueue, allocate"), volcano(actions="allocate, backfill")),
    "no-gang": ("plugin-missing", volcano(first="priority"), volcano(first="gang")),
    "no-predicates": pair(
        "plugin-missing",
        setup_of,
        "actions: allocate\ntiers: [{plugins: [{name: gang}, {name: %s}]}]",
        "drf",
        "predicates",
    ),
    "two-queue-plugins": ("plugins-conflict", volcano("proportion", "capacity"), volcano("capacity")),
    "plugin-twice": ("plugin-repeated", volcano("binpack", "binpack"), volcano("binpack", "nodeorder")),
    "two-gpu-modes": argued(FATAL, "deviceshare", VGPU + ", deviceshare.GPUSharingEnable: %s", "true", "false"),
    "quoted-volume-weight": argued(FATAL, "predicates", "volumebinding.weight: %s", '"2"', "2.5"),
    "quoted-strategy-weight": argued(FATAL, "resource-strategy-fit", "resourceStrategyFitWeight: %s", '"2"', "2.5"),
    "policy-alone": argued(
        "plugin-idle",
        "deviceshare",
        VGPU + ", deviceshare.SchedulePolicy: binpack%s",
        "",
        ", deviceshare.ScheduleWeight: 5",
    ),
    "weight-alone": argued(
        "weight-ignored",
        "deviceshare",
        VGPU + ", deviceshare.ScheduleWeight: 5%s",
        "",
        ", deviceshare.SchedulePolicy: binpack",
    ),
    "sra-without-weight": argued("plugin-idle", "resource-strategy-fit", "sra: {enable: %s}", "true", "false"),
    "sla-too-late": ("sla-tier", volcano("sla"), volcano("gang", first="sla")),
    "cce-actions": (
        "actions-conflict",
        volcano(actions="enqueue, allocate, preempt", flavour="cce"),
        volcano(actions="enqueue, allocate, preempt"),
    ),
    "cce-default": pair(
        "default-assumed", volcano, "binpack%s", "", ", arguments: {binpack.weight: 10}", flavour="cce"
    ),
    "deserved-under-proportion": queued("deserved-ignored", "proportion", "%s: {cpu: 4}", "deserved", "capability"),
    "deserved-above-limit": queued("queue-refused", "capacity", "deserved: {cpu: %s}, capability: {cpu: 4}", 5, 4),
    "guarantee-alone": queued(
        "queue-refused",
        "capacity",
        "guarantee: {resource: {cpu: 2}}, capability: {cpu: 1}%s",
        "",
        ", capability: {cpu: 2}, deserved: {cpu: 2}",
    ),
    "limit-omits-a-resource": (
        "queue-refused",
        with_queue(volcano("capacity", version="1.14.1"), "deserved: {cpu: 1, memory: 1Gi}, capability: {cpu: 4}"),
        with_queue(volcano("capacity", version="1.14.2"), "deserved: {cpu: 1, memory: 1Gi}, capability: {cpu: 4}"),
    ),
    "webhook-from-1.13": (
        "queue-refused",
        with_queue(volcano("capacity", version="1.13"), "deserved: {cpu: 5}, capability: {cpu: 4}"),
        with_queue(volcano("capacity", version="1.12"), "deserved: {cpu: 5}, capability: {cpu: 4}"),
    ),
}

WEIGHT = "score: {enabled: [{name: NodeAffinity, weight: %s}]}"
CURVE = "type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [%s]}"
SPREAD = "defaultingType: List, defaultConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule, %s}]"
ADDED = (
    "addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [%s]}]}}"
)

# The real one starts on these, and then fails each attempt.
KUBE_BROKEN = {
    "no-pre-filter": pair(FATAL, points, "preFilter: {disabled: [{name: %s}]}", "NodePorts", "NodeAffinity"),
    "no-pre-score": pair(FATAL, points, "preScore: {disabled: [{name: %s}]}", "TaintToleration", "NodeResourcesFit"),
}
KUBE = {
    "zero-weight": pair("weight-ignored", points, WEIGHT, 0, 1),
    "omitted-weight": pair("weight-ignored", points, "score: {enabled: [{name: %s}]}", "NodeAffinity", "ImageLocality"),
    "negative-weight": pair("weight-negative", points, WEIGHT.replace("score", "multiPoint"), -2, 2),
    # TaintToleration's 3 comes before it, unless it is under `score`.
    "negative-sum": pair(FATAL, points, WEIGHT.replace("score", "multiPoint"), -4, -3),
    "negative-first": pair(FATAL, points, WEIGHT, -1, 1),
    "negative-last": pair(
        FATAL, points, "multiPoint: {enabled: [{name: %s, weight: -99}]}", "InterPodAffinity", "ImageLocality"
    ),
    "quoted-weight": pair(FATAL, points, WEIGHT, '"5"', 5),
    "fractional-weight": pair(FATAL, points, WEIGHT, 1.5, 2.0),
    "huge-weight": pair(FATAL, points, WEIGHT, 2**31, 2**31 - 1),
    "misspelt-plugin": pair(FATAL, points, "score: {enabled: [{name: %s}]}", "ImageLocalty", "ImageLocality"),
    "removed-plugin": pair(FATAL, points, "filter: {%s: [{name: EBSLimits}]}", "enabled", "disabled"),
    "wrong-point": pair(FATAL, points, "%s: {enabled: [{name: ImageLocality}]}", "filter", "score"),
    "enabled-twice": pair(FATAL, points, "filter: {enabled: [{name: NodePorts}, {name: %s}]}", "NodePorts", "NodeName"),
    "multi-twice": pair(
        FATAL, points, "multiPoint: {enabled: [{name: NodePorts}, {name: %s}]}", "NodePorts", "NodeName"
    ),
    "no-sorter": pair(FATAL, points, "%s: {disabled: [{name: '*'}]}", "queueSort", "permit"),
    "no-binder": pair(FATAL, points, "multiPoint: {disabled: [{name: %s}]}", "DefaultBinder", "ImageLocality"),
    "config-twice": pair(
        FATAL, kube, "pluginConfig: [{name: NodeAffinity}, {name: %s}]", "NodeAffinity", "InterPodAffinity"
    ),
    "unknown-key": pair(FATAL, top, "%s: 4", "parallelizm", "parallelism"),
    "metadata": pair(FATAL, top, "%s: {}", "metadata", "leaderElection"),
    "repeated-key": pair(FATAL, top, "parallelism: 4\n%s: 4", "parallelism", "podMaxBackoffSeconds"),
    "percentage": pair(FATAL, top, "percentageOfNodesToScore: %s", 101, 100),
    "backoff": pair(FATAL, top, "podInitialBackoffSeconds: %s", 11, 10),
    "beta": pair(FATAL, setup_of, KUBE_HEAD.replace("v1", "%s"), "v1beta3", "v1", version="1.34.3"),
    "miscased-argument": with_args(
        FATAL, "InterPodAffinity", "%s: 5", "HardPodAffinityWeight", "hardPodAffinityWeight"
    ),
    "hard-weight": with_args(FATAL, "InterPodAffinity", "hardPodAffinityWeight: %s", 101, 0),
    "arguments-kind": with_args(FATAL, "InterPodAffinity", "kind: %sArgs", "NodeAffinity", "InterPodAffinity"),
    "no-type": pair(FATAL, fit, "%sresources: [{name: cpu}]", "", "type: MostAllocated, "),
    "misspelt-type": pair(FATAL, fit, "type: %s", "mostAllocated", "MostAllocated"),
    "no-shape": pair(FATAL, fit, CURVE, "", "{utilization: 0, score: 1}"),
    "shape-score": pair(FATAL, fit, CURVE, "{utilization: 0, score: 100}", "{utilization: 0, score: 10}"),
    "resource-weight": pair(FATAL, fit, "type: MostAllocated, resources: [{name: cpu, weight: %s}]", 101, 100),
    "balanced-weight": with_args(
        FATAL, "NodeResourcesBalancedAllocation", "resources: [{name: cpu, weight: %s}]", 2, 0
    ),
    "balanced-twice": with_args(
        FATAL, "NodeResourcesBalancedAllocation", "resources: [{name: cpu}, {name: %s}]", "cpu", "memory"
    ),
    "constraints-need-list": with_args(
        FATAL, "PodTopologySpread", SPREAD.replace("List", "%s", 1).replace(", %s}", ", maxSkew: 1}"), "System", "List"
    ),
    "constraint-selector": with_args(FATAL, "PodTopologySpread", SPREAD, "maxSkew: 1, labelSelector: {}", "maxSkew: 1"),
    "constraint-skew": with_args(FATAL, "PodTopologySpread", SPREAD, "maxSkew: 0", "maxSkew: 1"),
    "operator": with_args(FATAL, "NodeAffinity", ADDED, "{key: a, operator: exists}", "{key: a, operator: Exists}"),
    "no-candidates": with_args(
        FATAL, "DefaultPreemption", "minCandidateNodesPercentage: 0, minCandidateNodesAbsolute: %s", 0, 1
    ),
    "misspelt-disabled": pair(
        "unknown-key", points, "score: {disabled: [{name: %s}]}", "ImageLocalty", "ImageLocality"
    ),
    "misspelt-config": pair("unknown-key", kube, "pluginConfig: [{name: %s}]", "NodeResourceFit", "NodeResourcesFit"),
    "misspelt-resource": pair("unknown-key", fit, "type: MostAllocated, resources: [{name: %s}]", "memmory", "memory"),
    "needless-arguments": with_args("unknown-key", "ImageLocality", "%s", "weight: 5", ""),
    "zero-resource": pair(
        "weight-ignored", fit, "type: MostAllocated, resources: [{name: memory}, {name: cpu, weight: %s}]", 0, 1
    ),
    "idle-shape": pair(
        "value-ignored",
        fit,
        "type: %s, requestedToCapacityRatio: {shape: [{score: 1}]}",
        "MostAllocated",
        "RequestedToCapacityRatio",
    ),
    "filter-goes-too": pair(
        "filter-disabled", points, "%s: {disabled: [{name: TaintToleration}]}", "multiPoint", "score"
    ),
    "resources-replace": pair(
        "resource-unscored", fit, "type: LeastAllocated, resources: [{name: cpu}, {name: %s}]", GPU, "memory"
    ),
    "packing-cancels": pair("scores-cancel", fit, "type: %s", "MostAllocated", "LeastAllocated"),
    "shape-zero": pair("shape-zero", fit, CURVE % "{utilization: 0, score: %s}, {utilization: 100, score: 10}", 0, 1),
    "empty-list": with_args("default-spread-off", "PodTopologySpread", "defaultingType: %s", "List", "System"),
    "unserved-name": pair(
        "scheduler-name-unserved", setup_of, KUBE_HEAD + "profiles: [{schedulerName: %s}]", "mine", "default-scheduler"
    ),
}
# Refused, with no one change that is surely meant.
VOLCANO_INCURABLE = {"volcano-unknown-plugin": pair("unknown-key", volcano, "%s", "zebra", "tdm")}
KUBE_INCURABLE = {
    "unknown-plugin": pair(FATAL, points, "score: {enabled: [{name: %s}]}", "Zebra", "ImageLocality"),
    "nameless-profile": pair(
        FATAL, setup_of, KUBE_HEAD + "profiles: [{schedulerName: a}, {%s}]", "", "schedulerName: b"
    ),
    "profile-twice": pair(FATAL, setup_of, KUBE_HEAD + "profiles: [{schedulerName: a}, {schedulerName: %s}]", "a", "b"),
    "falling-shape": pair(FATAL, fit, CURVE % "{utilization: 50}, {utilization: %s}", 50, 51),
    "values": with_args(FATAL, "NodeAffinity", ADDED, "{key: a, operator: In}", "{key: a, operator: In, values: [b]}"),
    "group-with-slash": with_args(FATAL, "NodeResourcesFit", "ignoredResourceGroups: [%s]", GPU, "nvidia.com"),
    "duration": pair(FATAL, top, "leaderElection: {leaseDuration: %s}", "soon", "20s"),
    "lease": pair(FATAL, top, "leaderElection: {leaseDuration: %s}", "10s", "11s"),
    "lock": pair(FATAL, top, "leaderElection: {resourceLock: %s}", "endpoints", "leases"),
    "volume-timeout": with_args(FATAL, "VolumeBinding", "bindTimeoutSeconds: %s", -1, 0),
    "volume-shape": with_args(FATAL, "VolumeBinding", "%s", "shape: [{score: 1}]", ""),
}
