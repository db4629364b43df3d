"""The log of edits to a saved setup, kept so that any of them can be undone."""

from msgspec import Struct

from scheduler.config.controls import Control, Value
from scheduler.config.setup import Setup


class Move(Struct, frozen=True, kw_only=True, tag=True):
    """A control that was set."""

    control: Control
    """The control as it was before the move."""
    value: Value
    side_effects: tuple[str, ...] = ()
    """The other controls whose values the move changed."""
    removes_control: bool = False
    """Whether the move makes the control disappear, as when an unknown plugin is switched off."""
    undone_by: str = ""
    """The id of the switch that undid this edit when turned off. Turning it on again restores the edit."""


class Rewrite(Struct, frozen=True, kw_only=True, tag=True):
    """A change that no control made: typed text, or the part of a preset that no control sets."""

    before: Setup
    after: Setup
    preset_controls: dict[str, Value] = {}
    """The controls that the preset changed, with their earlier values. The edit is dropped when all are restored."""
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
    """The result of the edits. Any difference between this and a later setup was typed by hand."""
    edits: list[Edit] = []
    first_values: dict[str, Value] = {}
    """The value that each control had before any move changed it."""
    checkpoint: Checkpoint | None = None
