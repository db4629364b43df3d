"""What has been done to a saved setup, kept so that any of it can be taken back."""

from msgspec import Struct

from scheduler.config.controls import Control, Value
from scheduler.config.setup import Setup


class Move(Struct, frozen=True, kw_only=True, tag=True):
    """A control that was set."""

    control: Control
    """As it was before."""
    value: Value
    side_effects: tuple[str, ...] = ()
    """The other controls whose values it changed."""
    removes_control: bool = False
    """Whether the text then offers the control no more, as when an unknown plugin is switched off."""
    undone_by: str = ""
    """The switch that took this back when it went off, and will bring it back when it goes on."""


class Rewrite(Struct, frozen=True, kw_only=True, tag=True):
    """A change that no control made: typed text, or the part of a preset that no control sets."""

    before: Setup
    after: Setup
    preset_controls: dict[str, Value] = {}
    """The controls that its preset changed, with their values before. It goes when they are all back."""
    undone_by: str = ""


Edit = Move | Rewrite


class Checkpoint(Struct, frozen=True):
    """The setup after a log's first `edit_count` edits, from which a replay that keeps them can start."""

    edit_count: int
    setup: Setup


class EditLog(Struct, kw_only=True):
    """The edits that lead from a saved setup to a draft. `edit` and `apply_preset` keep it up to date."""

    saved: Setup
    draft: Setup | None = None
    """What the edits led to. Whatever a later setup differs in has been typed."""
    edits: list[Edit] = []
    first_values: dict[str, Value] = {}
    """The value that each control had before any move changed it."""
    checkpoint: Checkpoint | None = None
