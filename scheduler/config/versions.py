"""Scheduler releases, ranges of releases, and the choice of the modelled release to run."""

import re
from collections.abc import Sequence

from msgspec import Struct

from scheduler.config.resolved import Version
from scheduler.errors import InputError

_VERSION = re.compile(r"[vV]?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}|x))?(?:[-+_.].*)?")


class Release(Struct, frozen=True):
    version: Version
    flavour: str = "upstream"

    def __str__(self) -> str:
        return format_version(self.version)


class Span(Struct, frozen=True):
    """A range of releases, such as those that have an argument."""

    since: tuple[int, ...] = ()
    before: tuple[int, ...] = ()
    flavour: str = ""
    """Restricts the range to this flavour."""
    always_in: str = ""
    """Every version of this flavour is in the range."""

    def __contains__(self, release: Release) -> bool:
        in_time = release.version >= self.since and (not self.before or release.version < self.before)
        return release.flavour == self.always_in or (in_time and self.flavour in ("", release.flavour))

    def __str__(self) -> str:
        parts = (
            self.since and f"from {format_version(self.since)}",
            self.before and f"before {format_version(self.before)}",
            self.flavour and ("upstream only" if self.flavour == "upstream" else f"in {self.flavour.upper()} only"),
            self.always_in and f"and in {self.always_in.upper()}",
        )
        return " ".join(part for part in parts if part)


ALWAYS = Span()


def format_version(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


def nearest_version(asked: str, modelled: Sequence[Version], *, every_patch: bool = False) -> tuple[Version, bool]:
    """The version to run, and whether it is the one asked for. `modelled` has the newest patch of each minor."""
    if not asked:
        return max(modelled), True
    if not (found := _VERSION.fullmatch(asked.strip())):
        raise InputError(f"{asked!r:.40} is not a version; write it as {format_version(max(modelled))}")
    minor = int(found[1]), int(found[2])
    newest = max((version for version in modelled if version[:2] == minor), default=None)
    if newest is None:
        return max((version for version in modelled if version[:2] < minor), default=min(modelled)), False
    if found[3] in (None, "x"):
        return newest, True
    version = (*minor, int(found[3]))
    return (version, True) if every_patch or version <= newest else (newest, False)
