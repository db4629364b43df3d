"""What a scheduler must supply for its configs to be read, checked, tuned and documented."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scheduler.config.controls import Control, Preset, Value
from scheduler.config.entries import PluginEntry
from scheduler.config.reading import Change, Reading
from scheduler.config.resolved import Resolved, Version
from scheduler.config.setup import Document
from scheduler.config.versions import Release
from scheduler.config.wrappers import Found
from scheduler.errors import InputError
from scheduler.model.result import SchedulerId


@dataclass(frozen=True)
class Recipe:
    """A preset, and how to apply it."""

    preset: Preset
    changes: Callable[[Mapping[str, Control]], Mapping[str, Value]]
    """The controls to set, given those that the config has now. Switching a plugin on brings its controls."""
    prepare: Callable[[Reading], Change] | None = None
    """What no control can set, which is done first."""


def only_config(found: Sequence[Found]) -> Found:
    first = found[0]
    for other in found[1:]:
        if other.node.plain() != first.node.plain():
            where = f"{first.layer.file}, line {first.layer.line(first.node.line)}"
            cause = f"this is a second config, after that in {where}; give one at a time"
            raise InputError(cause, other.layer.file, f"line {other.layer.line(other.node.line)}")
    return first


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str
    """Its name in a sentence."""
    versions: tuple[Version, ...]
    """Those to offer, among them the newest modelled patch of each minor version."""
    every_patch: bool = False
    """Whether later patches are taken to decide as the modelled ones do."""
    read: Callable[[Reading], Resolved]
    """Walks the config once, reporting faults and offering controls as it goes.

    It builds its `Resolved` with `**identity(reading)`. The findings and `unmodelled` are filled in afterwards.
    """
    default: Callable[[Release], Document]
    built_in: Callable[[Release], Document] | None = None
    """What it runs when it is given no config, if that is not the default one."""
    recipes: tuple[Recipe, ...] = ()
    tables: Mapping[str, Mapping[str, PluginEntry]]
    """For docs/modelled.md: tables such as `Plugin` and `Action`, by what their entries are."""
    flavours: tuple[str, ...] = ("upstream",)
    flavour_of: Callable[[Found], str] = lambda found: ""
    """The flavour that a config's wrapper shows, if it shows one."""
    choose: Callable[[Sequence[Found]], Found] = only_config
    """The config that counts, where the documents hold several."""


def identity(reading: Reading) -> dict[str, Any]:
    """The fields that every `Resolved` has."""
    release = reading.release
    return {
        "id": SchedulerId(reading.found.scheduler, release.flavour, str(release)),
        "version": release.version,
        "flags": reading.flags,
    }
