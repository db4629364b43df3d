from uuid import UUID

import msgspec
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import (
    WORK_FIELDS,
    ApiViewSet,
    CancelMixin,
    DestroyMixin,
    Input,
    PageQuery,
    WaitQuery,
    WorkSerializer,
    long_poll,
    reference,
)
from api.structs import page_of, schema_of, struct_field
from console.clusters.models import Snapshot
from console.profiles.models import Revision
from console.rehearsals import services, timelines
from console.rehearsals.models import Drill, Verdict
from console.runs import results
from console.runs.models import Run
from console.scenarios.models import Scenario
from scheduler.model.result import Event, Failure, History, Moment, Recovery

MOMENT_SECONDS = 30


class DrillSerializer(WorkSerializer[Drill]):
    created_by = serializers.CharField()
    unmodelled = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Drill
        fields = [
            *WORK_FIELDS,
            *("created_by", "snapshot", "revision", "scenario", "seed", "by", "failures", "harmful", "unmodelled"),
        ]


class VerdictSerializer(serializers.ModelSerializer[Verdict]):
    failure = struct_field(Failure)

    class Meta:
        model = Verdict
        fields = [
            *("target", "nodes", "jobs_hit", "jobs_not_back", "jobs_down_anyway", "pods_not_back", "jobs_unknown"),
            "longest_recovery",
            "failure",
        ]


class NewDrill(Input):
    snapshot = reference(Snapshot)
    revision = reference(Revision)
    by = serializers.CharField(default="node", max_length=317, help_text="`node`, `zone`, or the key of a node label.")
    scenario = reference(Scenario, required=False, allow_null=True)
    seed = serializers.IntegerField(default=0)


class DrillViewSet(CancelMixin[Drill], DestroyMixin[Drill]):
    queryset = Drill.objects.listed()
    serializer_class = DrillSerializer

    @extend_schema(request=NewDrill, parameters=[WaitQuery], responses={201: DrillSerializer})
    def create(self, request: Request) -> Response:
        """Fail each node, or each zone, in turn."""
        return self.started(services.start_drill(actor=self.actor, **self.body(NewDrill)))

    @extend_schema(responses=VerdictSerializer(many=True))
    @action(detail=True)
    def failures(self, request: Request, pk: UUID) -> Response:
        """Those rehearsed so far, ranked by the jobs that do not come back."""
        return self.page(self.get_object().verdicts.all(), VerdictSerializer)


class MomentQuery(Input):
    at = serializers.FloatField(min_value=0, help_text="Seconds from the start.")


class TimelineViewSet(ApiViewSet[Run]):
    """A run whose scenario has events, by the run's id."""

    queryset = Run.objects.all()

    @extend_schema(responses={200: schema_of(History)})
    def retrieve(self, request: Request, pk: UUID) -> HttpResponse:
        return HttpResponse(msgspec.json.encode(timelines.history(self.get_object())), content_type="application/json")

    @extend_schema(parameters=[PageQuery], responses={200: page_of(Event)})
    @action(detail=True)
    def events(self, request: Request, pk: UUID) -> Response:
        return self.page(results.events(self.get_object()))

    @extend_schema(parameters=[PageQuery], responses={200: page_of(Recovery)})
    @action(detail=True)
    def recoveries(self, request: Request, pk: UUID) -> Response:
        """The jobs that lost pods, with those that did not come back first."""
        return self.page(timelines.by_severity(timelines.history(self.get_object()).recoveries))

    @extend_schema(parameters=[MomentQuery], responses={200: schema_of(Moment), 202: None})
    @action(detail=True)
    def moment(self, request: Request, pk: UUID) -> Response:
        """The cluster at a time. If no worker has answered in 30 seconds, 202: ask again."""
        at = self.query(MomentQuery)["at"]
        row = services.request_moment(actor=self.actor, run=self.get_object(), at=at)
        return long_poll(row, "moment", MOMENT_SECONDS)
