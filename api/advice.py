from typing import Any
from uuid import UUID

import msgspec
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

import scheduler
from api.base import WORK_FIELDS, BaseViewSet, CancelMixin, Input, WaitQuery, WorkSerializer, reference
from api.revisions import RevisionSerializer
from api.structs import schema_of, struct_field
from console.accounts.models import Role
from console.accounts.roles import require_role
from console.advice import services
from console.advice.models import Question, Trial
from console.advice.verdicts import Verdict
from console.profiles.models import Revision
from console.runs import results
from console.runs.models import Run
from scheduler.analysis.advice.remedies import Remedies
from scheduler.analysis.advice.steering import Steering
from scheduler.config.controls import Setting
from scheduler.errors import InputError


class TrialSerializer(serializers.ModelSerializer[Trial]):
    state = serializers.CharField(source="after.state")
    changes_config = serializers.BooleanField()
    verdict = struct_field(Verdict | None)

    class Meta:
        model = Trial
        fields = ["id", "created", "state", "before", "after", "summary", "diff", "code", "changes_config", "verdict"]


class QuestionSerializer(WorkSerializer[Question]):
    created_by = serializers.CharField()
    remedies = struct_field(Remedies | None)
    steering = struct_field(Steering | None)

    class Meta:
        model = Question
        fields = [*WORK_FIELDS, "created_by", "run", "pod", "node", "remedies", "steering"]


class NewTrial(Input):
    run = reference(Run, required=False)
    question = reference(Question, required=False)
    index = serializers.IntegerField(
        min_value=0, help_text="From 0: of the finding in the run's result, or of the remedy or nudge in the answer."
    )


class NewQuestion(Input):
    run = reference(Run)
    pod = serializers.CharField(help_text="`namespace/name` of a pod or, without `node`, of a job.")
    node = serializers.CharField(default="", allow_blank=True, help_text="Where a placed pod should go instead.")


class TrialViewSet(BaseViewSet[Trial]):
    queryset = Trial.objects.select_related("before__revision", "after")
    serializer_class = TrialSerializer

    @extend_schema(request=NewTrial, parameters=[WaitQuery], responses={201: TrialSerializer})
    def create(self, request: Request) -> Response:
        """Run again with the cure of a run's finding, or one from a question's answer. It is kept for an hour."""
        require_role(self.actor, Role.EDITOR)
        body = self.body(NewTrial)
        if ("run" in body) == ("question" in body):
            raise InputError("Give either `run` or `question`.")
        if question := body.get("question"):
            run, choices = question.run, [("", cure) for cure in question.cures]
        else:
            run, choices = body["run"], [(finding.code, finding.cure) for finding in results.findings(body["run"])]
        code, cure = choices[body["index"]] if body["index"] < len(choices) else ("", None)
        if cure is None:
            raise InputError("There is no cure at this index.", place="index")
        trial = services.try_cure(actor=self.actor, run=run, cure=cure, code=code)
        self.wait_for(trial.after)
        return self.respond(trial, 201)

    @extend_schema(parameters=[WaitQuery])
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        trial = self.get_object()
        self.wait_for(trial.before)
        self.wait_for(trial.after)
        return self.respond(trial)

    @extend_schema(request=None, responses={201: RevisionSerializer})
    @action(detail=True, methods=["post"])
    def save(self, request: Request, pk: UUID) -> Response:
        """Add the cured config to its profile as a revision."""
        return Response(RevisionSerializer(services.save_cure(actor=self.actor, trial=self.get_object())).data, 201)


class QuestionViewSet(CancelMixin[Question]):
    queryset = Question.objects.select_related("created_by")
    serializer_class = QuestionSerializer

    @extend_schema(request=NewQuestion, parameters=[WaitQuery], responses={201: QuestionSerializer})
    def create(self, request: Request) -> Response:
        """What would place a pending pod or job, or which weight would send a placed pod to `node`."""
        require_role(self.actor, Role.EDITOR)
        return self.started(services.ask_question(actor=self.actor, **self.body(NewQuestion)))


class EffectiveConfigViewSet(viewsets.ViewSet):
    lookup_value_converter = "uuid"

    @extend_schema(
        parameters=[
            OpenApiParameter("id", UUID, "path", description="A revision's."),
            OpenApiParameter("version", str, description="Another version than the revision's."),
        ],
        responses={200: schema_of(list[Setting])},
    )
    def retrieve(self, request: Request, pk: UUID) -> Response:
        """The effective config of a revision, key by key."""
        setup = get_object_or_404(Revision, pk=pk).setup
        setup = msgspec.structs.replace(setup, version=request.query_params.get("version") or setup.version)
        return Response(msgspec.to_builtins(scheduler.effective(setup)))
