"""A setup once it has been read: all that a run needs of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scheduler.model.cluster import Unmodelled
from scheduler.model.result import Finding, SchedulerId

Version = tuple[int, int, int]


@dataclass(frozen=True, kw_only=True)
class Resolved:
    """Each scheduler's config extends this."""

    id: SchedulerId
    version: Version
    """The modelled version that runs, which is the nearest to the one asked for."""
    flags: Mapping[str, str] = field(default_factory=dict)
    scheduler_names: tuple[str, ...] = ()
    """The `schedulerName`s that it serves; by default, its registry entry's. Workloads that name none get the first."""
    descheduling: Mapping[str, Any] = field(default_factory=dict)
    """The descheduler's keys, as written, if the config's wrapper holds a policy too, as CCE's add-on does."""
    findings: tuple[Finding, ...] = ()
    unmodelled: tuple[Unmodelled, ...] = ()
    """Entries without pods touch every pod."""
    unmodelled_for_resources: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """What is not modelled and touches only the pods that ask for one of these resources."""
