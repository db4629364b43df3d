"""kube-scheduler's config, with its defaults filled in and its plugins built."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec import Struct

from scheduler.config.resolved import Resolved
from scheduler.framework.interface import Filter, Scorer


class PreemptionArgs(Struct, frozen=True, kw_only=True):
    min_percentage: int = 10
    min_nodes: int = 100


class PlacementScoring(Struct, frozen=True, kw_only=True):
    """How the topology domains of a PodGroup are ranked."""

    fit_weight: int
    resources: Mapping[str, int]
    count_weight: int


class GroupGates(Struct, frozen=True, kw_only=True):
    """What the feature gates make of PodGroups."""

    enabled: bool = False
    assumed: bool = False
    """Whether `enabled` rests on the snapshot's objects, because it does not show the gates."""
    always_by_placement: bool = False
    """Whether a group with no topology constraint is also scheduled by placements, which shows in its messages."""
    early_preemption: bool = False
    """Whether 1.36 preempts for whole groups."""
    by_workload: bool = False
    """Whether the gangs of 1.35 may be on."""


class Profile(Struct, frozen=True, kw_only=True):
    filters: Mapping[str, Filter]
    """By plugin name, in order."""
    scorers: Mapping[str, Scorer]
    percentage: int = 0
    preemption: PreemptionArgs | None = None
    gates: bool = True
    """Whether SchedulingGates is on."""
    claims: bool = True
    """Whether DynamicResources is on, which shows in the message of a failed preemption before 1.37."""
    gang_gate: bool = False
    """Whether GangScheduling keeps a gang out of the queue until it has `minCount` pods."""
    gang_minimum: bool = False
    """Whether GangScheduling lets no pod of a gang bind unless `minCount` can."""
    group_preemption: bool = False
    group_claims: bool = False
    """Whether DynamicResources runs for a group that failed, which shows in the group's message."""
    placement: PlacementScoring | None = None
    """None if topology constraints are ignored."""


@dataclass(frozen=True, kw_only=True)
class KubeConfig(Resolved):
    profiles: Mapping[str, Profile]
    """By scheduler name."""
    groups: GroupGates = field(default_factory=GroupGates)
    compares_taints: bool = False
    """Whether the toleration operators Gt and Lt may be on."""
    unmodelled_for_profiles: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Unmodelled features that affect only the pods of some profiles, with those profiles."""
