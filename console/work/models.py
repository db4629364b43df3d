"""A background job is a database row. A Celery message only wakes a worker, which then chooses among the rows."""

from datetime import UTC, datetime
from typing import Any, ClassVar, Self, TypeVar

from django.apps import apps
from django.conf import settings
from django.db import models
from django.utils import timezone

from console.base_models import Record
from scheduler.errors import InputError


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (State.QUEUED, State.RUNNING)
USABLE = (*ACTIVE, State.DONE)
"""The states in which a row can be returned for a repeated request."""
ON_HOLD = datetime(9000, 1, 1, tzinfo=UTC)
"""The `due` time of a part that has not been released yet, so that no worker takes it. See `fanout`."""


class TaskQueue(models.TextChoices):
    """A Celery queue with its own worker processes, so that long jobs never delay interactive ones."""

    LONG = "long"
    PREVIEWS = "previews"
    ROLLOUTS = "rollouts"
    SNAPSHOTS = "snapshots"
    SHORT = "short"
    """Holds no rows. Its worker tries rows that wait in the long queue, since they may need only a moment."""


class Work(Record):
    """To add a kind of job: subclass this, name its `task`, and call `tasks.register` in the app's tasks.py.

    Then create a row and pass it to `dispatch.enqueue`. The sweep finds every subclass by itself.
    """

    task: ClassVar[str]
    user_field: ClassVar[str] = "created_by"
    """The lookup of the user whose turn the job uses."""
    is_urgent: ClassVar[bool] = False
    """Whether the job goes before the rest of its queue, whoever's turn it is."""
    writes_to_cluster: ClassVar[bool] = False
    """Failing midway would leave a cluster half changed, so neither a full disk nor a low time limit fails the job."""
    is_audited: ClassVar[bool] = True
    """Whether cancelling or deleting the job is written to the audit log."""
    protected_by: ClassVar[str] = "Other records rest on"
    """The start of the message that explains why a row cannot be deleted."""

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    attempt = models.PositiveSmallIntegerField(default=0)
    """Each claim adds one, so that an earlier claim can write nothing."""
    interruptions = models.PositiveSmallIntegerField(default=0, db_default=0)
    """The attempts that ended for an outside reason, such as a restart."""
    is_long = models.BooleanField(default=False, db_default=False)
    """Whether this row, or a similar one, has proved too long for the short queue."""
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
    def queue(self) -> TaskQueue:
        return TaskQueue.LONG

    @property
    def is_ready(self) -> bool:
        """Whether a queued row may start. Until then it stays in the queue and occupies no worker."""
        return True

    @property
    def similar_rows(self) -> models.QuerySet[Self]:
        """This row, and those that should take about as long."""
        return type(self)._default_manager.filter(pk=self.pk)

    @property
    def counted_attempt(self) -> int:
        """The attempt number that counts towards `MAX_ATTEMPTS`."""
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
        """Why the job failed. It prints as `file: place: cause`."""
        return InputError(self.error_cause, self.error_file, self.error_place) if self.error_cause else None

    def after_cancel(self) -> None:
        """Clean up, inside the transaction that cancels the job."""

    @classmethod
    def tidy(cls) -> None:
        """Delete expired rows. The sweep calls this periodically."""


class ParentWork(Work):
    """A job that `fanout` splits into parts. Each part is a `Work` row with a foreign key to the job."""

    parts_field: ClassVar[str]
    """The related name of its parts."""
    round_field: ClassVar[str]
    """A field whose value changes with each fan-out."""
    parked_state: ClassVar[State]
    """The state that the job shows while its parts run.

    RUNNING holds a lease, so the sweep resumes the job if a join is lost. With QUEUED, `is_ready` must be false until
    the parts have ended, and a part must release the next ones in the transaction in which it finishes.
    """

    class Meta(Work.Meta):
        abstract = True

    @property
    def parts(self) -> models.QuerySet[Any]:
        parts: models.QuerySet[Any] = getattr(self, self.parts_field).all()
        return parts

    def count_steps(self) -> int:
        """The present value for `steps_done`."""
        return self.parts.filter(state=State.DONE).count()


W = TypeVar("W", bound=Work)


def work_models() -> list[type[Work]]:
    return [model for model in apps.get_models() if issubclass(model, Work)]


class Worker(models.Model):
    """A worker process that is up."""

    name = models.CharField(primary_key=True, max_length=300)
    queue = models.CharField(max_length=20, db_column="lane")
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Turn(models.Model):
    """A user's place in a queue. The user with the earliest `due` goes next."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    queue = models.CharField(max_length=20, db_column="lane")
    due = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "queue"], name="one_turn_a_lane")]

    def __str__(self) -> str:
        return f"turn of user {self.user_id} in {self.queue}"


class Message(models.Model):
    """A message in the embedded broker."""

    queue = models.CharField(max_length=200, db_index=True)
    body = models.TextField()

    def __str__(self) -> str:
        return f"message {self.pk} in {self.queue}"
