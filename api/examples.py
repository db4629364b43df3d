from typing import cast

import msgspec
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.advice import TrialSerializer
from api.base import Input, validated
from api.runs import RunSerializer
from api.structs import schema_of
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.examples import services
from console.examples.catalogue import Example, examples


class Proof(Input):
    cure = serializers.IntegerField(default=0, min_value=0, help_text="Which of its `cures`, from 0.")


class ExampleViewSet(viewsets.ViewSet):
    lookup_field = "slug"
    lookup_value_converter = "slug"

    @extend_schema(responses={200: schema_of(list[Example])})
    def list(self, request: Request) -> Response:
        return Response(msgspec.to_builtins([*examples().values()]))

    @extend_schema(request=None, responses={200: schema_of(dict[str, str])})
    @action(detail=True, methods=["post"])
    def install(self, request: Request, slug: str) -> Response:
        """The ids of its `snapshot`, `profile`, latest `revision` and `scenario`, which are added if missing."""
        installed = services.install_example(actor=cast(User, request.user), slug=slug)
        rows = {**installed._asdict(), "revision": installed.profile.latest}
        return Response({name: row.pk for name, row in rows.items()})

    @extend_schema(request=None, responses={201: RunSerializer})
    @action(detail=True, methods=["post"])
    def run(self, request: Request, slug: str) -> Response:
        """Install it, and start the run that shows its problem."""
        return Response(RunSerializer(services.run_example(actor=cast(User, request.user), slug=slug)).data, 201)

    @extend_schema(request=Proof, responses={201: TrialSerializer})
    @action(detail=True, methods=["post"])
    def prove(self, request: Request, slug: str) -> Response:
        """Run one of its cured variants beside it."""
        actor = cast(User, request.user)
        require_role(actor, Role.EDITOR)
        trial = services.try_example_cure(actor=actor, slug=slug, index=validated(Proof(data=request.data))["cure"])
        return Response(TrialSerializer(trial).data, 201)
