from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from msgspec import structs

from console.clusters.fields import JOINED_BULK, SnapshotKey
from console.clusters.models import Snapshot
from console.errors import ConflictError
from console.packing import unpack
from console.profiles.models import Profile, Revision
from console.records import NAME_LENGTH, Editable, Record
from console.scenarios.models import Scenario
from console.scenarios.redaction import redacted_scenario
from console.studies.records import FORMAT, StudyAnswer, StudyQuestion
from console.work.models import ACTIVE, State, Work


class Suite(Record, Editable):
    """The scenarios on which a profile must not get worse."""

    name = models.CharField(max_length=NAME_LENGTH)
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="suites")
    scenarios = models.ManyToManyField(Scenario, related_name="suites")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("suite", args=[self.pk])


class Kind(models.TextChoices):
    COMPARISON = "comparison"
    SEARCH = "search", "Weight search"
    CAPACITY = "capacity"


class StudyQuerySet(models.QuerySet["Study"]):
    def listed(self) -> "StudyQuerySet":
        """With what a list of them shows."""
        related = self.select_related("snapshot", "revision__profile", "candidate__profile", "created_by")
        return related.defer(
            "packed_answer", "packed_search", "candidate__documents", "revision__documents", *JOINED_BULK
        )

    def evidence_for(self, revision: Revision) -> "StudyQuerySet":
        """The finished comparisons and suite runs that judge it."""
        return self.filter(kind=Kind.COMPARISON, state=State.DONE, candidate=revision).listed()


class Study(Work):
    """A question that takes many runs. Its task plans a round of them, and is sent again when they have ended."""

    task = "studies.advance"

    kind = models.CharField(max_length=20, choices=Kind)
    snapshot = SnapshotKey(Snapshot, models.CASCADE, related_name="studies")
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="studies")
    """A comparison's baseline, or where a search begins."""
    candidate = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="judged_by")
    suite = models.ForeignKey(Suite, models.SET_NULL, null=True, related_name="studies")
    suite_name = models.CharField(max_length=NAME_LENGTH, blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    format = models.PositiveSmallIntegerField(default=FORMAT)
    asked = models.JSONField()
    """Read it as `question`."""

    round = models.PositiveIntegerField(default=0)
    steps_before = models.BigIntegerField(default=0)
    """The runs of earlier rounds."""
    packed_search = models.BinaryField(null=True)
    packed_answer = models.BinaryField(null=True)
    headline = models.TextField(blank=True)
    regressions = models.JSONField(default=list)
    improvements = models.JSONField(default=list)
    withheld = models.JSONField(default=list)
    """What is not modelled, and kept it from giving some verdict."""
    saved = models.JSONField(default=dict)
    """The id of the revision that each trial has become, by the trial's number."""

    objects = StudyQuerySet.as_manager()

    class Meta(Work.Meta):
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        if self.kind != Kind.COMPARISON:
            return f"{self.get_kind_display()} {'from' if self.kind == Kind.SEARCH else 'under'} {self.revision}"
        return f"{self.suite_name}{': ' * bool(self.suite_name)}{self.candidate} against {self.revision}"

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.pk])

    @property
    def shown_state(self) -> str:
        """It is queued again before each round, which to a user is all one running."""
        return State.RUNNING if self.is_active and self.round else self.state

    @cached_property
    def question(self) -> StudyQuestion:
        self._check_format()
        question = msgspec.convert(self.asked, StudyQuestion)
        cases = tuple(structs.replace(case, text=redacted_scenario(case.text)) for case in question.cases)
        return structs.replace(question, cases=cases, manifests=redacted_scenario(question.manifests))

    @property
    def answer(self) -> StudyAnswer:
        """As far as it has got."""
        self._check_format()
        return unpack(self.packed_answer, StudyAnswer) if self.packed_answer else StudyAnswer()

    def _check_format(self) -> None:
        if self.format > FORMAT:
            raise ConflictError("A newer release of Weighbridge stored this study. Upgrade to read it.")


class StudyRun(Work):
    """One setup on one seed. It lasts only until its round has been read."""

    task = "studies.sample"
    user_field = "study__created_by"

    study = models.ForeignKey(Study, models.CASCADE, related_name="runs")
    position = models.PositiveIntegerField()
    case = models.PositiveIntegerField()
    packed_probe = models.BinaryField()
    packed_sample = models.BinaryField(null=True)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return f"run {self.position} of study {self.study_id}"

    @property
    def alike(self) -> models.QuerySet["StudyRun"]:
        return StudyRun.objects.filter(study=self.study_id)

    @classmethod
    def tidy(cls) -> None:
        cls.objects.exclude(study__state__in=ACTIVE).delete()
