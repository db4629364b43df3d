"""kube-scheduler's config, with its defaults filled in and its plugins built."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scheduler.config.resolved import Resolved
from scheduler.filters.base import Filter
from scheduler.scorers.base import Scorer


@dataclass(frozen=True, kw_only=True)
class Preemption:
    min_percentage: int = 10
    min_nodes: int = 100


@dataclass(frozen=True, kw_only=True)
class Profile:
    filters: Mapping[str, Filter]
    """By plugin name, in order."""
    scorers: Mapping[str, Scorer]
    percentage: int = 0
    preemption: Preemption | None = None
    gates: bool = True
    """Whether SchedulingGates is on."""
    claims: bool = True
    """Whether DynamicResources is on, which shows in the message of a failed preemption."""


@dataclass(frozen=True, kw_only=True)
class KubeConfig(Resolved):
    profiles: Mapping[str, Profile]
    """By scheduler name."""
    unmodelled_for_profiles: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """What is not modelled and touches only the pods of these profiles."""
