from django.conf import settings
from django.db import models
from django.urls import reverse

from console.advice.verdicts import Verdict, verdict_of
from console.base_models import Record
from console.profiles.models import Revision
from console.runs.models import Run
from console.serialisation import unpack
from console.work.models import Work
from scheduler.analysis.advice.remedies import Remedies
from scheduler.analysis.advice.steering import Steering
from scheduler.model.result import Cure


class Trial(Record):
    """A run, and the same run with a cure applied. The second is a preview, so a trial expires with it."""

    before = models.ForeignKey(Run, models.CASCADE, related_name="trials")
    after = models.OneToOneField(Run, models.CASCADE, related_name="trial")
    key = models.CharField(max_length=64, db_index=True)
    """A hash of the cure."""
    summary = models.TextField()
    diff = models.TextField(blank=True)
    code = models.CharField(max_length=100, blank=True)
    """The code of the finding that the cure is for, if any."""

    def __str__(self) -> str:
        return self.summary

    def get_absolute_url(self) -> str:
        return reverse("trial", args=[self.pk])

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.before, self.after, self.code)

    @property
    def changes_config(self) -> bool:
        return self.after.setup != self.before.revision.setup

    @property
    def newer_revision(self) -> Revision | None:
        """The profile's latest revision, if saving the cured config would undo it."""
        latest = self.before.revision.profile.latest
        return None if latest.setup in (self.before.revision.setup, self.after.setup) else latest


class Question(Work):
    """What would place a pending pod or job. With a `node`: which weight would send a placed pod there."""

    task = "advice.answer"
    is_audited = False

    run = models.ForeignKey(Run, models.CASCADE, related_name="questions")
    pod = models.TextField()
    node = models.TextField(blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    packed_answer = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"What would send {self.pod} to {self.node}?" if self.node else f"What would place {self.pod}?"

    def get_absolute_url(self) -> str:
        return reverse("question", args=[self.pk])

    @property
    def remedies(self) -> Remedies | None:
        return unpack(self.packed_answer, Remedies) if self.packed_answer and not self.node else None

    @property
    def steering(self) -> Steering | None:
        return unpack(self.packed_answer, Steering) if self.packed_answer and self.node else None

    @property
    def cures(self) -> list[Cure]:
        """The answer's cures, in order."""
        if remedies := self.remedies:
            return [remedy.cure for remedy in remedies.remedies]
        return [nudge.cure for nudge in steering.nudges] if (steering := self.steering) else []
