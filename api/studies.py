from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import DefaultRouter

from api.base import WORK_FIELDS, Input, Noun, Wait, WorkSerializer, reference
from api.revisions import RevisionSerializer
from api.runs import RunSerializer
from api.structs import struct_field
from api.versions import Update
from console.clusters.models import Snapshot
from console.pages.answers import attachment
from console.profiles.models import Profile, Revision
from console.scenarios.models import Scenario
from console.studies import services, sheets
from console.studies.models import Kind, Study, Suite
from console.studies.records import ASKED, StudyAnswer, StudyQuestion
from scheduler.analysis.comparison import DEFAULT_SEEDS
from scheduler.analysis.goals import DEFAULT_TRIALS, Goal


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


class NewStudy(Input):
    snapshot = reference(Snapshot)
    revision = reference(Revision)
    scenario = reference(Scenario, required=False, allow_null=True)
    seed = serializers.IntegerField(default=0)


class NewComparison(NewStudy):
    candidate = reference(Revision, help_text="It is judged against `revision`.")
    suite = reference(Suite, required=False, allow_null=True, help_text="In place of `scenario`.")
    seeds = serializers.IntegerField(default=DEFAULT_SEEDS)
    inflate = serializers.FloatField(required=False, allow_null=True)


class NewSearch(NewStudy):
    objectives = serializers.ListField(child=serializers.CharField(), help_text="One or two metrics.")
    limits = serializers.DictField(
        child=serializers.FloatField(allow_null=True),
        required=False,
        help_text="The worst that each metric may be. Null is what it is today.",
    )
    trials = serializers.IntegerField(default=DEFAULT_TRIALS)
    seeds = serializers.IntegerField(required=False, help_text="For each trial.")
    check_seeds = serializers.IntegerField(required=False, help_text="For the final check.")
    only = serializers.ListField(child=serializers.CharField(), required=False, help_text="Controls that may change.")
    inflate = serializers.FloatField(required=False, allow_null=True)


class NewCapacityQuestion(NewStudy):
    asked = serializers.ChoiceField(list(ASKED.items()))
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


class TableChoice(Input):
    table = serializers.CharField(
        default="", help_text="`metrics`, `means`, `moved`, `trials`, `nodes`, `moves` or `answer`."
    )


class Studies(Noun[Study]):
    queryset = Study.objects.all()
    serializer_class = StudySerializer

    def get_queryset(self) -> QuerySet[Study]:
        return (
            Study.objects.listed().filter(**self.query(StudyFilter)) if self.action == "list" else Study.objects.all()
        )

    def get_serializer_class(self) -> type[ListedStudySerializer]:
        return ListedStudySerializer if self.action == "list" else StudySerializer

    @extend_schema(parameters=[StudyFilter])
    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return super().list(request)

    @extend_schema(parameters=[Wait])
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return self.show(self.waited(self.get_object()))

    def destroy(self, request: Request, pk: UUID) -> Response:
        services.delete_study(actor=self.actor, study=self.get_object())
        return Response(status=204)

    @extend_schema(request=NewComparison, parameters=[Wait], responses={201: StudySerializer})
    @action(detail=False, methods=["post"])
    def compare(self, request: Request) -> Response:
        """Judge one revision against another over paired seeds, on a scenario or on each of a suite's."""
        self.query(Wait)
        return self.show(self.waited(services.start_comparison(actor=self.actor, **self.body(NewComparison))), 201)

    @extend_schema(request=NewSearch, parameters=[Wait], responses={201: StudySerializer})
    @action(detail=False, methods=["post"])
    def search(self, request: Request) -> Response:
        """Search the weights, beginning from `revision`."""
        self.query(Wait)
        body = self.body(NewSearch)
        given = {name: body.pop(name) for name in Goal.__struct_fields__ if name in body}
        goal = Goal(**given | {name: tuple(given.get(name, ())) for name in ("objectives", "only")})
        return self.show(self.waited(services.start_search(actor=self.actor, goal=goal, **body)), 201)

    @extend_schema(request=NewCapacityQuestion, parameters=[Wait], responses={201: StudySerializer})
    @action(detail=False, methods=["post"])
    def capacity(self, request: Request) -> Response:
        """The answer is under the key that `asked` names."""
        self.query(Wait)
        return self.show(self.waited(services.start_capacity(actor=self.actor, **self.body(NewCapacityQuestion))), 201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: UUID) -> Response:
        return self.show(services.cancel_study(actor=self.actor, study=self.get_object()))

    @extend_schema(request=RunChoice, parameters=[Wait], responses={201: RunSerializer})
    @action(detail=True, methods=["post"])
    def repeat(self, request: Request, pk: UUID) -> Response:
        """Save the scenario of a run that a capacity answer cites, and run it."""
        self.query(Wait)
        run = services.repeat_run(actor=self.actor, study=self.get_object(), **self.body(RunChoice))
        return Response(RunSerializer(self.waited(run)).data, 201)

    @extend_schema(request=TrialChoice, responses={201: RevisionSerializer})
    @action(detail=True, methods=["post"])
    def save(self, request: Request, pk: UUID) -> Response:
        """Make a trial of a search its profile's latest revision."""
        revision = services.save_trial(actor=self.actor, study=self.get_object(), **self.body(TrialChoice))
        return Response(RevisionSerializer(revision).data, 201)

    @extend_schema(parameters=[TableChoice], responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=True)
    def csv(self, request: Request, pk: UUID) -> HttpResponse:
        """One of its tables; by default, the first."""
        study = self.get_object()
        content = sheets.as_csv(study.answer, self.query(TableChoice)["table"])
        return attachment(f"{study.kind}-{study.pk.hex[:8]}.csv", content, "text/csv; charset=utf-8")


class SuiteSerializer(serializers.ModelSerializer[Suite]):
    created_by = serializers.CharField()

    class Meta:
        model = Suite
        fields = ["id", "created", "created_by", "resource_version", "name", "profile", "scenarios"]


class SuiteChange(Update):
    name = serializers.CharField(required=False)
    scenarios = serializers.ListField(child=reference(Scenario), required=False)


class NewSuite(Input):
    profile = reference(Profile)
    name = serializers.CharField()
    scenarios = serializers.ListField(child=reference(Scenario))


class Suites(Noun[Suite]):
    queryset = Suite.objects.select_related("created_by")
    serializer_class = SuiteSerializer

    @extend_schema(request=NewSuite, responses={201: SuiteSerializer})
    def create(self, request: Request) -> Response:
        """To run it, give it to `studies/compare`."""
        return self.show(services.create_suite(actor=self.actor, **self.body(NewSuite)), 201)

    @extend_schema(request=SuiteChange)
    def partial_update(self, request: Request, pk: UUID) -> Response:
        return self.show(services.update_suite(actor=self.actor, suite=self.get_object(), **self.body(SuiteChange)))

    def destroy(self, request: Request, pk: UUID) -> Response:
        services.delete_suite(actor=self.actor, suite=self.get_object())
        return Response(status=204)


def register(router: DefaultRouter) -> None:
    router.register("studies", Studies)
    router.register("suites", Suites)
