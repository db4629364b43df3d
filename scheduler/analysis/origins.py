"""Which config and version a sample came from, and whether the engine can tell two such apart."""

from collections.abc import Iterable
from hashlib import sha256

import msgspec
from msgspec import Struct

from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.result import Finding, SchedulerId


class Origin(Struct, frozen=True):
    scheduler: SchedulerId
    """With the modelled version that ran."""
    digest: str
    """Of the config's text and flags. Its files' names do not count."""
    stand_in: str = ""
    """If the version asked for is not modelled, the sentence that says so."""


def origin_of(setup: Setup, scheduler: SchedulerId, findings: Iterable[Finding]) -> Origin:
    written = msgspec.json.encode([[document.text for document in setup.documents], setup.flags], order="sorted")
    stand_in = next((finding.message for finding in findings if finding.code == "version-unmodelled"), "")
    return Origin(scheduler, sha256(written).hexdigest(), stand_in)


def unmodelled_versions(a: Origin, b: Origin) -> tuple[str, ...]:
    """Why no verdict can be given on a change of version. Two that ran as one modelled version are refused."""
    if a.scheduler.name != b.scheduler.name or a.stand_in == b.stand_in:
        return ()
    reasons = tuple(filter(None, (a.stand_in, b.stand_in)))
    if a.scheduler == b.scheduler:
        cause = f"Both sides would run as {a.scheduler.version}, so nothing can be said of this change of version."
        raise InputError(" ".join((*reasons, cause)), place="version")
    return reasons
