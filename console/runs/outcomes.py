"""Storing the engine's results, and finding them again.

In format 1, each field of the result is one part, as compressed JSON. The engine's log is another part, and so is the
index of a timed run's events.
"""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from django.db import transaction
from django.utils import timezone

import scheduler
from console.clusters.models import Snapshot
from console.runs.comparison import Move, moves_between
from console.runs.event_index import EventIndex, index_events
from console.runs.models import Outcome, Part
from console.runs.summary import summarise
from console.serialisation import digest, pack, unpack
from scheduler.config.setup import Setup
from scheduler.model.result import Event, Eviction, Result

T = TypeVar("T")

FORMAT = 1
LOG, EVENT_INDEX = "log", "event_index"


def key_of(snapshot: Snapshot, setup: Setup, scenario_text: str, seed: int, compared: Sequence[Setup] = ()) -> str:
    return digest([snapshot.digest, setup, scenario_text, seed, scheduler.ENGINE_VERSION, *compared])


def find(key: str) -> Outcome | None:
    # Marking it as used keeps the sweep from deleting it before the caller refers to it.
    rows = Outcome.objects.filter(key=key)
    return rows.first() if rows.update(used=timezone.now()) else None


def store(key: str, snapshot: Snapshot, result: Result, log: bytes) -> Outcome:
    parts = {name: pack(value) for name, value in msgspec.structs.asdict(result).items()} | {LOG: log}
    if result.history:
        parts[EVENT_INDEX] = pack(index_events(result.events))
    fields = {"content_id": snapshot.content_id, "format": FORMAT, "packed_summary": pack(summarise(result))}
    with transaction.atomic():
        outcome, is_new = Outcome.objects.get_or_create(key=key, defaults=fields)
        if is_new:
            Part.objects.bulk_create(Part(outcome=outcome, name=name, data=data) for name, data in parts.items())
    return outcome


def part(outcome: Outcome, name: str, kind: type[T]) -> T:
    return unpack(outcome.parts.get(name=name).data, kind)


def placements(outcome: Outcome) -> Mapping[str, str | None]:
    return part(outcome, "placements", dict[str, str | None])


def has_placement(outcome: Outcome, pod: str) -> bool:
    """Whether the pod is among `placements`. Searching their JSON is much quicker than decoding it."""
    text, key = zlib.decompress(outcome.parts.get(name="placements").data), msgspec.json.encode(pod) + b":"
    return text.startswith(b"{" + key) or b"," + key in text


def moves(before: Outcome, after: Outcome) -> list[Move]:
    """A pod that only one of the runs evicts counts, in the other run, as still on its node."""
    old, new = dict(placements(before)), dict(placements(after))
    for outcome, own, other in ((before, old, new), (after, new, old)):
        for eviction in part(outcome, "evictions", list[Eviction]) if outcome.summary.evictions else ():
            if eviction.pod in own:
                other.setdefault(eviction.pod, eviction.node)
    return moves_between(old, new)


def event_index(outcome: Outcome) -> EventIndex:
    """It is worked out for an outcome that was stored without one."""
    stored = outcome.parts.filter(name=EVENT_INDEX).first()
    return unpack(stored.data, EventIndex) if stored else index_events(part(outcome, "events", list[Event]))


def log(outcome: Outcome) -> bytes:
    return bytes(outcome.parts.get(name=LOG).data)


def full_result(outcome: Outcome) -> Result:
    parts = outcome.parts.exclude(name__in=(LOG, EVENT_INDEX))
    fields: dict[str, Any] = {part.name: unpack(part.data, object) for part in parts}
    return msgspec.convert(fields, Result)
