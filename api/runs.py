from uuid import UUID

import msgspec
from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import (
    WORK_FIELDS,
    CancelMixin,
    DestroyMixin,
    Input,
    PageQuery,
    WaitQuery,
    WorkSerializer,
    long_poll,
    reference,
)
from api.scenarios import ScenarioText
from api.setups import SetupInput, take_setup
from api.structs import page_of, schema_of, struct_field
from console.clusters.models import Snapshot
from console.profiles.models import Revision
from console.runs import results, services
from console.runs.comparison import Comparison, Move
from console.runs.models import Run
from console.runs.summary import Summary
from console.scenarios.models import Scenario
from console.work.models import State
from scheduler.model.result import Explanation, Result

EXPLANATION_SECONDS = 30


class RunSerializer(WorkSerializer[Run]):
    created_by = serializers.CharField()
    is_preview = serializers.BooleanField()
    scenario_text = ScenarioText()
    summary = struct_field(Summary | None)
    comparison = struct_field(Comparison | None)

    class Meta:
        model = Run
        fields = [
            *WORK_FIELDS,
            *("created_by", "snapshot", "revision", "scenario", "scenario_text", "seed"),
            *("is_preview", "summary", "comparison"),
        ]


class NewRun(Input):
    snapshot = reference(Snapshot)
    revision = reference(Revision)
    scenario = reference(Scenario, required=False, allow_null=True)
    seed = serializers.IntegerField(default=0)


class NewPreview(NewRun, SetupInput):
    page = serializers.CharField(default="api", help_text="Your earlier previews with the same value are cancelled.")


class RunFilter(Input):
    snapshot = serializers.UUIDField(required=False)
    revision = serializers.UUIDField(required=False)
    scenario = serializers.UUIDField(required=False)
    state = serializers.ChoiceField(State.values, required=False)


class PlacementFilter(Input):
    search = serializers.CharField(required=False, help_text="Part of a pod's, node's or workload's name.")
    state = serializers.ChoiceField(["placed", "pending"], required=False)
    node = serializers.CharField(required=False)
    workload = serializers.CharField(required=False)


class ExplanationQuery(Input):
    pod = serializers.CharField(help_text="`namespace/name`")
    at = serializers.FloatField(required=False, help_text="Seconds into a timeline. By default, its end.")


@extend_schema_view(list=extend_schema(parameters=[RunFilter], description="Previews are left out."))
class RunViewSet(CancelMixin[Run], DestroyMixin[Run]):
    queryset = Run.objects.all()
    serializer_class = RunSerializer

    def get_queryset(self) -> QuerySet[Run]:
        return Run.objects.saved().filter(**self.query(RunFilter)) if self.action == "list" else Run.objects.all()

    @extend_schema(request=NewRun, parameters=[WaitQuery], responses={201: RunSerializer})
    def create(self, request: Request) -> Response:
        """Start a run. The same request gives the same run, unless that one failed or was cancelled."""
        return self.started(services.start_run(actor=self.actor, **self.body(NewRun)))

    @extend_schema(request=NewPreview, parameters=[WaitQuery], responses={201: RunSerializer})
    @action(detail=False, methods=["post"])
    def preview(self, request: Request) -> Response:
        """Run an unsaved setup, and compare it with `revision`. It is kept for an hour."""
        body = self.body(NewPreview)
        setup = take_setup(body, body["revision"].setup)
        return self.started(services.start_preview(actor=self.actor, setup=setup, **body))

    @extend_schema(responses={200: schema_of(Result)})
    @action(detail=True)
    def result(self, request: Request, pk: UUID) -> HttpResponse:
        """All of it, as `weighbridge simulate --json` prints it."""
        return HttpResponse(msgspec.json.encode(results.result(self.get_object())), content_type="application/json")

    @extend_schema(parameters=[PlacementFilter, PageQuery], responses={200: page_of(results.Placement)})
    @action(detail=True)
    def placements(self, request: Request, pk: UUID) -> Response:
        """Pending pods first, then by name."""
        return self.page(results.placements(self.get_object(), **self.query(PlacementFilter)))

    @extend_schema(parameters=[PageQuery], responses={200: page_of(Move)})
    @action(detail=True)
    def moves(self, request: Request, pk: UUID) -> Response:
        """The pods that a preview places differently from its revision."""
        return self.page(results.moves(self.get_object()))

    @extend_schema(parameters=[ExplanationQuery], responses={200: schema_of(Explanation), 202: None})
    @action(detail=True)
    def explanation(self, request: Request, pk: UUID) -> Response:
        """Why a pod went to its node, or to none. If no worker has answered in 30 seconds, 202: ask again."""
        row = services.request_explanation(actor=self.actor, run=self.get_object(), **self.query(ExplanationQuery))
        return long_poll(row, "explanation", EXPLANATION_SECONDS)
