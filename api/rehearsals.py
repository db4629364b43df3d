from collections.abc import Sequence
from typing import Any, cast
from uuid import UUID

import msgspec
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import DefaultRouter

from api.base import WORK_FIELDS, Input, Noun, Paged, Wait, WorkSerializer, long_poll, reference
from api.structs import page_of, schema_of, struct_field
from console.accounts.models import User
from console.clusters.models import Snapshot
from console.profiles.models import Revision
from console.rehearsals import reading, services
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


class Drills(Noun[Drill]):
    queryset = Drill.objects.listed()
    serializer_class = DrillSerializer

    @extend_schema(request=NewDrill, parameters=[Wait], responses={201: DrillSerializer})
    def create(self, request: Request) -> Response:
        """Fail each node, or each zone, in turn."""
        self.query(Wait)
        return self.show(self.waited(services.start_drill(actor=self.actor, **self.body(NewDrill))), 201)

    @extend_schema(parameters=[Wait])
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return self.show(self.waited(self.get_object()))

    def destroy(self, request: Request, pk: UUID) -> Response:
        services.delete_drill(actor=self.actor, drill=self.get_object())
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: UUID) -> Response:
        return self.show(services.cancel_drill(actor=self.actor, drill=self.get_object()))

    @extend_schema(responses=VerdictSerializer(many=True))
    @action(detail=True)
    def failures(self, request: Request, pk: UUID) -> Response:
        """Those rehearsed so far, ranked by the jobs that do not come back."""
        verdicts: Any = self.get_object().verdicts.all()
        page: Any = self.paginate_queryset(verdicts)
        return self.get_paginated_response(VerdictSerializer(page, many=True).data)


class When(Input):
    at = serializers.FloatField(min_value=0, help_text="Seconds from the start.")


class Timelines(viewsets.GenericViewSet[Run]):
    """A run whose scenario has events, by the run's id."""

    queryset = Run.objects.all()
    lookup_value_converter = "uuid"

    @extend_schema(responses={200: schema_of(History)})
    def retrieve(self, request: Request, pk: UUID) -> HttpResponse:
        return HttpResponse(msgspec.json.encode(reading.history(self.get_object())), content_type="application/json")

    @extend_schema(parameters=[Paged], responses={200: page_of(Event)})
    @action(detail=True)
    def events(self, request: Request, pk: UUID) -> Response:
        return self._page(results.events(self.get_object()))

    @extend_schema(parameters=[Paged], responses={200: page_of(Recovery)})
    @action(detail=True)
    def recoveries(self, request: Request, pk: UUID) -> Response:
        """The jobs that lost pods, with those that did not come back first."""
        return self._page(reading.gravest_first(reading.history(self.get_object()).recoveries))

    @extend_schema(parameters=[When], responses={200: schema_of(Moment), 202: None})
    @action(detail=True)
    def moment(self, request: Request, pk: UUID) -> Response:
        """The cluster at a time. If no worker has answered in 30 seconds, 202: ask again."""
        when = When(data=request.query_params)
        when.is_valid(raise_exception=True)
        glimpse = services.ask_moment(actor=cast(User, request.user), run=self.get_object(), **when.validated_data)
        if error := long_poll(glimpse, MOMENT_SECONDS).error:
            raise error
        return Response(msgspec.to_builtins(glimpse.moment), 200 if glimpse.is_done else 202)

    def _page(self, structs: Sequence[Any]) -> Response:
        return self.get_paginated_response(msgspec.to_builtins(self.paginate_queryset(structs)))


def register(router: DefaultRouter) -> None:
    router.register("drills", Drills)
    router.register("timelines", Timelines, "timeline")
