"""Three-way merges of setups and drafts. Where the two sides overlap, `mine` wins and the overlap is reported."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from msgspec import structs

import scheduler
from console.drafts.state import DraftState
from console.text_merge import merge_preferring_mine
from scheduler.config.controls import Control, Value
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster

T = TypeVar("T")
Controls = Mapping[str, Control]


class MergeResult(NamedTuple):
    setup: Setup
    overlaps: list[str]
    """The documents, controls and flags that the two sides changed differently."""


def merge_drafts(
    base: DraftState, mine: DraftState, theirs: DraftState, cluster: Cluster | None
) -> tuple[DraftState, list[str]]:
    setup, overlaps = merge_setups(base.setup, mine.setup, theirs.setup, cluster)
    entries = _merge_maps(base.entries, mine.entries, theirs.entries, overlaps)
    message = theirs.message if mine.message == base.message else mine.message
    if theirs.message not in (base.message, message):
        overlaps.append("the message")
    return structs.replace(theirs, setup=setup, entries=entries, message=message), overlaps


def merge_setups(base: Setup, mine: Setup, theirs: Setup, cluster: Cluster | None) -> MergeResult:
    """Merge by lines if every control then has the value that one side gave it. Otherwise try to merge by controls."""
    by_lines = merge_lines(base, mine, theirs)
    if base in (mine, theirs) or mine == theirs:
        return by_lines
    try:
        before, my_controls, their_controls = (controls_of(side, cluster) for side in (base, mine, theirs))
    except InputError:
        return by_lines
    my_changes, their_changes = changes_between(before, my_controls), changes_between(before, their_controls)
    wanted = their_changes | my_changes
    contested = [name for name, value in their_changes.items() if wanted[name] != value]
    missed = _unmet_changes(by_lines.setup, wanted, cluster)
    if not (by_lines.overlaps or missed or contested):
        return by_lines
    # Two sliders that each add the same `arguments:` line overlap as text, and not as controls.
    for side, changes, other in ((mine, my_changes, theirs), (theirs, their_changes, mine)):
        with suppress(InputError):
            if _apply_changes(base, changes, cluster) == side:
                merged = _apply_changes(other, wanted, cluster)
                if not _unmet_changes(merged, wanted, cluster):
                    return MergeResult(merged, contested)
    return MergeResult(by_lines.setup, by_lines.overlaps or missed or contested)


def merge_lines(base: Setup, mine: Setup, theirs: Setup) -> MergeResult:
    overlaps: list[str] = []

    def merged(read: Callable[[Setup], Mapping[str, str]], **options: Any) -> dict[str, str]:
        return _merge_maps(read(base), read(mine), read(theirs), overlaps, **options)

    texts = merged(lambda side: {document.name: document.text for document in side.documents}, are_texts=True)
    settings = merged(lambda side: {"flavour": side.flavour, "version": side.version})
    documents = tuple(Document(name, text) for name, text in texts.items())
    flags = merged(lambda side: side.flags)
    return MergeResult(structs.replace(theirs, documents=documents, flags=flags, **settings), overlaps)


def controls_of(setup: Setup, cluster: Cluster | None) -> Controls:
    return {control.id: control for control in scheduler.controls(setup, cluster)}


def changes_between(before: Controls, after: Controls) -> dict[str, Value]:
    """The changed values in line order, since setting them in that order reproduces the text."""
    return {
        control.id: control.value
        for control in sorted(after.values(), key=lambda control: control.line or 0)
        if control.value != (before[control.id].value if control.id in before else control.default)
    }


def _apply_changes(setup: Setup, changes: Mapping[str, Value], cluster: Cluster | None) -> Setup:
    for name, value in changes.items():
        setup = scheduler.edit(setup, {name: value}, cluster)
    return setup


def _unmet_changes(setup: Setup, wanted: Mapping[str, Value], cluster: Cluster | None) -> list[str]:
    try:
        scheduler.resolve(setup, cluster)
        controls = controls_of(setup, cluster)
    except InputError as error:
        return [error.file or "the config"]
    return [name for name, value in wanted.items() if name not in controls or controls[name].value != value]


def _merge_maps(
    base: Mapping[str, T], mine: Mapping[str, T], theirs: Mapping[str, T], overlaps: list[str], are_texts: bool = False
) -> dict[str, T]:
    """Appends the keys that overlap to `overlaps`."""
    merged = {}
    for name in {**theirs, **mine}:
        before, my_value, their_value = base.get(name), mine.get(name), theirs.get(name)
        value: Any = their_value if my_value == before else my_value
        is_overlap = my_value != before and their_value not in (before, my_value)
        if is_overlap and are_texts and my_value and their_value:
            value, is_overlap = merge_preferring_mine(str(before or ""), str(my_value), str(their_value))
        if is_overlap:
            overlaps.append(name)
        if value is not None:
            merged[name] = value
    return merged
