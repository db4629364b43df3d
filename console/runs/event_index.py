"""What the page of a moment needs of a run's events, which may be too many to read for each page."""

from collections.abc import Sequence

from msgspec import Struct

from scheduler.model.result import Event


class EventIndex(Struct):
    times: list[float]
    """The times at which something happened, in order."""
    first_placed: dict[str, float]
    """When a pod of each name was first placed."""


def index_events(events: Sequence[Event]) -> EventIndex:
    first_placed = {event.pod: event.at for event in reversed(events) if event.kind == "placed" and event.pod}
    return EventIndex(sorted({event.at for event in events}), first_placed)
