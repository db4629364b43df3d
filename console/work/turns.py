"""Choosing the row that a worker does next.

Urgent rows go first. Then comes the user with the fewest rows running, and among those the one whose turn is due
first. A turn that took a minute puts its user's next a minute off, so that users share time, not a count of rows.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.core.exceptions import ObjectDoesNotExist
from django.db import models
from django.utils import timezone

from console.celery import app
from console.records import bulky_fields
from console.work.models import Lane, State, Turn, Work, kinds

CLOCK_SKEW = timedelta(seconds=1)
"""A row is due by the clock of the machine that queued it."""
OVERFLOW = (Lane.SHORT, Lane.SNAPSHOTS)
"""The lanes whose workers do what the long ones are too busy for."""
HEAD_START_SECONDS = 0.5
"""How long a row is left to the long workers, which keep snapshots parsed, before an overflow worker begins."""


class Entry(NamedTuple):
    row: Work
    lane: Lane
    user: Any

    @property
    def waited(self) -> float:
        return (timezone.now() - self.row.due).total_seconds()

    def is_for(self, lane: Lane) -> bool:
        """Whether a worker of that lane may take it."""
        if lane == Lane.SHORT:
            return self.lane == Lane.LONG and not self.row.is_long
        return self.lane == lane or (self.lane, lane) == (Lane.SNAPSHOTS, Lane.LONG)

    def is_ready(self) -> bool:
        try:
            return self.row.is_ready
        except ObjectDoesNotExist:
            return False


def queued() -> list[Entry]:
    return list(_entries(state=State.QUEUED, due__lte=timezone.now() + CLOCK_SKEW))


def longest_wait(entries: list[Entry], lane: Lane) -> float:
    """The seconds for which a worker of that lane has had a row to take, or 0."""
    oldest_first = sorted((entry for entry in entries if entry.is_for(lane)), key=lambda entry: entry.row.due)
    return next((entry.waited for entry in oldest_first if entry.is_ready()), 0)


def next_for(lane: Lane, waited: float | None = None) -> Entry | None:
    """Among the rows that have waited so many seconds, if that is given."""
    entries = [entry for entry in queued() if entry.is_for(lane) and (waited is None or entry.waited >= waited)]
    running: Counter[Any] = Counter()
    turns: dict[Any, datetime] = {}
    if len({entry.user for entry in entries}) > 1:
        # No row is in the short lane, so a user's long run costs them no place there.
        running.update(entry.user for entry in _entries(state=State.RUNNING, attempt__gt=0) if entry.lane == lane)
        turns.update(Turn.objects.filter(lane=lane).values_list("user", "due"))

    def rank(entry: Entry) -> tuple[bool, int, float, float]:
        turn = turns[entry.user].timestamp() if entry.user in turns else 0
        # In the short lane a user's newest goes first: it is the one that they are watching.
        age = entry.row.due.timestamp() * (-1 if lane == Lane.SHORT else 1)
        return not entry.row.is_urgent, running[entry.user], turn, age

    return next((entry for entry in sorted(entries, key=rank) if entry.is_ready()), None)


def take_turns(lane: Lane) -> None:
    """Do rows until none is left for a worker of that lane."""
    entry = next_for(lane, HEAD_START_SECONDS if lane in OVERFLOW else None)
    while entry:
        began = timezone.now()
        # First too, in case this worker does not live to see the end.
        _put_off(entry, lane, began)
        app.tasks[entry.row.task](str(entry.row.pk))
        _put_off(entry, lane, timezone.now() + (timezone.now() - began))
        entry = next_for(lane)


def _put_off(entry: Entry, lane: Lane, due: datetime) -> None:
    turn = Turn(user_id=entry.user, lane=lane, due=due)
    Turn.objects.bulk_create([turn], update_conflicts=True, unique_fields=["user", "lane"], update_fields=["due"])


def _entries(**conditions: object) -> Iterator[Entry]:
    for model in kinds():
        rows = model._default_manager.filter(**conditions)
        # Most tables have none, and this query is far cheaper to build than the next.
        if not rows.exists():
            continue
        for row in rows.defer(*bulky_fields(model)).annotate(user=models.F(model.user_field)):
            # What it refers to may just have been deleted.
            with suppress(ObjectDoesNotExist):
                yield Entry(row, row.lane, row.user)
