from datetime import datetime, timedelta

import msgspec
from django.conf import settings
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from console.accounts.models import User
from console.audit import services as audit
from console.audit.models import Entry
from console.clusters.fields import SnapshotKey
from console.clusters.models import Cluster, Snapshot
from console.live.targets.edits import Side
from console.live.targets.plan import Plan
from console.live.targets.writing import Journal
from console.packing import digest
from console.profiles.models import Revision
from console.records import Record
from console.rollouts.dossier import Dossier
from console.runs.models import Run
from console.scenarios.models import Scenario
from console.studies.models import Study
from console.work.models import ACTIVE, Lane, State, Work

CHECKS_SHOWN = 50
EXPIRED = "The approval has expired."


class Stage(models.TextChoices):
    PREPARING = "preparing"
    OPEN = "open"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    VOID = "void"
    ROLLED_OUT = "rolled-out"
    ROLLED_BACK = "rolled-back"


class ChangeQuerySet(models.QuerySet["ChangeRequest"]):
    def listed(self) -> "ChangeQuerySet":
        """With what a list of them shows."""
        related = self.select_related("revision__profile", "requested_by").prefetch_related("rollouts")
        return related.defer("stored_plan", "revision__documents")


class ChangeRequest(Work):
    """A revision that is to go to a cluster. Its work is to gather the evidence; after that only its stage changes.

    It is never deleted, and neither is anything that it rests on.
    """

    task = "rollouts.prepare"
    user_field = "requested_by"

    revision = models.ForeignKey(Revision, models.PROTECT, related_name="changes")
    identity = models.CharField(max_length=200, db_index=True)
    """The cluster's. There is no key to its row, so that an admin can always remove a cluster and its token."""
    cluster_name = models.TextField()
    config_map = models.TextField(blank=True)
    """`namespace/name`, to choose among several schedulers of one kind."""
    scenario = models.ForeignKey(Scenario, models.SET_NULL, null=True, related_name="+")
    seed = models.BigIntegerField(default=0)
    reason = models.TextField(blank=True)
    requested_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    stage = models.CharField(max_length=20, choices=Stage, default=Stage.PREPARING, db_index=True)
    stage_reason = models.TextField(blank=True)
    """Why it was rejected, withdrawn or voided."""

    snapshot = SnapshotKey(Snapshot, models.PROTECT, null=True, related_name="+")
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    live_run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    forecast = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    """The revision's run without the scenario, which is what the cluster itself should do."""
    studies = models.ManyToManyField(Study, through="Citation", related_name="+")
    stored_plan = models.JSONField(null=True)
    stored_dossier = models.JSONField(null=True)

    objects = ChangeQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.revision} to {self.cluster_name}"

    def get_absolute_url(self) -> str:
        return reverse("change", args=[self.pk])

    @property
    def cluster(self) -> Cluster | None:
        return Cluster.objects.filter(identity=self.identity).first()

    @property
    def plan(self) -> Plan:
        """There is one once `is_done`, as there is a dossier."""
        return msgspec.convert(self.stored_plan, Plan)

    @property
    def dossier(self) -> Dossier:
        return msgspec.convert(self.stored_dossier, Dossier)

    @property
    def seal(self) -> str:
        """A hash of the cluster's identity, the content, and the live bytes that it replaces."""
        return digest([self.identity, self.revision.digest, self.stored_plan]) if self.stored_plan else ""

    @property
    def latest_rollout(self) -> "Rollout | None":
        return next(iter(self.rollouts.all()), None)

    @property
    def stands(self) -> bool:
        """Whether any of its writes is, or may be, on the cluster."""
        latest = self.latest_rollout
        return self.stage == Stage.ROLLED_OUT or bool(latest and not latest.journal.untouched)

    @property
    def is_moving(self) -> bool:
        """Whether a rollout or rollback of it is under way."""
        latest = self.latest_rollout
        return bool(latest and latest.is_active)

    @property
    def has_expired(self) -> bool:
        """Whether it has an approval that is too old to write it by."""
        return hasattr(self, "approval") and self.approval.expires <= timezone.now()

    @classmethod
    def tidy(cls) -> None:
        """Void those whose approval has expired. A rollout that is under way sees to that itself."""
        for change in cls.objects.filter(stage=Stage.APPROVED).select_related("approval"):
            if change.has_expired and not change.is_moving:
                change.void(None, EXPIRED)

    @transaction.atomic
    def void(self, actor: User | None, cause: str) -> None:
        """For when `actor`'s doing, or the passing of time, shows that what the change rests on no longer holds."""
        undecided = ChangeRequest.objects.filter(pk=self.pk, stage__in=(Stage.OPEN, Stage.APPROVED))
        if undecided.update(stage=Stage.VOID, stage_reason=cause):
            audit.record(actor, "change.voided", self, cause=cause)

    @property
    def status(self) -> str:
        """The stage in words, or what is being done to it."""
        if self.stage == Stage.PREPARING:
            return "failed" if self.state == State.FAILED else "gathering evidence"
        latest = self.latest_rollout
        if latest and latest.is_active:
            return "rolling back" if latest.is_rollback else "rolling out"
        if latest and latest.state == State.FAILED and self.stage in (Stage.APPROVED, Stage.ROLLED_OUT):
            return "rollback failed" if latest.is_rollback else "rollout failed"
        if self.stage == Stage.OPEN:
            return "cannot be approved" if self.dossier.obstacles else "awaits approval"
        return self.stage.replace("-", " ")


class Citation(Record):
    """A regression suite's run, or a comparison over many seeds, as further evidence. It is never taken back."""

    change = models.ForeignKey(ChangeRequest, models.PROTECT, related_name="+")
    study = models.ForeignKey(Study, models.PROTECT, related_name="+")

    class Meta(Record.Meta):
        constraints = [models.UniqueConstraint(fields=["change", "study"], name="one_citation_a_study")]

    def __str__(self) -> str:
        return str(self.study)


class Comment(Record):
    change = models.ForeignKey(ChangeRequest, models.PROTECT, related_name="comments")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField()

    class Meta(Record.Meta):
        ordering = ["created"]

    def __str__(self) -> str:
        return f"A comment by {self.author}"


class Approval(Record):
    change = models.OneToOneField(ChangeRequest, models.PROTECT, related_name="approval")
    approver = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    seal = models.CharField(max_length=64)
    """The change's at the time. Nothing is written unless it is still the change's."""
    acknowledged = models.JSONField()
    """The ids of the concerns."""
    own_work = models.BooleanField()
    """Whether the approver wrote the revision or the request, as only a team of one may."""

    def __str__(self) -> str:
        return f"Approval by {self.approver}"

    @property
    def expires(self) -> datetime:
        return self.created + timedelta(days=settings.APPROVAL_DAYS)


class RolloutQuerySet(models.QuerySet["Rollout"]):
    def with_watch(self) -> "RolloutQuerySet":
        """Adds `watched_until`, which is None once the watch has ended.

        One query reads it together with `load`. Read later, it could say that the watch has ended beside a `load` from
        before the last check, and a client would stop polling on that.
        """
        active = Check.objects.filter(rollout=models.OuterRef("pk"), state__in=ACTIVE)
        return self.annotate(watched_until=models.Subquery(active.order_by("-due").values("due")[:1]))


class Rollout(Work):
    """One attempt to write a change, or to put back what it replaced. It is done once written, and watched after."""

    task = "rollouts.write"
    user_field = "started_by"
    is_urgent = True
    writes_to_cluster = True

    change = models.ForeignKey(ChangeRequest, models.PROTECT, related_name="rollouts")
    is_rollback = models.BooleanField()
    target = models.CharField(max_length=800)
    """The cluster's identity and the plan's target."""
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    stored_journal = models.JSONField(default=dict)
    """It begins as a copy of that of the change's last rollout."""
    before = models.JSONField(null=True)
    """`restarts` by container, and how many pods were `pending`, just before the write; null if that was not seen."""
    load = models.CharField(max_length=40, blank=True)
    """What the scheduler has been seen to make of it, from `confirming.Load`."""
    evidence = models.TextField(blank=True)

    objects = RolloutQuerySet.as_manager()

    class Meta(Record.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["target"], condition=models.Q(state__in=ACTIVE), name="one_rollout_at_a_time"
            )
        ]

    def __str__(self) -> str:
        return f"{'Rollback' if self.is_rollback else 'Rollout'} of {self.change}"

    def get_absolute_url(self) -> str:
        return reverse("rollout", args=[self.pk])

    @property
    def lane(self) -> Lane:
        return Lane.ROLLOUTS

    @property
    def side(self) -> Side:
        return "before" if self.is_rollback else "after"

    @property
    def journal(self) -> Journal:
        return msgspec.convert(self.stored_journal, Journal)

    @property
    def status(self) -> str:
        return self.load if self.is_done else self.state

    @property
    def ended_checks(self) -> list["Check"]:
        """The latest, newest first."""
        return list(self.checks.filter(state__in=(State.DONE, State.FAILED)).order_by("-finished")[:CHECKS_SHOWN])

    @classmethod
    def tidy(cls) -> None:
        """The sweep fails a rollout that ran out of attempts or time, and the audit log must show that too."""
        logged = Entry.objects.filter(subject_id=models.OuterRef("pk"), action__endswith=".failed")
        for rollout in cls.objects.filter(~models.Exists(logged), state=State.FAILED):
            audit.record(rollout.started_by, f"{rollout.noun}.failed", rollout, cause=rollout.error_cause)

    @property
    def noun(self) -> str:
        return "rollback" if self.is_rollback else "rollout"


class Check(Work):
    """One look at the cluster after a rollout. It waits in the queue until it is due."""

    task = "rollouts.check"
    user_field = "rollout__started_by"

    rollout = models.ForeignKey(Rollout, models.PROTECT, related_name="checks")
    load = models.CharField(max_length=40, blank=True)
    scheduler_pods = models.PositiveIntegerField(null=True)
    ready = models.PositiveIntegerField(null=True)
    restarts = models.PositiveIntegerField(null=True)
    """Of the scheduler's containers since the write."""
    pending = models.PositiveIntegerField(null=True)
    unexpected = models.JSONField(default=list)
    """The first of the pods that the run placed, and that still wait."""
    unexpected_count = models.PositiveIntegerField(null=True)

    def __str__(self) -> str:
        return f"A check of {self.rollout}"

    @property
    def lane(self) -> Lane:
        return Lane.ROLLOUTS

    @property
    def is_ready(self) -> bool:
        """One at a time, so that the checks of a cluster that does not answer cannot take every worker."""
        return not Check.objects.filter(rollout=self.rollout_id, state=State.RUNNING).exists()
