from datetime import timedelta

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

import scheduler
from console.base_models import Record
from console.clusters.fields import SNAPSHOT_LARGE_FIELDS, SnapshotForeignKey
from console.clusters.models import Content, Snapshot
from console.profiles.models import Revision
from console.runs.comparison import Comparison
from console.runs.summary import Summary
from console.scenarios.models import Scenario
from console.serialisation import unpack
from console.work.models import TaskQueue, Work
from scheduler.config.setup import Setup
from scheduler.model.result import Explanation


class Outcome(Record):
    """A stored result of the engine. Runs with the same key share one. Read its parts through `results`."""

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
        """The runs that are not previews, with the related rows that a list shows."""
        related = self.filter(page="").select_related(
            "snapshot", "revision__profile", "scenario", "created_by", "outcome"
        )
        return related.defer(*SNAPSHOT_LARGE_FIELDS, "scenario__text")


class Run(Work):
    """A setup, run on a snapshot. A preview is a run of an unsaved setup, which is compared with `revision`."""

    task = "runs.simulate"
    protected_by = "A change request rests on"

    snapshot = SnapshotForeignKey(Snapshot, models.CASCADE, related_name="runs")
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="runs")
    scenario = models.ForeignKey(Scenario, models.SET_NULL, null=True, related_name="runs")
    scenario_text = models.TextField(blank=True)
    """The scenario's text when the run was started."""
    seed = models.BigIntegerField(default=0)
    key = models.CharField(max_length=64, db_index=True)
    """A hash of all the inputs that decide the result."""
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
    def queue(self) -> TaskQueue:
        return TaskQueue.PREVIEWS if self.is_preview else TaskQueue.LONG

    @property
    def is_ready(self) -> bool:
        return not self.snapshot.is_active

    @property
    def similar_rows(self) -> models.QuerySet["Run"]:
        return Run.objects.filter(
            snapshot=self.snapshot_id, revision=self.revision_id, scenario_text=self.scenario_text
        )

    @property
    def setup(self) -> Setup:
        return msgspec.convert(self.draft, Setup) if self.is_preview else self.revision.setup

    @property
    def parsed_scenario(self) -> scheduler.Scenario | None:
        return scheduler.read_scenario(self.scenario_text) if self.scenario_text else None

    @property
    def summary(self) -> Summary | None:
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


class RunRequest(Work):
    """A request for details that a worker computes from a finished run. It expires like a preview."""

    user_field = "run__created_by"

    run: "models.ForeignKey[Run, Run]"

    class Meta(Work.Meta):
        abstract = True

    @property
    def queue(self) -> TaskQueue:
        return TaskQueue.LONG if self.is_long else TaskQueue.PREVIEWS

    @classmethod
    def tidy(cls) -> None:
        cls._default_manager.filter(created__lt=timezone.now() - timedelta(seconds=settings.PREVIEW_SECONDS)).delete()


class ExplanationRequest(RunRequest):
    """Why one pod of a run went to its node, or to none. A worker answers, since it has the snapshot parsed."""

    task = "runs.explain"

    run = models.ForeignKey(Run, models.CASCADE, related_name="explanation_requests")
    pod = models.TextField()
    at = models.FloatField(null=True)
    """Seconds into a timeline: the last decision by then is explained."""
    packed_explanation = models.BinaryField(null=True)

    def __str__(self) -> str:
        return self.pod

    @property
    def explanation(self) -> Explanation | None:
        return unpack(self.packed_explanation, Explanation) if self.packed_explanation else None
