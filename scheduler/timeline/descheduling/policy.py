"""A descheduler's policy, as the descheduler will use it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from scheduler.model.selectors import Selector

LOW, HIGH, LOAD_AWARE = "LowNodeUtilization", "HighNodeUtilization", "LoadAware"
CRITICAL_PRIORITY = 2_000_000_000

Protection = Literal[
    "PodsWithLocalStorage",
    "DaemonSetPods",
    "SystemCriticalPods",
    "FailedBarePods",
    "PodsWithPVC",
    "PodsWithoutPDB",
    "PodsWithResourceClaims",
]
DEFAULT_PROTECTIONS: frozenset[Protection] = frozenset(
    {"PodsWithLocalStorage", "DaemonSetPods", "SystemCriticalPods", "FailedBarePods"}
)


@dataclass(frozen=True, kw_only=True)
class EvictorRules:
    """DefaultEvictor's arguments."""

    protections: frozenset[Protection] = DEFAULT_PROTECTIONS
    priority_threshold: int | str = CRITICAL_PRIORITY
    """A priority, or the name of a PriorityClass."""
    pods: Selector = field(default_factory=Selector)
    namespaces: Selector = field(default_factory=Selector)
    fit_among: Selector | None = None
    """With `nodeFit`, the nodes of which another must be able to take the pod."""
    min_replicas: int = 0
    min_age_seconds: float | None = None
    obeys_no_eviction: bool = False


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """One of the three balance plugins that go by how full nodes are. Thresholds are in percent."""

    name: str
    evictor: EvictorRules
    thresholds: Mapping[str, float]
    targets: Mapping[str, float]
    by_load: bool = False
    """Whether use is real use, rather than requests."""
    from_mean: bool = False
    spare_nodes: int = 0
    """`numberOfNodes`."""
    excluded_namespaces: frozenset[str] = frozenset()
    most_per_node: int | None = None
    only_askers: bool = False
    """Whether it spares pods that ask for none of the resources in `thresholds`."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    strategies: tuple[Strategy, ...] = ()
    """Of all its profiles, in order."""
    interval_seconds: float
    nodes: Selector = field(default_factory=Selector)
    most_per_node: int | None = None
    most_per_namespace: int | None = None
    most_in_all: int | None = None
    grace_seconds: int | None = None
    ignored: tuple[str, ...] = ()
    """What is written, but that the descheduler will not act on."""
    unmodelled: tuple[str, ...] = ()
