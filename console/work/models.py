"""A background job is a database row. A message only wakes a worker, which then chooses among the rows."""

from datetime import UTC, datetime
from typing import ClassVar, Self

from django.apps import apps
from django.conf import settings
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
HELD = datetime(9000, 1, 1, tzinfo=UTC)
"""When a study's run or a drill's batch is due until it is sent, so that no worker takes it."""


class Lane(models.TextChoices):
    """A Celery queue with processes of its own, so that long work never holds up someone who is watching."""

    LONG = "long"
    PREVIEWS = "previews"
    ROLLOUTS = "rollouts"
    SNAPSHOTS = "snapshots"
    SHORT = "short"
    """No row is in it. Its worker tries those that wait in the long lane, since they may need only a moment."""


class Work(Record):
    """To add a kind of work: subclass this, name its `task`, and have that task call `claims.perform`.

    Then create a row and pass it to `queueing.send`. The sweep finds every subclass by itself.
    """

    task: ClassVar[str]
    user_field: ClassVar[str] = "created_by"
    """The lookup of the user in whose turn it runs."""
    is_urgent: ClassVar[bool] = False
    """Whether it goes before the rest of its lane, whoever's turn it is."""
    writes_to_cluster: ClassVar[bool] = False
    """Failed midway, it would leave a cluster half changed. So it outlasts a full disk, and a low time limit."""

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    attempt = models.PositiveSmallIntegerField(default=0)
    """Each claim adds one, so that an earlier claim can write nothing."""
    interruptions = models.PositiveSmallIntegerField(default=0, db_default=0)
    """The attempts that ended through no fault of the row's, as in a restart."""
    is_long = models.BooleanField(default=False, db_default=False)
    """Whether it, or a row like it, has proved too long for the short lane."""
    worker = models.CharField(max_length=300, blank=True)
    due = models.DateTimeField(default=timezone.now)
    """When a queued row may start, or a running one's lease runs out."""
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
    def alike(self) -> models.QuerySet[Self]:
        """The rows that should take about as long as this one, and itself."""
        return type(self)._default_manager.filter(pk=self.pk)

    @property
    def counted_attempt(self) -> int:
        """Which of its `MAX_ATTEMPTS` it is on."""
        return self.attempt - self.interruptions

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


def kinds() -> list[type[Work]]:
    return [model for model in apps.get_models() if issubclass(model, Work)]


class Worker(models.Model):
    """A worker process that is up."""

    name = models.CharField(primary_key=True, max_length=300)
    lane = models.CharField(max_length=20)
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Turn(models.Model):
    """A user's place in a lane. The earliest goes next."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    lane = models.CharField(max_length=20)
    due = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "lane"], name="one_turn_a_lane")]

    def __str__(self) -> str:
        return f"turn of user {self.user_id} in {self.lane}"


class Message(models.Model):
    """A message in the embedded broker."""

    queue = models.CharField(max_length=200, db_index=True)
    body = models.TextField()

    def __str__(self) -> str:
        return f"message {self.pk} in {self.queue}"
