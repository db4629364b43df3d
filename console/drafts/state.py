"""What a draft holds."""

from msgspec import UNSET, Struct, UnsetType

from console.profiles.models import Revision
from scheduler.config.controls import Value
from scheduler.config.setup import Setup


class PendingValue(Struct, frozen=True):
    """A control's value that is not in the config's text, because it was refused or is still being typed."""

    value: Value
    error: str = ""
    over: Value | UnsetType = UNSET
    """The control's value when this was entered. If a later edit changes that, this one is dropped."""


class DraftState(Struct, frozen=True, kw_only=True):
    revision: int
    """The number of the revision that the draft began from."""
    setup: Setup
    """As it was typed, so the scheduler may refuse it."""
    entries: dict[str, PendingValue] = {}
    """By control id."""
    message: str = ""


def clean_state(revision: Revision) -> DraftState:
    return DraftState(revision=revision.number, setup=revision.setup)
