from typing import cast

import msgspec
from drf_spectacular.utils import extend_schema
from rest_framework import viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from api.structs import schema_of
from console.accounts.models import User
from console.examples import services


class Examples(viewsets.ViewSet):
    lookup_field = "slug"
    lookup_value_converter = "slug"

    @extend_schema(responses={200: schema_of(list[services.Example])})
    def list(self, request: Request) -> Response:
        return Response(msgspec.to_builtins([*services.examples().values()]))

    @extend_schema(request=None, responses={200: schema_of(dict[str, str])})
    @action(detail=True, methods=["post"])
    def install(self, request: Request, slug: str) -> Response:
        """The ids of its `snapshot`, `profile`, latest `revision` and `scenario`, which are added if missing."""
        installed = services.install_example(actor=cast(User, request.user), slug=slug)
        rows = {**installed._asdict(), "revision": installed.profile.latest}
        return Response({noun: row.pk for noun, row in rows.items()})
