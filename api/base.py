"""What the nouns' modules share."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import msgspec
from django.db.models import Model
from rest_framework import mixins, serializers, viewsets
from rest_framework.response import Response

from console.accounts.models import User
from console.work import queueing
from console.work.models import Work

M = TypeVar("M", bound=Model)
W = TypeVar("W", bound=Work)

WORK_FIELDS = ["id", "created", "state", "percent", "attempt", "started", "finished", "error"]


class Input(serializers.Serializer[Any]):
    """A request's body or query. Services do the saving."""


class FaultSerializer(serializers.Serializer[Any]):
    file = serializers.CharField()
    place = serializers.CharField()
    cause = serializers.CharField()


class WorkSerializer(serializers.ModelSerializer[W]):
    percent = serializers.IntegerField()
    error = FaultSerializer(allow_null=True)


class Wait(Input):
    wait = serializers.IntegerField(min_value=0, max_value=30, default=0, help_text="Seconds to wait for it to end.")


class Paged(Input):
    """For the schema of an action that pages a list."""

    page = serializers.IntegerField(required=False)
    page_size = serializers.IntegerField(required=False)


def reference(model: type[M], **options: Any) -> "serializers.PrimaryKeyRelatedField[M]":
    """A field that takes an id and gives the object."""
    rows = model._default_manager.all()
    return serializers.PrimaryKeyRelatedField(queryset=rows, pk_field=serializers.UUIDField(), **options)


class Noun(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[M]):
    lookup_value_converter = "uuid"

    @property
    def actor(self) -> User:
        return cast(User, self.request.user)

    def body(self, form: type[Input]) -> dict[str, Any]:
        return _valid(form(data=self.request.data))

    def query(self, form: type[Input]) -> dict[str, Any]:
        return _valid(form(data=self.request.query_params))

    def show(self, row: M, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status)

    def page(self, structs: Sequence[Any]) -> Response:
        return self.get_paginated_response(msgspec.to_builtins(self.paginate_queryset(structs)))

    def waited(self, row: W) -> W:
        """The row, after the wait that the query asks for."""
        return queueing.wait(row, self.query(Wait)["wait"]) if row.is_active else row


def _valid(form: Input) -> dict[str, Any]:
    form.is_valid(raise_exception=True)
    return dict(form.validated_data)
