"""kube-scheduler's config, with its defaults filled in and its plugins built."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scheduler.config.resolved import Resolved
from scheduler.framework.interface import Filter, Scorer


@dataclass(frozen=True, kw_only=True)
class PreemptionArgs:
    min_percentage: int = 10
    min_nodes: int = 100


@dataclass(frozen=True, kw_only=True)
class Profile:
    filters: Mapping[str, Filter]
    """By plugin name, in order."""
    scorers: Mapping[str, Scorer]
    percentage: int = 0
    preemption: PreemptionArgs | None = None
    gates: bool = True
    """Whether SchedulingGates is on."""
    claims: bool = True
    """Whether DynamicResources is on, which shows in the message of a failed preemption."""


@dataclass(frozen=True, kw_only=True)
class KubeConfig(Resolved):
    profiles: Mapping[str, Profile]
    """By scheduler name."""
    unmodelled_for_profiles: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Unmodelled features that affect only the pods of some profiles, with those profiles."""
