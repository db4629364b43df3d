from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import product
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from console.accounts.models import User
from console.audit import services as audit
from console.audit.details import Detail
from console.audit.models import Entry
from console.base_models import Record
from console.clusters.fields import SnapshotForeignKey
from console.clusters.models import Cluster, Snapshot
from console.live.targets.edits import Side
from console.live.targets.plan import Plan
from console.live.targets.writer import Journal
from console.profiles.models import Revision
from console.rollouts.assessment import ChangeAssessment
from console.runs.models import Run
from console.scenarios.models import Scenario
from console.serialisation import digest
from console.studies.models import Study
from console.work.models import ACTIVE, State, TaskQueue, Work

CHECKS_SHOWN = 50
EXPIRED_MESSAGE = "The approval has expired."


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
        """With the related rows that a list shows, and without the large fields."""
        related = self.select_related("revision__profile", "requested_by").prefetch_related("rollouts")
        return related.defer("stored_plan", "revision__documents")


class ChangeRequest(Work):
    """A request to put a revision on a cluster. Its background job gathers the evidence; after that only its stage
    changes. Neither it nor its evidence is ever deleted.
    """

    task = "rollouts.prepare"
    user_field = "requested_by"

    revision = models.ForeignKey(Revision, models.PROTECT, related_name="changes")
    identity = models.CharField(max_length=200, db_index=True)
    """The cluster's identity. It is no foreign key, so that an admin can always remove a cluster and its token."""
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

    snapshot = SnapshotForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    live_run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    forecast = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    """The revision's run without the scenario, which predicts what the cluster itself will do."""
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
        """The plan and the assessment exist once `is_done`."""
        return msgspec.convert(self.stored_plan, Plan)

    @property
    def assessment(self) -> ChangeAssessment:
        return msgspec.convert(self.stored_dossier, ChangeAssessment)

    @property
    def seal(self) -> str:
        """A hash of the cluster's identity, the content, and the live bytes that it replaces."""
        return digest([self.identity, self.revision.digest, self.stored_plan]) if self.stored_plan else ""

    @property
    def latest_rollout(self) -> "Rollout | None":
        return next(iter(self.rollouts.all()), None)

    @property
    def may_be_on_cluster(self) -> bool:
        latest = self.latest_rollout
        return self.stage == Stage.ROLLED_OUT or bool(latest and not latest.journal.untouched)

    @property
    def has_active_rollout(self) -> bool:
        latest = self.latest_rollout
        return bool(latest and latest.is_active)

    @property
    def has_expired(self) -> bool:
        """Whether the change has an approval that is too old for a rollout."""
        return hasattr(self, "approval") and self.approval.expires <= timezone.now()

    @classmethod
    def tidy(cls) -> None:
        """Void the changes whose approval has expired. An active rollout checks that itself."""
        for change in cls.objects.filter(stage=Stage.APPROVED).select_related("approval"):
            if change.has_expired and not change.has_active_rollout:
                change.void(None, EXPIRED_MESSAGE)

    @classmethod
    def linked_audit_details(cls, entries: Sequence[Entry]) -> dict[tuple[UUID, str], Detail]:
        """The details of audit entries that refer to a comment or a study, by the entry's id and the detail's key."""
        commented = [entry for entry in entries if entry.action == "change.commented" and "comment" in entry.detail]
        comments = Comment.objects.filter(pk__in={entry.detail["comment"] for entry in commented})
        texts = {str(pk): text for pk, text in comments.values_list("pk", "text")}
        details = {
            (entry.pk, "comment"): Detail("Comment", [texts[entry.detail["comment"]]])
            for entry in commented
            if entry.detail["comment"] in texts
        }
        cited = [entry for entry in entries if entry.action == "change.cited" and "study" in entry.detail]
        citations = Citation.objects.filter(change__in={entry.subject_id for entry in cited}).order_by("-created")
        # An entry holds only the study's name. Its citation is the last one that was created before it.
        for entry, citation in product(cited, citations):
            if citation.change_id == entry.subject_id and citation.created <= entry.created:
                url = reverse("study", args=[citation.study_id])
                details.setdefault((entry.pk, "study"), Detail("Study", [entry.detail["study"]], url))
        return details

    @transaction.atomic
    def void(self, actor: User | None, cause: str) -> None:
        """Void an open or approved change whose review no longer applies. `actor` is None if it merely expired."""
        undecided = ChangeRequest.objects.filter(pk=self.pk, stage__in=(Stage.OPEN, Stage.APPROVED))
        if undecided.update(stage=Stage.VOID, stage_reason=cause):
            audit.record(actor, "change.voided", self, cause=cause)

    @property
    def status(self) -> str:
        """The stage in words, or the state of the job that is working on the change."""
        if self.stage == Stage.PREPARING:
            return "failed" if self.state == State.FAILED else "gathering evidence"
        latest = self.latest_rollout
        if latest and latest.is_active:
            return "rolling back" if latest.is_rollback else "rolling out"
        if latest and latest.state == State.FAILED and self.stage in (Stage.APPROVED, Stage.ROLLED_OUT):
            return "rollback failed" if latest.is_rollback else "rollout failed"
        if self.stage == Stage.OPEN:
            return "cannot be approved" if self.assessment.obstacles else "awaits approval"
        return self.stage.replace("-", " ")


class Citation(Record):
    """A suite run or a comparison that is cited as evidence for a change. It is never withdrawn."""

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
    """The change's seal at the approval. Nothing is written unless the change still has this seal."""
    acknowledged = models.JSONField()
    """The ids of the acknowledged concerns."""
    own_work = models.BooleanField()
    """Whether the approver wrote the revision or the request, which only WEIGHBRIDGE_SELF_APPROVAL allows."""

    def __str__(self) -> str:
        return f"Approval by {self.approver}"

    @property
    def expires(self) -> datetime:
        return self.created + timedelta(days=settings.APPROVAL_DAYS)


class RolloutQuerySet(models.QuerySet["Rollout"]):
    def with_watch(self) -> "RolloutQuerySet":
        """Adds `watched_until`, which is None once the watch has ended. It must be read in the same query as `load`, or
        a client could see an ended watch beside a `load` from before the last check, and stop polling.
        """
        active = Check.objects.filter(rollout=models.OuterRef("pk"), state__in=ACTIVE)
        return self.annotate(watched_until=models.Subquery(active.order_by("-due").values("due")[:1]))


class Rollout(Work):
    """One attempt to write a change or to roll it back. It is done once written, and checks then watch the cluster."""

    task = "rollouts.write"
    queue = TaskQueue.ROLLOUTS
    user_field = "started_by"
    is_urgent = True
    writes_to_cluster = True

    change = models.ForeignKey(ChangeRequest, models.PROTECT, related_name="rollouts")
    is_rollback = models.BooleanField()
    target = models.CharField(max_length=800)
    """The cluster's identity and the `lock_key` of the plan's target."""
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    stored_journal = models.JSONField(default=dict)
    """It starts as a copy of the journal of the change's previous rollout."""
    before = models.JSONField(null=True)
    """`restarts` by container, and the number of `pending` pods, just before the write. Null if they could not be read.
    """
    load = models.CharField(max_length=40, blank=True)
    """A `LoadStatus`: what the scheduler has been seen to do with the write."""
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
        """The latest finished checks, newest first."""
        return list(self.checks.filter(state__in=(State.DONE, State.FAILED)).order_by("-finished")[:CHECKS_SHOWN])

    @classmethod
    def tidy(cls) -> None:
        """Audit the rollouts that the sweep failed because they ran out of attempts or time."""
        logged = Entry.objects.filter(subject_id=models.OuterRef("pk"), action__endswith=".failed")
        for rollout in cls.objects.filter(~models.Exists(logged), state=State.FAILED):
            audit.record(rollout.started_by, f"{rollout.noun}.failed", rollout, cause=rollout.error_cause)

    @property
    def noun(self) -> str:
        return "rollback" if self.is_rollback else "rollout"


class Check(Work):
    """One check of the cluster after a rollout. It stays queued until it is due."""

    task = "rollouts.check"
    queue = TaskQueue.ROLLOUTS
    user_field = "rollout__started_by"

    rollout = models.ForeignKey(Rollout, models.PROTECT, related_name="checks")
    load = models.CharField(max_length=40, blank=True)
    scheduler_pods = models.PositiveIntegerField(null=True)
    ready = models.PositiveIntegerField(null=True)
    restarts = models.PositiveIntegerField(null=True)
    """Restarts of the scheduler's containers since the write."""
    pending = models.PositiveIntegerField(null=True)
    unexpected = models.JSONField(default=list)
    """The first few pods that the run placed and that are still pending."""
    unexpected_count = models.PositiveIntegerField(null=True)

    def __str__(self) -> str:
        return f"A check of {self.rollout}"

    @property
    def is_ready(self) -> bool:
        """One check of a rollout runs at a time, so that an unresponsive cluster cannot occupy every worker."""
        return not Check.objects.filter(rollout=self.rollout_id, state=State.RUNNING).exists()
