"""Work that a worker does. The row is the promise; the message only says where to look."""

from typing import ClassVar

from django.db import models
from django.utils import timezone

from console.records import Record
from scheduler.errors import InputError


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (State.QUEUED, State.RUNNING)


class Lane(models.TextChoices):
    """A Celery queue with processes of its own, so that long work never holds up someone who is watching."""

    LONG = "long"
    PREVIEWS = "previews"


class Work(Record):
    """To add a kind of work: subclass this, name its `task`, and have that task call `claims.perform`.

    Then create a row and pass it to `queueing.send`. The sweep finds every subclass by itself.
    """

    task: ClassVar[str]

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    attempt = models.PositiveSmallIntegerField(default=0)
    worker = models.CharField(max_length=300, blank=True)
    due = models.DateTimeField(default=timezone.now)
    """When the sweep steps in: to send a queued row again, or to take back a running one whose lease has run out."""
    steps_done = models.BigIntegerField(default=0)
    steps_total = models.BigIntegerField(default=0)
    started = models.DateTimeField(null=True)
    finished = models.DateTimeField(null=True)
    error_file = models.TextField(blank=True)
    error_place = models.TextField(blank=True)
    error_cause = models.TextField(blank=True)

    class Meta(Record.Meta):
        abstract = True

    @property
    def lane(self) -> Lane:
        return Lane.LONG

    @property
    def is_ready(self) -> bool:
        """Until it is, a queued row is left in the queue, so that waiting takes up no worker."""
        return True

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def is_done(self) -> bool:
        return self.state == State.DONE

    @property
    def percent(self) -> int:
        if self.is_done:
            return 100
        return min(100, 100 * self.steps_done // self.steps_total) if self.steps_total else 0

    @property
    def error(self) -> InputError | None:
        """Why it failed. It prints as `file: place: cause`."""
        return InputError(self.error_cause, self.error_file, self.error_place) if self.error_cause else None

    @classmethod
    def tidy(cls) -> None:
        """Delete what has expired. The sweep calls this now and then."""


class Worker(models.Model):
    """A worker process that is up."""

    name = models.CharField(primary_key=True, max_length=300)
    lane = models.CharField(max_length=20)
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Message(models.Model):
    """A message in the embedded broker."""

    queue = models.CharField(max_length=200, db_index=True)
    body = models.TextField()

    def __str__(self) -> str:
        return f"message {self.pk} in {self.queue}"
