"""Volcano's plugins and actions: their keys, defaults and rules, by version and flavour."""

from collections.abc import Callable
from typing import Any

from scheduler.config import borrowed
from scheduler.config.arguments import Argument, PerResource, Standing
from scheduler.config.controls import Slider
from scheduler.config.entries import Entry, PluginEntry
from scheduler.config.resolved import Version
from scheduler.config.versions import Release, Span
from scheduler.filters.node_affinity import RequiredNodeAffinity
from scheduler.filters.pod_affinity import RequiredPodAffinity
from scheduler.filters.ports import NodePorts
from scheduler.filters.resources import PodCount
from scheduler.filters.spread import HardSpread
from scheduler.filters.taints import TaintToleration
from scheduler.filters.unschedulable import NodeUnschedulable
from scheduler.filters.volumes import VolumeBinding, VolumeZone
from scheduler.scorers.allocation import Allocation
from scheduler.scorers.balance import BalancedAllocation
from scheduler.scorers.binpack import Binpack
from scheduler.scorers.images import ImageLocality
from scheduler.scorers.node_affinity import PreferredNodeAffinity
from scheduler.scorers.pod_affinity import PreferredPodAffinity
from scheduler.scorers.selector_spread import SelectorSpread
from scheduler.scorers.spread import SoftSpread
from scheduler.scorers.taints import PreferUntainted
from scheduler.volcano.fields import Duration, Passed, Strategies
from scheduler.volcano.node_plugins import NODE_PLUGINS
from scheduler.volcano.node_plugins.usage import check_metrics
from scheduler.volcano.versions import kubernetes_of

RECORDED, SOURCE, UNMODELLED = Standing.RECORDED, Standing.SOURCE, Standing.UNMODELLED
NPU_PREFIX = "volcano-npu_"

_VICTIMS = ("Preemptable", "Reclaimable")
_QUEUE_HOOKS = ("QueueOrder", "Reclaimable", "Preemptive", "Allocatable", "JobEnqueued")
_SELECTOR_SPREAD = Span(before=(1, 9), always_in="cce")
_HYPERNODE_FILL = Span(since=(1, 14))


def _borrowed(fact: Callable[[Version], Any]) -> Callable[[Release], Any]:
    return lambda release: fact(kubernetes_of(release.version))


def _raised_in_1_8(weight: int) -> Callable[[Release], int]:
    return lambda release: weight if release.version >= (1, 8) or release.flavour == "cce" else 1


def _switch(name: str, label: str, since: tuple[int, ...] = (1, 8)) -> Argument:
    return Argument(f"predicate.{name}Enable", True, span=Span(since), standing=SOURCE, label=f"Filter by {label}")


_NODEORDER = {
    "leastrequested": Entry(
        Allocation, weight=Argument("leastrequested.weight", 1, label="Least requested"), strategy="LeastAllocated"
    ),
    "mostrequested": Entry(
        Allocation, weight=Argument("mostrequested.weight", 0, label="Most requested"), strategy="MostAllocated"
    ),
    "balancedresource": Entry(
        BalancedAllocation,
        weight=Argument("balancedresource.weight", 1),
        resources=("cpu", "memory", "nvidia.com/gpu"),
        skips_unrequested=_borrowed(borrowed.balance_skips_unrequested),
        pod_level=False,
    ),
    "nodeaffinity": Entry(
        PreferredNodeAffinity,
        weight=Argument("nodeaffinity.weight", _raised_in_1_8(2)),
        normalised=lambda release: release.version >= (1, 15, 1),
    ),
    "podaffinity": Entry(
        PreferredPodAffinity,
        weight=Argument("podaffinity.weight", _raised_in_1_8(2)),
        hard_weight=0,
        listed_only=True,
        unlabelled_too=_borrowed(borrowed.matches_unlabelled_namespaces),
    ),
    "tainttoleration": Entry(PreferUntainted, weight=Argument("tainttoleration.weight", _raised_in_1_8(3))),
    "imagelocality": Entry(ImageLocality, weight=Argument("imagelocality.weight", 1)),
    "podtopologyspread": Entry(
        SoftSpread,
        weight=Argument("podtopologyspread.weight", 2),
        counts_hosts=lambda release: not (1, 13) <= release.version < (1, 15, 1),
    ),
    "selectorspread": Entry(
        SelectorSpread,
        when=lambda release: release in _SELECTOR_SPREAD,
        weight=Argument("selectorspread.weight", 0, span=_SELECTOR_SPREAD),
    ),
}

_PREDICATES = {
    "PodCount": Entry(PodCount),
    "NodeUnschedulable": Entry(NodeUnschedulable),
    "NodeAffinity": Entry(RequiredNodeAffinity, when=_switch("NodeAffinity", "node affinity"), narrows=False),
    "TaintToleration": Entry(
        TaintToleration, when=_switch("TaintToleration", "taints"), names_taint=_borrowed(borrowed.names_taint)
    ),
    "NodePorts": Entry(
        NodePorts, when=_switch("NodePorts", "host ports"), sidecars=_borrowed(borrowed.counts_sidecar_ports)
    ),
    "InterPodAffinity": Entry(
        RequiredPodAffinity,
        when=_switch("PodAffinity", "pod affinity"),
        listed_only=True,
        unlabelled_too=_borrowed(borrowed.matches_unlabelled_namespaces),
    ),
    "VolumeZone": Entry(VolumeZone, when=_switch("VolumeZone", "volumes' zones")),
    "PodTopologySpread": Entry(HardSpread, when=_switch("PodTopologySpread", "topology spread")),
    "VolumeBinding": Entry(
        VolumeBinding,
        when=_switch("VolumeBinding", "volumes' node affinity", (1, 12)),
        reason=_borrowed(borrowed.volume_affinity_reason),
    ),
}

_OTHER_PREDICATES = (
    Passed("predicate.NodeVolumeLimitsEnable", Span((1, 8))),
    Argument("predicate.CacheEnable", False, standing=UNMODELLED, decisive=False),
    Argument("predicate.GPUSharingEnable", False, span=Span(before=(1, 9)), standing=UNMODELLED, decisive=False),
    Argument("predicate.GPUNumberEnable", False, span=Span(before=(1, 9)), standing=UNMODELLED, decisive=False),
    Argument("predicate.VGPUEnable", False, span=Span((1, 8), (1, 9)), standing=UNMODELLED, decisive=False),
    Passed("predicate.NodeLockEnable", Span((1, 8), (1, 9))),
    Argument("predicate.ProportionalEnable", False, span=Span(before=(1, 13)), standing=UNMODELLED),
    Passed("predicate.resources", Span(before=(1, 13)), family=True),
    Passed("predicate.DynamicResourceAllocationEnable", Span((1, 12), (1, 15))),
    Argument("volumebinding.weight", 1, span=Span((1, 12)), standing=UNMODELLED, decisive=False, truncates=True),
    Passed("volumebinding.bindTimeoutSeconds", Span((1, 12))),
    Passed("volumebinding.shape", Span((1, 12))),
    Passed("dynamicresources.filterTimeoutSeconds", Span((1, 14))),
)

PLUGINS: dict[str, PluginEntry] = {
    "priority": PluginEntry(
        RECORDED,
        "Takes jobs and pods of higher priority first, and lets them preempt lower ones.",
        hooks=("JobOrder", "TaskOrder", "Preemptable", "JobStarving"),
    ),
    "gang": PluginEntry(
        RECORDED,
        "Binds a job's pods only once enough of them fit.",
        hooks=("JobOrder", "JobReady", "JobPipelined", "JobStarving", *_VICTIMS),
    ),
    "conformance": PluginEntry(SOURCE, "Shields system pods from eviction.", hooks=_VICTIMS),
    "pdb": PluginEntry(
        SOURCE, "Keeps evictions within disruption budgets.", span=Span((1, 9)), hooks=(*_VICTIMS, "Victim")
    ),
    "sla": PluginEntry(
        SOURCE,
        "Lets a job that has waited too long go first.",
        arguments=(Duration("sla-waiting-time", "", label="Longest wait", note="Such as 1h30m."),),
        hooks=("JobOrder", "JobEnqueued", "JobPipelined"),
    ),
    "overcommit": PluginEntry(
        RECORDED,
        "Admits jobs only while the cluster could hold them, with a margin.",
        arguments=(Argument("overcommit-factor", 1.2, standing=SOURCE, low=1, label="Overcommit factor"),),
        hooks=("JobEnqueued",),
    ),
    "drf": PluginEntry(
        RECORDED, "Takes the job with the smallest dominant share first.", hooks=("JobOrder", "Preemptable")
    ),
    "predicates": PluginEntry(
        RECORDED, "Applies Kubernetes' filters.", filters=_PREDICATES, arguments=_OTHER_PREDICATES
    ),
    "proportion": PluginEntry(
        RECORDED, "Shares the cluster among queues by their weights.", hooks=(*_QUEUE_HOOKS, "Overused")
    ),
    "capacity": PluginEntry(
        RECORDED,
        "Gives each queue its deserved amount, and lets it borrow up to its limit.",
        span=Span((1, 9)),
        arguments=(
            Argument("ancestorReclaimLevel", 0, span=Span((1, 15)), standing=UNMODELLED, decisive=False),
            Passed("capacity.DynamicResourceAllocationEnable", Span((1, 15))),
            Passed("capacity.DRAConsumableCapacityEnable", Span((1, 15))),
        ),
        hooks=(*_QUEUE_HOOKS, "Hierarchy"),
    ),
    "nodeorder": PluginEntry(RECORDED, "Applies Kubernetes' scores.", scorers=_NODEORDER),
    "binpack": PluginEntry(
        RECORDED,
        "Prefers the nodes that a pod would leave fullest.",
        scorers={
            "binpack": Entry(
                Binpack,
                weight=Argument("binpack.weight", lambda release: 10 if release.flavour == "cce" else 1),
                resources=PerResource("binpack", {"cpu": 1, "memory": 1}),
            )
        },
    ),
    **NODE_PLUGINS,
    "nodegroup": PluginEntry(
        RECORDED,
        "Ties queues to groups of nodes.",
        span=Span((1, 9)),
        arguments=(
            Argument("strict", True, span=Span((1, 13)), label="Refuse nodes without a group"),
            Argument("enablePreferredOrder", False, span=Span((1, 15)), standing=SOURCE, label="Rank preferred groups"),
        ),
        hooks=("Predicate", "NodeOrder", "Hierarchy"),
    ),
    "network-topology-aware": PluginEntry(
        RECORDED,
        "Keeps a job's pods close together in the network.",
        span=Span((1, 12)),
        arguments=(
            Argument("weight", 1, standing=SOURCE, low=0, slider=Slider("Network topology", 0, 100)),
            PerResource(
                "hypernode.binpack", {"cpu": 1, "memory": 1}, _HYPERNODE_FILL, Slider("Resource weight", 0, 20), SOURCE
            ),
            Argument(
                "hypernode.binpack.normal-pod.enable",
                True,
                span=_HYPERNODE_FILL,
                standing=SOURCE,
                label="Pack other pods by HyperNode",
            ),
            Argument(
                "hypernode.binpack.normal-pod.fading",
                0.8,
                span=_HYPERNODE_FILL,
                standing=SOURCE,
                low=0,
                label="Fading by tier",
            ),
            Passed("hypernode.gradient.evict.max-hypernodes", Span((1, 15))),
        ),
        hooks=("NodeOrder", "HyperNodeOrder", "HyperNodeGradient"),
    ),
    "rescheduling": PluginEntry(
        SOURCE,
        "Offers the pods of busy nodes to the shuffle action.",
        arguments=(
            Duration("interval", "5m", label="Interval", unfit="fatal"),
            Argument("metricsPeriod", "5m", label="Period of the metrics", unfit="fatal"),
            Strategies(),
        ),
        hooks=("Victim",),
        check=check_metrics,
    ),
    f"{NPU_PREFIX}VERSION": PluginEntry(
        SOURCE,
        "Ascend MindCluster's placement and fault rescheduling.",
        hooks=("TaskOrder", "JobReady", "JobPipelined", "JobEnqueued", "Predicate", "NodeOrder"),
    ),
    **dict.fromkeys(("cdp", "extender", "resourcequota", "task-topology", "tdm"), PluginEntry(UNMODELLED)),
    **dict.fromkeys(
        (
            "cce-gpu-topology-predicate",
            "cce-gpu-topology-priority",
            "cce-gpu",
            "xgpu",
            "nodelocalvolume",
            "nodeemptydirvolume",
            "nodeCSIscheduling",
            "networkresource",
            "lifecycle",
            "oversubscription",
        ),
        PluginEntry(UNMODELLED, span=Span(flavour="cce")),
    ),
}

_ERROR_CACHE = Argument("predicateErrorCacheEnable", True, span=Span((1, 10)), standing=SOURCE)
_TOPOLOGY_AWARE = Span((1, 13))
_PREEMPT_TUNING = (
    "topologyAwarePreemptWorkerNum",
    "minCandidateNodesPercentage",
    "minCandidateNodesAbsolute",
    "maxCandidateNodesAbsolute",
)

ACTIONS: dict[str, PluginEntry] = {
    "enqueue": PluginEntry(RECORDED),
    "allocate": PluginEntry(RECORDED, arguments=(_ERROR_CACHE,)),
    "backfill": PluginEntry(RECORDED, arguments=(_ERROR_CACHE,)),
    "preempt": PluginEntry(
        RECORDED,
        arguments=(
            _ERROR_CACHE,
            Argument("enableTopologyAwarePreemption", False, span=_TOPOLOGY_AWARE, standing=UNMODELLED, decisive=False),
            *(Passed(key, _TOPOLOGY_AWARE) for key in _PREEMPT_TUNING),
        ),
    ),
    "reclaim": PluginEntry(RECORDED, arguments=(_ERROR_CACHE,)),
    "shuffle": PluginEntry(SOURCE),
    "gangpreempt": PluginEntry(UNMODELLED, span=Span((1, 15))),
    "gangreclaim": PluginEntry(UNMODELLED, span=Span((1, 15))),
}

# The NPU plugin reads these from `configurations`, by itself.
_NPU_DEFAULTS = {
    "grace-over-time": 900,
    "super-pod-size": 48,
    "reserve-nodes": 2,
    "prefer-previous-node": False,
    "forceEnqueue": True,
}
NPU_PARAMETERS = PluginEntry(SOURCE, arguments=tuple(Argument(*each) for each in _NPU_DEFAULTS.items()))


def entry_of(name: str) -> PluginEntry | None:
    return PLUGINS.get(f"{NPU_PREFIX}VERSION" if name.startswith(NPU_PREFIX) else name)
