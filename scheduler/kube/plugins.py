"""kube-scheduler's plugins, in the order of its default `multiPoint`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scheduler.config import borrowed
from scheduler.config.arguments import Argument, Documented, Standing
from scheduler.config.entries import Entry, PluginEntry
from scheduler.config.resolved import Version
from scheduler.config.versions import ALWAYS, Release, Span
from scheduler.filters.node_affinity import RequiredNodeAffinity
from scheduler.filters.pod_affinity import RequiredPodAffinity
from scheduler.filters.ports import NodePorts
from scheduler.filters.resources import NodeResourcesFit
from scheduler.filters.spread import HardSpread
from scheduler.filters.taints import TaintToleration
from scheduler.filters.unschedulable import NodeUnschedulable
from scheduler.filters.volumes import VolumeBinding, VolumeRestrictions, VolumeZone
from scheduler.kube.fields import ADDED_AFFINITY, DEFAULT_CONSTRAINTS, Ignored, Part, Passed
from scheduler.kube.resources import BALANCED_RESOURCES, RESOURCE_WEIGHTS, SHAPE, STRATEGY
from scheduler.scorers.allocation import Allocation
from scheduler.scorers.balance import BalancedAllocation
from scheduler.scorers.images import ImageLocality
from scheduler.scorers.node_affinity import PreferredNodeAffinity
from scheduler.scorers.pod_affinity import PreferredPodAffinity
from scheduler.scorers.spread import SoftSpread
from scheduler.scorers.taints import PreferUntainted

RECORDED, SOURCE, UNMODELLED = Standing.RECORDED, Standing.SOURCE, Standing.UNMODELLED
PREPARES = {"preFilter": "filter", "preScore": "score"}

_BOTH = tuple(PREPARES)


@dataclass(frozen=True)
class KubePlugin(PluginEntry):
    """Its filter and its scorer go by the plugin's name. The scorer's `weight` is the default one."""

    default: Span | None = ALWAYS
    """The releases that enable it unasked."""
    needs: tuple[str, ...] = ()
    """Those of `preFilter` and `preScore` without which its filter or score ends every attempt in an error."""

    @cached_property
    def points(self) -> tuple[str, ...]:
        return (*self.hooks, *self.needs, *["filter"] * bool(self.filters), *["score"] * bool(self.scorers))

    @property
    def weight(self) -> int:
        return next((entry.fields["weight"] for entry in self.scorers.values()), 1)

    @property
    def takes_arguments(self) -> bool:
        return bool(super().documented())

    def documented(self) -> list[Documented]:
        return [Documented("weight", self.weight, self.standing)] * bool(self.scorers) + super().documented()


def _by_version(fact: Callable[[Version], Any]) -> Callable[[Release], Any]:
    return lambda release: fact(release.version)


_UNLABELLED_TOO = _by_version(borrowed.matches_unlabelled_namespaces)
MIN_PERCENTAGE = Argument(
    "minCandidateNodesPercentage", 10, standing=SOURCE, low=0, high=100, unfit="fatal", label="Percent of nodes to try"
)
MIN_NODES = Argument(
    "minCandidateNodesAbsolute", 100, standing=SOURCE, low=0, unfit="fatal", label="Fewest nodes to try"
)

PLUGINS: dict[str, KubePlugin] = {
    "SchedulingGates": KubePlugin(SOURCE, "Holds back pods that have scheduling gates.", hooks=("preEnqueue",)),
    "PrioritySort": KubePlugin(RECORDED, "Takes pods of higher priority first.", hooks=("queueSort",)),
    "NodeUnschedulable": KubePlugin(
        RECORDED, "Keeps pods off cordoned nodes.", filters={"NodeUnschedulable": Entry(NodeUnschedulable)}
    ),
    "NodeName": KubePlugin(SOURCE, "Holds a pod to the node that it names.", hooks=("filter",)),
    "TaintToleration": KubePlugin(
        RECORDED,
        "Keeps pods off nodes whose taints they do not tolerate.",
        filters={"TaintToleration": Entry(TaintToleration, names_taint=_by_version(borrowed.names_taint))},
        scorers={"TaintToleration": Entry(PreferUntainted, weight=3)},
        needs=("preScore",),
    ),
    "NodeAffinity": KubePlugin(
        RECORDED,
        "Follows node selectors and node affinity.",
        filters={"NodeAffinity": Entry(RequiredNodeAffinity, added=Part(ADDED_AFFINITY, lambda each: each.required))},
        scorers={
            "NodeAffinity": Entry(
                PreferredNodeAffinity, weight=2, added=Part(ADDED_AFFINITY, lambda each: each.preferred)
            )
        },
        hooks=_BOTH,
    ),
    "NodePorts": KubePlugin(
        RECORDED,
        "Keeps apart pods that want the same host port.",
        filters={"NodePorts": Entry(NodePorts, sidecars=_by_version(borrowed.counts_sidecar_ports))},
        needs=("preFilter",),
    ),
    "NodeResourcesFit": KubePlugin(
        RECORDED,
        "Keeps pods off nodes without room, and scores how full the others would be.",
        filters={
            "NodeResourcesFit": Entry(
                NodeResourcesFit,
                ignored=Ignored("ignoredResources", "Extended resources to ignore"),
                ignored_groups=Ignored("ignoredResourceGroups", "Groups of resources to ignore", groups=True),
                oversize_incurable=lambda release: release.version >= (1, 34),
            )
        },
        scorers={
            "NodeResourcesFit": Entry(Allocation, weight=1, strategy=STRATEGY, resources=RESOURCE_WEIGHTS, shape=SHAPE)
        },
        hooks=("preScore",),
        needs=("preFilter",),
    ),
    "VolumeRestrictions": KubePlugin(
        SOURCE,
        "Lets one pod at a time use a ReadWriteOncePod claim.",
        filters={"VolumeRestrictions": Entry(VolumeRestrictions)},
        needs=("preFilter",),
    ),
    **dict.fromkeys(
        ("EBSLimits", "GCEPDLimits", "AzureDiskLimits"),
        KubePlugin(UNMODELLED, span=Span(before=(1, 31)), hooks=("preFilter", "filter")),
    ),
    "CinderLimits": KubePlugin(UNMODELLED, span=Span(before=(1, 31)), hooks=("preFilter", "filter"), default=None),
    "NodeVolumeLimits": KubePlugin(UNMODELLED, hooks=("preFilter", "filter")),
    "VolumeBinding": KubePlugin(
        RECORDED,
        "Keeps pods to the nodes that can reach their volumes.",
        filters={"VolumeBinding": Entry(VolumeBinding, reason=_by_version(borrowed.volume_affinity_reason))},
        arguments=(Passed("bindTimeoutSeconds", int), Passed("shape", [{"utilization": int, "score": int}])),
        hooks=("preScore", "score", "reserve", "preBind"),
        needs=("preFilter",),
    ),
    "VolumeZone": KubePlugin(
        SOURCE, "Keeps pods to their volumes' zones.", filters={"VolumeZone": Entry(VolumeZone)}, hooks=("preFilter",)
    ),
    "PodTopologySpread": KubePlugin(
        RECORDED,
        "Spreads pods over hosts, zones and other domains.",
        filters={"PodTopologySpread": Entry(HardSpread, defaults=Part(DEFAULT_CONSTRAINTS, lambda each: each or ()))},
        scorers={"PodTopologySpread": Entry(SoftSpread, weight=2, defaults=DEFAULT_CONSTRAINTS)},
        needs=_BOTH,
    ),
    "InterPodAffinity": KubePlugin(
        RECORDED,
        "Follows pod affinity and anti-affinity.",
        filters={"InterPodAffinity": Entry(RequiredPodAffinity, unlabelled_too=_UNLABELLED_TOO)},
        scorers={
            "InterPodAffinity": Entry(
                PreferredPodAffinity,
                weight=2,
                hard_weight=Argument("hardPodAffinityWeight", 1, low=0, high=100, unfit="fatal"),
                own_terms_needed=Argument(
                    "ignorePreferredTermsOfExistingPods",
                    False,
                    standing=SOURCE,
                    unfit="fatal",
                    label="Score only pods that have preferred terms",
                ),
                unlabelled_too=_UNLABELLED_TOO,
            )
        },
        needs=_BOTH,
    ),
    "DynamicResources": KubePlugin(
        UNMODELLED,
        arguments=(Passed("filterTimeout", str, Span((1, 34))), Passed("bindingTimeout", str, Span((1, 35)))),
        hooks=("preEnqueue", "preFilter", "filter", "postFilter", "score", "reserve", "preBind"),
        default=Span((1, 34)),
    ),
    "DefaultPreemption": KubePlugin(
        RECORDED,
        "Evicts pods of lower priority for one that fits nowhere.",
        arguments=(MIN_PERCENTAGE, MIN_NODES),
        hooks=("preEnqueue", "postFilter"),
    ),
    "NodeResourcesBalancedAllocation": KubePlugin(
        RECORDED,
        "Prefers the nodes whose resources a pod would leave most equally full.",
        scorers={
            "NodeResourcesBalancedAllocation": Entry(
                BalancedAllocation,
                weight=1,
                resources=BALANCED_RESOURCES,
                skips_unrequested=_by_version(borrowed.balance_skips_unrequested),
            )
        },
        hooks=("preScore",),
    ),
    "ImageLocality": KubePlugin(
        RECORDED,
        "Prefers the nodes that have a pod's images.",
        scorers={"ImageLocality": Entry(ImageLocality, weight=1)},
    ),
    "DefaultBinder": KubePlugin(RECORDED, "Binds a pod to the node chosen.", hooks=("bind",)),
}

UNMODELLED_FLAGS = ("emulated-version", "feature-gates")
SETTINGS = {
    "profiles": PluginEntry(
        SOURCE, arguments=(Argument("schedulerName", "default-scheduler"), Argument("percentageOfNodesToScore", 0))
    ),
    **dict.fromkeys(
        ("extenders", "out-of-tree plugins", *(f"--{flag}" for flag in UNMODELLED_FLAGS)), PluginEntry(UNMODELLED)
    ),
}
