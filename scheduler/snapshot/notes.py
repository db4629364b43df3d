"""Notes: made-up objects that are stored among a snapshot's own, to record facts about it."""

import msgspec

from scheduler.formats.objects.metadata import ApiStruct
from scheduler.model.cluster import Manifest

NOTE_VERSION = "weighbridge/v1"
LISTED = "Listed"
"""The note's name is a kind that was listed in full, though the list may have been empty."""
SERVER_VERSION = "ServerVersion"
"""The note's name is the version of the API server that the snapshot was captured from."""
UNREAD = "Unread"
"""The note's name is the title of an object whose kind is not modelled, and may make pods."""
SET_ASIDE = "SetAside"
"""The note's name is the title of a live object that failed validation."""


def note(kind: str, name: str, spec: ApiStruct | None = None) -> Manifest:
    fields = msgspec.to_builtins(spec)
    return {"apiVersion": NOTE_VERSION, "kind": kind, "metadata": {"name": name}} | ({"spec": fields} if fields else {})
