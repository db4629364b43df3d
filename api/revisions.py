import io
from uuid import UUID

import msgspec
from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

import scheduler
from api.base import BaseViewSet, Input, reference
from api.setups import DocumentSerializer
from api.structs import schema_of
from console.profiles import exports
from console.profiles.models import Revision
from scheduler.config.controls import Control, Preset, Value
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.model.result import Finding


class RevisionSerializer(serializers.ModelSerializer[Revision]):
    author = serializers.CharField()
    documents = DocumentSerializer(many=True)

    class Meta:
        model = Revision
        fields = [
            *("id", "created", "profile", "number", "author", "message", "digest"),
            *("documents", "scheduler", "flavour", "version", "flags"),
        ]


class Edit(Input):
    preset = serializers.CharField(required=False, help_text="A preset's id. It is applied first.")
    changes = serializers.DictField(default=dict, help_text="Values by control id.")


class DiffQuery(Input):
    against = reference(Revision, required=False)


class RevisionViewSet(BaseViewSet[Revision]):
    queryset = Revision.objects.select_related("author").order_by("-created")
    serializer_class = RevisionSerializer

    @extend_schema(responses={200: schema_of(list[Control])})
    @action(detail=True)
    def controls(self, request: Request, pk: UUID) -> Response:
        """The sliders and switches, with the values that the scheduler would use."""
        return Response(msgspec.to_builtins(scheduler.controls(self.get_object().setup)))

    @extend_schema(responses={200: schema_of(list[Preset])})
    @action(detail=True)
    def presets(self, request: Request, pk: UUID) -> Response:
        return Response(msgspec.to_builtins(scheduler.presets(self.get_object().setup)))

    @extend_schema(responses={200: schema_of(list[Finding])})
    @action(detail=True)
    def findings(self, request: Request, pk: UUID) -> Response:
        return Response(msgspec.to_builtins(scheduler.lint(self.get_object().setup)))

    @extend_schema(request=Edit, responses={200: schema_of(Setup)})
    @action(detail=True, methods=["post"])
    def edit(self, request: Request, pk: UUID) -> Response:
        """The setup with these changes made in its text. Nothing is saved: send it on as a preview or a revision."""
        body, setup = self.body(Edit), self.get_object().setup
        try:
            changes = msgspec.convert(body["changes"], dict[str, Value])
        except msgspec.ValidationError as error:
            raise InputError(str(error), place="changes") from error
        log = scheduler.EditLog(saved=setup)
        if "preset" in body:
            setup = scheduler.apply_preset(setup, body["preset"], log=log)
        return Response(msgspec.to_builtins(scheduler.edit(setup, changes, log=log)))

    @extend_schema(parameters=[DiffQuery], responses={200: schema_of(dict[str, str])})
    @action(detail=True)
    def diff(self, request: Request, pk: UUID) -> Response:
        """`diff`: a unified diff from another revision, by default the one before."""
        revision = self.get_object()
        other = self.query(DiffQuery).get("against") or revision.previous
        before = other.setup if other else None
        return Response({"diff": exports.diff(before, revision.setup, masked=not self.actor.can_edit)})

    @extend_schema(responses={(200, "*/*"): bytes})
    @action(detail=True)
    def download(self, request: Request, pk: UUID) -> FileResponse:
        """The config in the form that it came in; several documents as a zip."""
        name, content_type, content = exports.download(self.get_object(), masked=not self.actor.can_edit)
        return FileResponse(io.BytesIO(content), as_attachment=True, filename=name, content_type=content_type)
