"""What a draft holds."""

from msgspec import UNSET, Struct, UnsetType

from console.profiles.models import Revision
from scheduler.config.controls import Value
from scheduler.config.setup import Setup


class Entry(Struct, frozen=True):
    """A value that was given to a control and is not in the text: it was refused, or is still being typed."""

    value: Value
    error: str = ""
    over: Value | UnsetType = UNSET
    """The control's value at the time. If a later edit changes that, the entry is dropped."""


class DraftState(Struct, frozen=True, kw_only=True):
    revision: int
    """The number of the revision that it began from."""
    setup: Setup
    """As it was typed, so the scheduler may refuse it."""
    entries: dict[str, Entry] = {}
    """By control id."""
    message: str = ""


def unchanged(revision: Revision) -> DraftState:
    return DraftState(revision=revision.number, setup=revision.setup)
