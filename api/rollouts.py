from typing import Any
from uuid import UUID

import msgspec
from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from msgspec import Struct
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.base import WORK_FIELDS, FaultSerializer, Input, WaitQuery, WorkSerializer, WorkViewSet, reference
from api.structs import schema_of
from console.clusters.models import Cluster
from console.live.targets import diffs, exports
from console.live.targets.edits import Edit
from console.pages.responses import attachment
from console.profiles.models import Revision
from console.rollouts import history, reviews, services, validity, watcher
from console.rollouts.assessment import Concern
from console.rollouts.concerns import concerns
from console.rollouts.models import Approval, ChangeRequest, Check, Comment, Rollout, Stage
from console.runs.comparison import Comparison
from console.scenarios.models import Scenario
from console.studies.models import Study


class CommentSerializer(serializers.ModelSerializer[Comment]):
    author = serializers.CharField()

    class Meta:
        model = Comment
        fields = ["id", "created", "author", "text"]


class ApprovalSerializer(serializers.ModelSerializer[Approval]):
    approver = serializers.CharField()
    acknowledged = serializers.ListField(child=serializers.CharField())
    expires = serializers.DateTimeField()

    class Meta:
        model = Approval
        fields = ["created", "expires", "approver", "seal", "acknowledged", "own_work"]


class Review(Struct):
    """All that the approver is shown."""

    diff: str
    objects: list[Edit]
    obstacles: list[str]
    concerns: list[Concern]
    restart: list[str]
    comparison: Comparison | None
    exports: list[str]


class ChangeRowSerializer(WorkSerializer[ChangeRequest]):
    requested_by = serializers.CharField()
    status = serializers.CharField(help_text="For people to read. Programs should use `stage` and `state`.")
    rollouts: Any = serializers.PrimaryKeyRelatedField(many=True, read_only=True, help_text="The newest first.")

    class Meta:
        model = ChangeRequest
        fields = [
            *WORK_FIELDS,
            *("stage", "stage_reason", "status", "requested_by", "reason", "revision", "identity", "cluster_name"),
            *("config_map", "scenario", "seed", "snapshot", "run", "live_run", "forecast", "rollouts"),
        ]


class ChangeSerializer(ChangeRowSerializer):
    cluster = serializers.UUIDField(source="cluster.pk", allow_null=True)
    seal = serializers.CharField()
    approval = ApprovalSerializer(allow_null=True)
    comments = CommentSerializer(many=True)
    review = serializers.SerializerMethodField()

    class Meta(ChangeRowSerializer.Meta):
        fields = [*ChangeRowSerializer.Meta.fields, "cluster", "seal", "studies", "approval", "comments", "review"]

    @extend_schema_field(schema_of(Review | None))
    def get_review(self, change: ChangeRequest) -> Any:
        if not change.is_done:
            return None
        plan, assessment = validity.shown_plan(change), change.assessment
        review = Review(
            diff=diffs.diff(plan, masked=not self.context["request"].user.can_edit),
            objects=plan.written,
            obstacles=assessment.obstacles,
            concerns=concerns(change),
            restart=plan.restart["after"],
            comparison=assessment.comparison,
            exports=list(exports.available_formats(plan)),
        )
        return msgspec.to_builtins(review)


class CheckSerializer(serializers.ModelSerializer[Check]):
    error = FaultSerializer(allow_null=True)
    unexpected = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Check
        fields = [
            *("finished", "error", "load", "scheduler_pods", "ready", "restarts"),
            *("pending", "unexpected", "unexpected_count"),
        ]


class RolloutSerializer(WorkSerializer[Rollout]):
    started_by = serializers.CharField()
    watched_until = serializers.DateTimeField(allow_null=True)
    objects = serializers.SerializerMethodField()
    predicted_by = serializers.SerializerMethodField(help_text="The run that the checks are compared with.")
    checks = CheckSerializer(source="ended_checks", many=True, help_text="The latest, newest first.")

    class Meta:
        model = Rollout
        fields = [
            *WORK_FIELDS,
            *("change", "is_rollback", "started_by", "load", "evidence", "objects"),
            *("watched_until", "predicted_by", "checks"),
        ]

    @extend_schema_field(schema_of(list[history.ObjectState]))
    def get_objects(self, rollout: Rollout) -> Any:
        return msgspec.to_builtins(history.object_states(rollout))

    def get_predicted_by(self, rollout: Rollout) -> UUID | None:
        run = watcher.predicted_by(rollout)
        return run.pk if run else None


class NewChange(Input):
    revision = reference(Revision)
    cluster = reference(Cluster)
    reason = serializers.CharField(required=False, allow_blank=True)
    scenario = reference(Scenario, required=False, allow_null=True)
    seed = serializers.IntegerField(default=0)
    config_map = serializers.CharField(required=False, help_text="`namespace/name`, if the cluster has several.")


class Remark(Input):
    text = serializers.CharField(default="", allow_blank=True)


class Approving(Remark):
    acknowledged = serializers.ListField(child=serializers.CharField(), default=list, help_text="Each concern's id.")


class Citing(Input):
    study = reference(Study)


class ChangeFilter(Input):
    revision = serializers.UUIDField(required=False)
    identity = serializers.CharField(required=False, help_text="A cluster's.")
    stage = serializers.ChoiceField(Stage.values, required=False)


class RolloutFilter(Input):
    change = serializers.UUIDField(required=False)


class ExportQuery(Input):
    form = serializers.ChoiceField(list(exports.FORMS), default="manifests")


@extend_schema_view(list=extend_schema(parameters=[ChangeFilter]))
class ChangeViewSet(WorkViewSet[ChangeRequest]):
    queryset = ChangeRequest.objects.all()

    def get_serializer_class(self) -> type[ChangeRowSerializer]:
        return ChangeRowSerializer if self.action == "list" else ChangeSerializer

    def get_queryset(self) -> QuerySet[ChangeRequest]:
        changes = ChangeRequest.objects.all()
        return changes.listed().filter(**self.query(ChangeFilter)) if self.action == "list" else changes

    @extend_schema(request=NewChange, parameters=[WaitQuery], responses={201: ChangeSerializer})
    def create(self, request: Request) -> Response:
        """A worker captures the cluster and runs both configs. When `state` is done, `review` holds the evidence."""
        return self.started(reviews.request_change(actor=self.actor, **self.body(NewChange)))

    @extend_schema(request=Remark, responses={201: CommentSerializer})
    @action(detail=True, methods=["post"])
    def comments(self, request: Request, pk: UUID) -> Response:
        comment = reviews.add_comment(actor=self.actor, change=self.get_object(), **self.body(Remark))
        return Response(CommentSerializer(comment).data, 201)

    @extend_schema(request=Citing)
    @action(detail=True, methods=["post"])
    def cite(self, request: Request, pk: UUID) -> Response:
        """Add a finished suite run or comparison of the revision to the evidence. Its regressions become concerns."""
        return self.respond(reviews.cite(actor=self.actor, change=self.get_object(), **self.body(Citing)))

    @extend_schema(request=Approving)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, pk: UUID) -> Response:
        reviews.approve(actor=self.actor, change=self.get_object(), **self.body(Approving))
        return self.respond(self.get_object())

    @extend_schema(request=Remark)
    @action(detail=True, methods=["post"])
    def reject(self, request: Request, pk: UUID) -> Response:
        return self.respond(reviews.reject(actor=self.actor, change=self.get_object(), **self.body(Remark)))

    @extend_schema(request=Remark)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: UUID) -> Response:
        return self.respond(reviews.withdraw(actor=self.actor, change=self.get_object(), **self.body(Remark)))

    @extend_schema(request=None, parameters=[WaitQuery], responses={201: RolloutSerializer})
    @action(detail=True, methods=["post"], url_path="roll-out")
    def roll_out(self, request: Request, pk: UUID) -> Response:
        return self._started(services.start_rollout(actor=self.actor, change=self.get_object()))

    @extend_schema(request=None, parameters=[WaitQuery], responses={201: RolloutSerializer})
    @action(detail=True, methods=["post"], url_path="roll-back")
    def roll_back(self, request: Request, pk: UUID) -> Response:
        return self._started(services.start_rollback(actor=self.actor, change=self.get_object()))

    @extend_schema(parameters=[ExportQuery], responses={(200, "text/plain"): OpenApiTypes.STR})
    @action(detail=True)
    def export(self, request: Request, pk: UUID) -> HttpResponse:
        """The approved change, for Helm, Argo CD, Flux or CCE."""
        return attachment(*services.export(actor=self.actor, change=self.get_object(), **self.query(ExportQuery)))

    def _started(self, rollout: Rollout) -> Response:
        return Response(RolloutSerializer(_with_watch(self.wait_for(rollout))).data, 201)


@extend_schema_view(list=extend_schema(parameters=[RolloutFilter]))
class RolloutViewSet(WorkViewSet[Rollout]):
    """Rollouts and rollbacks. One is done once it is written; `load` then tells what the scheduler has shown."""

    queryset = Rollout.objects.all()
    serializer_class = RolloutSerializer

    def get_queryset(self) -> QuerySet[Rollout]:
        rollouts = Rollout.objects.with_watch().select_related("change", "started_by")
        return rollouts.filter(**self.query(RolloutFilter)) if self.action == "list" else rollouts

    @extend_schema(parameters=[WaitQuery])
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        rollout = self.get_object()
        return self.respond(_with_watch(self.wait_for(rollout)) if rollout.is_active else rollout)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def watch(self, request: Request, pk: UUID) -> Response:
        """Check now, and go on for the whole watch time."""
        return self.respond(_with_watch(services.watch_again(actor=self.actor, rollout=self.get_object())))


def _with_watch(rollout: Rollout) -> Rollout:
    """Reload the rollout, since a wait or a service may have started its watch."""
    return Rollout.objects.with_watch().get(pk=rollout.pk)
