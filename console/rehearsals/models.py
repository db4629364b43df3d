from datetime import timedelta

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

import scheduler
from console.clusters.fields import JOINED_BULK, SnapshotKey
from console.clusters.models import Snapshot
from console.packing import unpack
from console.profiles.models import Revision
from console.runs.models import Run
from console.scenarios.models import Scenario
from console.work import queueing
from console.work.models import ACTIVE, Lane, State, Work
from scheduler.model.result import Failure, Moment

FORMAT = 1
# A run that took longer than this is not played again in the lane that sliders use.
QUICK_SECONDS = 5


class Glimpse(Work):
    """The cluster at one moment of a run. A worker plays the run again up to then."""

    task = "rehearsals.glimpse"
    user_field = "run__created_by"

    run = models.ForeignKey(Run, models.CASCADE, related_name="glimpses")
    at = models.FloatField()
    packed_moment = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"{self.at} s"

    @property
    def lane(self) -> Lane:
        summary = self.run.summary
        return Lane.PREVIEWS if summary and summary.seconds["schedule"] <= QUICK_SECONDS else Lane.LONG

    @property
    def moment(self) -> Moment | None:
        """None until it is done."""
        return unpack(self.packed_moment, Moment) if self.packed_moment else None

    @classmethod
    def tidy(cls) -> None:
        cls.objects.filter(created__lt=timezone.now() - timedelta(seconds=settings.PREVIEW_SECONDS)).delete()


class DrillQuerySet(models.QuerySet["Drill"]):
    def listed(self) -> "DrillQuerySet":
        related = self.select_related("snapshot", "revision__profile", "scenario", "created_by")
        return related.defer(*JOINED_BULK, "scenario__text")


class Drill(Work):
    """Each node or zone fails in turn. Its task deals the failures into batches, and runs again once they end."""

    task = "rehearsals.drill"

    snapshot = SnapshotKey(Snapshot, models.CASCADE, related_name="drills")
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="drills")
    scenario = models.ForeignKey(Scenario, models.SET_NULL, null=True, related_name="drills")
    scenario_text = models.TextField(blank=True)
    seed = models.BigIntegerField(default=0)
    by = models.CharField(max_length=317, default="node")
    """`node`, `zone` or a label's key."""
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    format = models.PositiveSmallIntegerField(default=FORMAT)
    failures = models.PositiveIntegerField(default=0)
    """How many it tries. 0 until they are dealt."""
    harmful = models.PositiveIntegerField(null=True)
    """After how many of them some job does not come back that otherwise would."""
    unmodelled = models.JSONField(default=list)

    objects = DrillQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Each {self.by.rpartition('/')[2]} of {self.snapshot}"

    def get_absolute_url(self) -> str:
        return reverse("drill", args=[self.pk])

    @property
    def is_ready(self) -> bool:
        """Once its batches have all ended, or one has failed."""
        states = set(self.batches.values_list("state", flat=True))
        return State.FAILED in states or states.isdisjoint(ACTIVE)

    @property
    def percent(self) -> int:
        return 100 if self.is_done else 100 * self.verdicts.count() // (self.failures or 1)

    @property
    def plan(self) -> "scheduler.Scenario | None":
        return scheduler.read_scenario(self.scenario_text) if self.scenario_text else None


class Batch(Work):
    task = "rehearsals.batch"
    user_field = "drill__created_by"

    drill = models.ForeignKey(Drill, models.CASCADE, related_name="batches")
    targets = models.JSONField()
    """What to fail, each with its number of nodes."""

    def __str__(self) -> str:
        return ", ".join(self.targets)

    @property
    def alike(self) -> models.QuerySet["Batch"]:
        return Batch.objects.filter(drill=self.drill_id)

    @classmethod
    def tidy(cls) -> None:
        queueing.cancel(cls.objects.exclude(drill__state__in=ACTIVE))


class Verdict(models.Model):
    """What came of one failure. The worst come first."""

    drill = models.ForeignKey(Drill, models.CASCADE, related_name="verdicts")
    target = models.TextField()
    nodes = models.PositiveIntegerField()
    jobs_hit = models.PositiveIntegerField()
    jobs_not_back = models.PositiveIntegerField()
    jobs_down_anyway = models.PositiveIntegerField(default=0)
    """Those of them that are not back without the failure either."""
    pods_not_back = models.PositiveIntegerField()
    """Those that the jobs which it hits have lost."""
    jobs_unknown = models.PositiveIntegerField()
    longest_recovery = models.FloatField(null=True)
    packed_failure = models.BinaryField()

    class Meta:
        ordering = ["-jobs_not_back", "-pods_not_back", "-jobs_unknown", "-jobs_hit", "target"]
        constraints = [models.UniqueConstraint(fields=["drill", "target"], name="one_verdict_a_target")]

    def __str__(self) -> str:
        return self.target

    @property
    def failure(self) -> Failure:
        return unpack(self.packed_failure, Failure)
