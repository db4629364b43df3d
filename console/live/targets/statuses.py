"""What a scheduler has been seen to make of a write."""

from enum import StrEnum
from typing import NamedTuple


class Load(StrEnum):
    WRITTEN = "written"
    NEEDS_RESTART = "needs a restart"
    RELOADED = "reloaded, weights unconfirmed"
    LOADED = "loaded"
    REFUSED = "refused by the scheduler"
    CRASHING = "scheduler is crashing"
    OVERWRITTEN = "overwritten"


class Sign(NamedTuple):
    load: Load
    evidence: str
