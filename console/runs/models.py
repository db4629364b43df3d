from datetime import timedelta

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from console.clusters.fields import JOINED_BULK, SnapshotKey
from console.clusters.models import Content, Snapshot
from console.packing import unpack
from console.profiles.models import Revision
from console.records import Record
from console.runs.comparison import Comparison
from console.runs.summary import Summary
from console.scenarios.models import Scenario
from console.work.models import Lane, Work
from scheduler.config.setup import Setup
from scheduler.model.result import Explanation

_QUICK_SECONDS = 5


class Outcome(Record):
    """What the engine answered. Runs with the same key share one. Read its parts through `results`."""

    key = models.CharField(max_length=64, unique=True)
    content = models.ForeignKey(Content, models.CASCADE, related_name="+")
    format = models.PositiveSmallIntegerField()
    packed_summary = models.BinaryField()
    used = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.key

    @property
    def summary(self) -> Summary:
        return unpack(self.packed_summary, Summary)


class Part(models.Model):
    """One field of a result, or the log, so that a page reads only what it shows."""

    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="parts")
    name = models.CharField(max_length=40)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["outcome", "name"], name="one_part_a_name")]

    def __str__(self) -> str:
        return self.name


class RunQuerySet(models.QuerySet["Run"]):
    def saved(self) -> "RunQuerySet":
        """Those that are not previews, with what a list of them shows."""
        related = self.filter(page="").select_related(
            "snapshot", "revision__profile", "scenario", "created_by", "outcome"
        )
        return related.defer(*JOINED_BULK, "scenario__text")


class Run(Work):
    """A setup, run on a snapshot. A preview is a run of an unsaved setup, which is compared with `revision`."""

    task = "runs.simulate"

    snapshot = SnapshotKey(Snapshot, models.CASCADE, related_name="runs")
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="runs")
    scenario = models.ForeignKey(Scenario, models.SET_NULL, null=True, related_name="runs")
    scenario_text = models.TextField(blank=True)
    """The scenario as it was when the run was asked for."""
    seed = models.BigIntegerField(default=0)
    key = models.CharField(max_length=64, db_index=True)
    """A hash of all that decides the result."""
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    outcome = models.ForeignKey(Outcome, models.RESTRICT, null=True, related_name="runs")

    page = models.CharField(max_length=100, blank=True, db_index=True)
    """The open page that a preview belongs to. Empty for a saved run, as are the fields below."""
    draft = models.JSONField(null=True)
    baseline = models.ForeignKey(Outcome, models.RESTRICT, null=True, related_name="baseline_of")
    packed_comparison = models.BinaryField(null=True)

    objects = RunQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.revision} on {self.snapshot}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def is_preview(self) -> bool:
        return bool(self.page)

    @property
    def lane(self) -> Lane:
        return Lane.PREVIEWS if self.is_preview else Lane.LONG

    @property
    def is_ready(self) -> bool:
        return not self.snapshot.is_active

    @property
    def alike(self) -> models.QuerySet["Run"]:
        return Run.objects.filter(
            snapshot=self.snapshot_id, revision=self.revision_id, scenario_text=self.scenario_text
        )

    @property
    def setup(self) -> Setup:
        return msgspec.convert(self.draft, Setup) if self.is_preview else self.revision.setup

    @property
    def summary(self) -> Summary | None:
        """None until it is done."""
        return self.outcome.summary if self.outcome else None

    @property
    def comparison(self) -> Comparison | None:
        """A finished preview against its revision."""
        return unpack(self.packed_comparison, Comparison) if self.packed_comparison else None

    @classmethod
    def tidy(cls) -> None:
        old = timezone.now() - timedelta(seconds=settings.PREVIEW_SECONDS)
        cls.objects.exclude(page="").filter(created__lt=old).delete()
        Outcome.objects.filter(used__lt=old, runs=None, baseline_of=None).delete()


class Inquiry(Work):
    """Why one pod of a run went to its node, or to none. A worker answers, since it has the snapshot parsed."""

    task = "runs.explain"
    user_field = "run__created_by"

    run = models.ForeignKey(Run, models.CASCADE, related_name="inquiries")
    pod = models.TextField()
    at = models.FloatField(null=True)
    """Seconds into a timeline: the last decision by then is explained."""
    packed_explanation = models.BinaryField(null=True)

    def __str__(self) -> str:
        return self.pod

    @property
    def lane(self) -> Lane:
        # A timeline is played again to explain it, and a long one must not hold up the sliders.
        summary = self.run.summary
        is_long = summary and summary.has_timeline and summary.seconds.get("schedule", 0) > _QUICK_SECONDS
        return Lane.LONG if is_long else Lane.PREVIEWS

    @property
    def explanation(self) -> Explanation | None:
        """None until it is done."""
        return unpack(self.packed_explanation, Explanation) if self.packed_explanation else None

    @classmethod
    def tidy(cls) -> None:
        cls.objects.filter(created__lt=timezone.now() - timedelta(seconds=settings.PREVIEW_SECONDS)).delete()
