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

from console.base_models import large_fields
from console.celery import app
from console.work.models import State, TaskQueue, Turn, Work, work_models

CLOCK_SKEW = timedelta(seconds=1)
"""A row's `due` comes from the clock of the machine that queued it."""
OVERFLOW_QUEUES = (TaskQueue.SHORT, TaskQueue.SNAPSHOTS)
"""The queues whose workers take rows while the long workers are busy."""
HEAD_START_SECONDS = 0.5
"""How long a row is left to the long workers, which keep snapshots parsed, before an overflow worker begins."""


class QueueEntry(NamedTuple):
    row: Work
    queue: TaskQueue
    user: Any

    @property
    def waited(self) -> float:
        return (timezone.now() - self.row.due).total_seconds()

    def is_for(self, queue: TaskQueue) -> bool:
        """Whether a worker of that queue may take it."""
        if queue == TaskQueue.SHORT:
            return self.queue == TaskQueue.LONG and not self.row.is_long
        return self.queue == queue or (self.queue, queue) == (TaskQueue.SNAPSHOTS, TaskQueue.LONG)

    def is_ready(self) -> bool:
        try:
            return self.row.is_ready
        except ObjectDoesNotExist:
            return False


def queued() -> list[QueueEntry]:
    return list(_entries(state=State.QUEUED, due__lte=timezone.now() + CLOCK_SKEW))


def longest_wait(entries: list[QueueEntry], queue: TaskQueue) -> float:
    """How many seconds the oldest row that this queue's workers may take has waited, or 0."""
    oldest_first = sorted((entry for entry in entries if entry.is_for(queue)), key=lambda entry: entry.row.due)
    return next((entry.waited for entry in oldest_first if entry.is_ready()), 0)


def next_for(queue: TaskQueue, min_wait: float | None = None) -> QueueEntry | None:
    """The next row for this queue's workers. With `min_wait`, only rows that have waited that many seconds count."""
    entries = [entry for entry in queued() if entry.is_for(queue) and (min_wait is None or entry.waited >= min_wait)]
    running: Counter[Any] = Counter()
    turns: dict[Any, datetime] = {}
    if len({entry.user for entry in entries}) > 1:
        # The short queue holds no rows, so a user's long run does not count against them there.
        running.update(entry.user for entry in _entries(state=State.RUNNING, attempt__gt=0) if entry.queue == queue)
        turns.update(Turn.objects.filter(queue=queue).values_list("user", "due"))

    def rank(entry: QueueEntry) -> tuple[bool, int, float, float]:
        turn = turns[entry.user].timestamp() if entry.user in turns else 0
        # In the short queue a user's newest goes first: it is the one that they are watching.
        age = entry.row.due.timestamp() * (-1 if queue == TaskQueue.SHORT else 1)
        return not entry.row.is_urgent, running[entry.user], turn, age

    return next((entry for entry in sorted(entries, key=rank) if entry.is_ready()), None)


def take_turns(queue: TaskQueue) -> None:
    """Run rows until none is left for this queue's workers."""
    entry = next_for(queue, HEAD_START_SECONDS if queue in OVERFLOW_QUEUES else None)
    while entry:
        began = timezone.now()
        # Also before the job, in case this worker dies during it.
        _set_next_turn(entry, queue, began)
        app.tasks[entry.row.task](str(entry.row.pk))
        _set_next_turn(entry, queue, timezone.now() + (timezone.now() - began))
        entry = next_for(queue)


def _set_next_turn(entry: QueueEntry, queue: TaskQueue, due: datetime) -> None:
    turn = Turn(user_id=entry.user, queue=queue, due=due)
    Turn.objects.bulk_create([turn], update_conflicts=True, unique_fields=["user", "queue"], update_fields=["due"])


def _entries(**conditions: object) -> Iterator[QueueEntry]:
    for model in work_models():
        rows = model._default_manager.filter(**conditions)
        # Most tables have none, and this query is far cheaper to build than the next.
        if not rows.exists():
            continue
        for row in rows.defer(*large_fields(model)).annotate(user=models.F(model.user_field)):
            # A related object that the row reads may just have been deleted.
            with suppress(ObjectDoesNotExist):
                yield QueueEntry(row, row.queue, row.user)
