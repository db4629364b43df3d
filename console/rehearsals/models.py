from django.conf import settings
from django.db import models
from django.urls import reverse

import scheduler
from console.clusters.fields import SNAPSHOT_LARGE_FIELDS, SnapshotForeignKey
from console.clusters.models import Snapshot
from console.profiles.models import Revision
from console.runs.models import Run, RunRequest
from console.scenarios.models import Scenario
from console.serialisation import unpack
from console.work import dispatch
from console.work.models import ACTIVE, ParentWork, State, Work
from scheduler.model.result import Failure, Moment

FORMAT = 1


class MomentRequest(RunRequest):
    """A request for the cluster's state at one moment of a run. A worker replays the run up to then."""

    task = "rehearsals.glimpse"

    run = models.ForeignKey(Run, models.CASCADE, related_name="moment_requests")
    at = models.FloatField()
    packed_moment = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"{self.at} s"

    @property
    def moment(self) -> Moment | None:
        return unpack(self.packed_moment, Moment) if self.packed_moment else None


class DrillQuerySet(models.QuerySet["Drill"]):
    def listed(self) -> "DrillQuerySet":
        related = self.select_related("snapshot", "revision__profile", "scenario", "created_by")
        return related.defer(*SNAPSHOT_LARGE_FIELDS, "scenario__text")


class Drill(ParentWork):
    """Fails each node or zone in turn. Its task splits the failures into batches, and runs again once they end."""

    task = "rehearsals.drill"
    parts_field, round_field, parked_state = "batches", "failures", State.QUEUED

    snapshot = SnapshotForeignKey(Snapshot, models.CASCADE, related_name="drills")
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="drills")
    scenario = models.ForeignKey(Scenario, models.SET_NULL, null=True, related_name="drills")
    scenario_text = models.TextField(blank=True)
    seed = models.BigIntegerField(default=0)
    by = models.CharField(max_length=317, default="node")
    """`node`, `zone` or a label's key."""
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    format = models.PositiveSmallIntegerField(default=FORMAT)
    failures = models.PositiveIntegerField(default=0)
    """How many failures the drill tries. 0 until its batches exist."""
    harmful = models.PositiveIntegerField(null=True)
    """The number of failures after which a job does not come back that otherwise would."""
    unmodelled = models.JSONField(default=list)

    objects = DrillQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Each {self.by.rpartition('/')[2]} of {self.snapshot}"

    def get_absolute_url(self) -> str:
        return reverse("drill", args=[self.pk])

    @property
    def is_ready(self) -> bool:
        """True once the batches have all ended, or one has failed."""
        states = set(self.batches.values_list("state", flat=True))
        return State.FAILED in states or states.isdisjoint(ACTIVE)

    @property
    def percent(self) -> int:
        return 100 if self.is_done else 100 * self.count_steps() // (self.failures or 1)

    @property
    def parsed_scenario(self) -> scheduler.Scenario | None:
        return scheduler.read_scenario(self.scenario_text) if self.scenario_text else None

    def count_steps(self) -> int:
        return self.verdicts.count()

    def after_cancel(self) -> None:
        dispatch.cancel(self.parts)


class Batch(Work):
    task = "rehearsals.batch"
    user_field = "drill__created_by"

    drill = models.ForeignKey(Drill, models.CASCADE, related_name="batches")
    targets = models.JSONField()
    """The nodes or label values to fail, each with its number of nodes."""

    def __str__(self) -> str:
        return ", ".join(self.targets)

    @property
    def similar_rows(self) -> models.QuerySet["Batch"]:
        return Batch.objects.filter(drill=self.drill_id)

    @classmethod
    def tidy(cls) -> None:
        dispatch.cancel(cls.objects.exclude(drill__state__in=ACTIVE))


class Verdict(models.Model):
    """The outcome of one failure in a drill. The worst sort first."""

    drill = models.ForeignKey(Drill, models.CASCADE, related_name="verdicts")
    target = models.TextField()
    nodes = models.PositiveIntegerField()
    jobs_hit = models.PositiveIntegerField()
    jobs_not_back = models.PositiveIntegerField()
    jobs_down_anyway = models.PositiveIntegerField(default=0)
    """Of `jobs_not_back`, those that are down without the failure too."""
    pods_not_back = models.PositiveIntegerField()
    """The pods lost by the jobs that the failure hits."""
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
