"""Volcano's config, with its defaults filled in and its filters and scorers built."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scheduler.config.resolved import Resolved
from scheduler.filters.base import Filter
from scheduler.model.cluster import Queue
from scheduler.scorers.base import Scorer


@dataclass(frozen=True, kw_only=True)
class Plugin:
    name: str
    flags: frozenset[str]
    """The flags that are on, without `enable` or `enabled`: `JobOrder`, `Preemptable`, `Hierarchy`."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Each argument that it reads, by the config's key, as the scheduler will use it: defaults are filled in."""
    filters: Mapping[str, Filter] = field(default_factory=dict)
    """In order, and empty without the `Predicate` flag."""
    scorers: Mapping[str, Scorer] = field(default_factory=dict)
    """By the name that a score is reported under, and empty without the `NodeOrder` flag."""


@dataclass(frozen=True, kw_only=True)
class VolcanoConfig(Resolved):
    actions: tuple[str, ...]
    tiers: tuple[tuple[Plugin, ...], ...]
    left_out: Mapping[str, int] = field(default_factory=dict)
    """The tier of each listed plugin that the engine does not run."""
    configurations: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The arguments of each entry of `configurations`, by its name."""
    metrics: Mapping[str, str] = field(default_factory=dict)
    """Where nodes' load comes from. Without a `type`, Volcano has none."""
    queues: tuple[Queue, ...] = ()
    """The setup's Queue objects, which replace the snapshot's of the same name."""
    scheduler_names: tuple[str, ...] = ("volcano",)
    percentage: int = 0
    """Of nodes to find; 0 is adaptive."""
    min_nodes: int = 100
    min_percentage: int = 5
    descheduling: Mapping[str, Any] = field(default_factory=dict)
    """The descheduler's keys in CCE's add-on JSON, as written."""
