from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import (
    WORK_FIELDS,
    BaseViewSet,
    CancelMixin,
    DestroyMixin,
    Input,
    VersionedInput,
    WaitQuery,
    WorkSerializer,
    reference,
)
from api.revisions import RevisionSerializer
from api.runs import NewRun, RunSerializer
from api.structs import struct_field
from console.pages.responses import attachment
from console.profiles.models import Profile, Revision
from console.scenarios.models import Scenario
from console.studies import csv_export, services
from console.studies.kinds.capacity import start_capacity
from console.studies.kinds.comparison import start_comparison
from console.studies.kinds.search import start_search
from console.studies.models import Kind, Study, Suite
from console.studies.schema import CAPACITY_QUESTIONS, StudyAnswer, StudyQuestion
from scheduler.analysis.compare.comparison import DEFAULT_SEEDS
from scheduler.analysis.tune.goals import DEFAULT_TRIALS, LARGE_JOBS, Goal


class ListedStudySerializer(WorkSerializer[Study]):
    created_by = serializers.CharField()
    regressions = serializers.ListField(child=serializers.CharField())
    improvements = serializers.ListField(child=serializers.CharField())
    withheld = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Study
        fields = [
            *WORK_FIELDS,
            *("created_by", "kind", "snapshot", "revision", "candidate", "suite"),
            *("headline", "regressions", "improvements", "withheld"),
        ]


class StudySerializer(ListedStudySerializer):
    question = struct_field(StudyQuestion)
    answer = struct_field(StudyAnswer)

    class Meta(ListedStudySerializer.Meta):
        fields = [*ListedStudySerializer.Meta.fields, "question", "answer"]


class NewComparison(NewRun):
    candidate = reference(Revision, help_text="It is judged against `revision`.")
    suite = reference(Suite, required=False, allow_null=True, help_text="In place of `scenario`.")
    seeds = serializers.IntegerField(default=DEFAULT_SEEDS)
    inflate = serializers.FloatField(required=False, allow_null=True)


class NewSearch(NewRun):
    objectives = serializers.ListField(child=serializers.CharField(), help_text="One or two metrics.")
    limits = serializers.DictField(
        child=serializers.FloatField(allow_null=True),
        required=False,
        help_text="The worst that each metric may be. Null is what it is today. "
        f"`{LARGE_JOBS}` is null unless it is given, and 0 lifts its limit.",
    )
    trials = serializers.IntegerField(default=DEFAULT_TRIALS)
    seeds = serializers.IntegerField(required=False, help_text="For each trial.")
    check_seeds = serializers.IntegerField(required=False, help_text="For the final check.")
    only = serializers.ListField(child=serializers.CharField(), required=False, help_text="Controls that may change.")
    inflate = serializers.FloatField(required=False, allow_null=True)


class NewCapacityQuestion(NewRun):
    asked = serializers.ChoiceField(list(CAPACITY_QUESTIONS.items()))
    name = serializers.CharField(required=False, help_text="Of a workload, gang or node in the snapshot.")
    manifests = serializers.CharField(required=False, trim_whitespace=False, help_text="Of a new one, as YAML or JSON.")


class TrialChoice(Input):
    trial = serializers.IntegerField()
    base = reference(Revision, required=False, help_text="A newer revision that you have read, and mean to replace.")
    replace_newer = serializers.BooleanField(
        default=False, help_text="Save it even though that undoes a revision that was saved since, whichever that is."
    )


class RunChoice(Input):
    index = serializers.IntegerField(min_value=0, help_text="Which of the `runs` of a capacity answer, from 0.")


class StudyFilter(Input):
    kind = serializers.ChoiceField(Kind.choices, required=False)
    snapshot = serializers.UUIDField(required=False)
    revision = serializers.UUIDField(required=False)
    candidate = serializers.UUIDField(required=False)
    suite = serializers.UUIDField(required=False)


class TableQuery(Input):
    table = serializers.CharField(
        default="", help_text="`metrics`, `means`, `moved`, `trials`, `nodes`, `moves` or `answer`."
    )


@extend_schema_view(list=extend_schema(parameters=[StudyFilter]))
class StudyViewSet(CancelMixin[Study], DestroyMixin[Study]):
    queryset = Study.objects.all()
    serializer_class = StudySerializer

    def get_queryset(self) -> QuerySet[Study]:
        studies = Study.objects.all()
        return studies.listed().filter(**self.query(StudyFilter)) if self.action == "list" else studies

    def get_serializer_class(self) -> type[ListedStudySerializer]:
        return ListedStudySerializer if self.action == "list" else StudySerializer

    @extend_schema(request=NewComparison, parameters=[WaitQuery], responses={201: StudySerializer})
    @action(detail=False, methods=["post"])
    def compare(self, request: Request) -> Response:
        """Judge one revision against another over paired seeds, on a scenario or on each of a suite's."""
        return self.started(start_comparison(actor=self.actor, **self.body(NewComparison)))

    @extend_schema(request=NewSearch, parameters=[WaitQuery], responses={201: StudySerializer})
    @action(detail=False, methods=["post"])
    def search(self, request: Request) -> Response:
        """Search the weights, beginning from `revision`."""
        body = self.body(NewSearch)
        given = {name: body.pop(name) for name in Goal.__struct_fields__ if name in body}
        goal = Goal(**given | {name: tuple(given.get(name, ())) for name in ("objectives", "only")})
        return self.started(start_search(actor=self.actor, goal=goal, **body))

    @extend_schema(request=NewCapacityQuestion, parameters=[WaitQuery], responses={201: StudySerializer})
    @action(detail=False, methods=["post"])
    def capacity(self, request: Request) -> Response:
        """The answer is under the key that `asked` names."""
        return self.started(start_capacity(actor=self.actor, **self.body(NewCapacityQuestion)))

    @extend_schema(request=RunChoice, parameters=[WaitQuery], responses={201: RunSerializer})
    @action(detail=True, methods=["post"])
    def repeat(self, request: Request, pk: UUID) -> Response:
        """Save the scenario of a run that a capacity answer cites, and run it."""
        run = services.repeat_run(actor=self.actor, study=self.get_object(), **self.body(RunChoice))
        return Response(RunSerializer(self.wait_for(run)).data, 201)

    @extend_schema(request=TrialChoice, responses={201: RevisionSerializer})
    @action(detail=True, methods=["post"])
    def save(self, request: Request, pk: UUID) -> Response:
        """Make a trial of a search its profile's latest revision."""
        revision = services.save_trial(actor=self.actor, study=self.get_object(), **self.body(TrialChoice))
        return Response(RevisionSerializer(revision).data, 201)

    @extend_schema(parameters=[TableQuery], responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=True)
    def csv(self, request: Request, pk: UUID) -> HttpResponse:
        """One of its tables; by default, the first."""
        study = self.get_object()
        content = csv_export.as_csv(study.answer, self.query(TableQuery)["table"])
        return attachment(f"{study.kind}-{study.pk.hex[:8]}.csv", content, "text/csv; charset=utf-8")


class SuiteSerializer(serializers.ModelSerializer[Suite]):
    created_by = serializers.CharField()

    class Meta:
        model = Suite
        fields = ["id", "created", "created_by", "resource_version", "name", "profile", "scenarios"]


class SuiteChange(VersionedInput):
    name = serializers.CharField(required=False)
    scenarios = serializers.ListField(child=reference(Scenario), required=False)


class NewSuite(Input):
    profile = reference(Profile)
    name = serializers.CharField()
    scenarios = serializers.ListField(child=reference(Scenario))


class SuiteViewSet(BaseViewSet[Suite]):
    queryset = Suite.objects.select_related("created_by")
    serializer_class = SuiteSerializer

    @extend_schema(request=NewSuite, responses={201: SuiteSerializer})
    def create(self, request: Request) -> Response:
        """To run it, give it to `studies/compare`."""
        return self.respond(services.create_suite(actor=self.actor, **self.body(NewSuite)), 201)

    @extend_schema(request=SuiteChange)
    def partial_update(self, request: Request, pk: UUID) -> Response:
        return self.respond(services.update_suite(actor=self.actor, suite=self.get_object(), **self.body(SuiteChange)))

    def destroy(self, request: Request, pk: UUID) -> Response:
        services.delete_suite(actor=self.actor, suite=self.get_object())
        return Response(status=204)
