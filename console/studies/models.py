from collections.abc import Iterator
from functools import cached_property

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from msgspec import structs

from console.base_models import NAME_LENGTH, Editable, Record
from console.clusters.fields import SNAPSHOT_LARGE_FIELDS, SnapshotForeignKey
from console.clusters.models import Snapshot
from console.errors import ConflictError
from console.profiles.models import Profile, Revision
from console.scenarios.models import Scenario
from console.scenarios.redaction import redacted_scenario
from console.serialisation import pack, unpack
from console.studies.schema import FORMAT, StudyAnswer, StudyQuestion
from console.studies.unjudged import unjudged_seeds
from console.work.models import ACTIVE, ParentWork, State, Work
from scheduler.analysis.sampling import Sample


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
        """With the related rows that a list shows, and without the large fields."""
        related = self.select_related("snapshot", "revision__profile", "candidate__profile", "created_by")
        return related.defer(
            "packed_answer", "packed_search", "candidate__documents", "revision__documents", *SNAPSHOT_LARGE_FIELDS
        )

    def evidence_for(self, revision: Revision) -> "StudyQuerySet":
        """The finished comparisons and suite runs that judge this revision."""
        return self.filter(kind=Kind.COMPARISON, state=State.DONE, candidate=revision).listed()


class Study(ParentWork):
    """A question that takes many runs. Its task starts a round of runs, and runs again when they have ended."""

    task = "studies.advance"
    parts_field, round_field, parked_state = "runs", "round", State.RUNNING
    protected_by = "A change request cites"

    kind = models.CharField(max_length=20, choices=Kind)
    snapshot = SnapshotForeignKey(Snapshot, models.CASCADE, related_name="studies")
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
    """The number of runs in earlier rounds."""
    packed_search = models.BinaryField(null=True)
    packed_answer = models.BinaryField(null=True)
    headline = models.TextField(blank=True)
    regressions = models.JSONField(default=list)
    improvements = models.JSONField(default=list)
    withheld = models.JSONField(default=list)
    """The unmodelled features that kept the study from giving some verdict."""
    saved = models.JSONField(default=dict)
    """The id of the revision saved from each trial, by the trial's number."""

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
        """A study is queued again before each round, but users see it as running throughout."""
        return State.RUNNING if self.is_active and self.round else self.state

    @cached_property
    def question(self) -> StudyQuestion:
        self._check_format()
        question = msgspec.convert(self.asked, StudyQuestion)
        cases = tuple(structs.replace(case, text=redacted_scenario(case.text)) for case in question.cases)
        return structs.replace(question, cases=cases, manifests=redacted_scenario(question.manifests))

    @property
    def answer(self) -> StudyAnswer:
        """The answer so far."""
        self._check_format()
        return unpack(self.packed_answer, StudyAnswer) if self.packed_answer else StudyAnswer()

    def count_steps(self) -> int:
        return self.steps_before + super().count_steps()

    def after_cancel(self) -> None:
        """Keep the answer so far. A comparison also keeps its unfinished scenario's figures, without verdicts."""
        if self.kind == Kind.COMPARISON:
            answer = self.answer
            answer.unjudged = unjudged_seeds(self.question.cases[len(answer.comparisons)], self._paired_samples())
            self.packed_answer = pack(answer)
            self.save(update_fields=["packed_answer"])
        self.parts.delete()

    def _paired_samples(self) -> Iterator[Sample]:
        """The samples of the seeds on which both sides have run. A baseline's position is even, its candidate's odd."""
        done = self.runs.filter(state=State.DONE)
        positions = set(done.values_list("position", flat=True))
        paired = done.filter(position__in=[position for position in positions if position ^ 1 in positions])
        packed_samples = paired.values_list("packed_sample", flat=True).iterator(chunk_size=10)
        return (unpack(packed, Sample) for packed in packed_samples if packed)

    def _check_format(self) -> None:
        if self.format > FORMAT:
            raise ConflictError("A newer release of Weighbridge stored this study. Upgrade to read it.")


class StudyRun(Work):
    """One setup on one seed. The row is deleted once its round has been read."""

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
    def similar_rows(self) -> models.QuerySet["StudyRun"]:
        return StudyRun.objects.filter(study=self.study_id)

    @classmethod
    def tidy(cls) -> None:
        cls.objects.exclude(study__state__in=ACTIVE).delete()
