"""A write to a scheduler's config, and what the scheduler has been seen to do with it."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from console.live.targets.edits import Side
from console.live.targets.plan import Plan

FILE_DELAY = timedelta(minutes=2)
"""How long the kubelet may take to update a file that is mounted from a ConfigMap."""


class LoadStatus(StrEnum):
    WRITTEN = "written"
    NEEDS_RESTART = "needs a restart"
    RELOADED = "reloaded, weights unconfirmed"
    LOADED = "loaded"
    REFUSED = "refused by the scheduler"
    CRASHING = "scheduler is crashing"
    OVERWRITTEN = "overwritten"


class Observation(NamedTuple):
    load: LoadStatus
    evidence: str


class SchedulerContainer(NamedTuple):
    pod: str
    name: str
    key: str
    """The pod's UID and the container's name."""
    created: datetime
    started: datetime | None
    ready: bool
    restarts: int
    is_crashing: bool

    def started_after(self, written: datetime) -> bool:
        """Whether it started on the new file. A container that restarts in its old pod may still find the old one."""
        return self.created > written or bool(self.started and self.started > written + FILE_DELAY)


class Write(NamedTuple):
    """One side of a plan that has been written, and the scheduler's containers as they are now."""

    plan: Plan
    side: Side
    time: datetime
    containers: list[SchedulerContainer]

    @property
    def text(self) -> str:
        return self.plan.config.text(self.side)
