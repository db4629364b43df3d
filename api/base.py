"""What the nouns' modules share."""

import time
from collections.abc import Sequence
from typing import Any, TypeVar, cast

import msgspec
from django.db import InterfaceError, OperationalError
from django.db.models import Model
from rest_framework import mixins, serializers, viewsets
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.response import Response

from console.accounts.models import User
from console.work import waiting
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
    _wait_ends: float | None = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # Refused later, the request would have made something, and its caller would not know what.
        if request.method == "POST" and self.query(Wait)["wait"]:
            _require_room_to_wait()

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
        """The row, after the wait that the query asks for. The rows of one request share that time."""
        if not row.is_active:
            return row
        seconds = self.query(Wait)["wait"]
        if self._wait_ends is None:
            if seconds and self.request.method != "POST":
                _require_room_to_wait()
            self._wait_ends = time.monotonic() + seconds
        try:
            return waiting.wait(row, self._wait_ends - time.monotonic())
        except (OperationalError, InterfaceError):
            if self.request.method != "POST":
                raise
            # The row is saved. Told of a failure, the caller would ask for another.
            return row


def long_poll(row: W, seconds: float) -> W:
    """For an action that always waits, and that gives the same row when it is asked again."""
    if row.is_active:
        _require_room_to_wait()
    return waiting.wait(row, seconds)


def _require_room_to_wait() -> None:
    if waiting.is_full():
        raise Throttled(5, f"Too many requests are waiting: the limit is {waiting.MAX_WAITERS}.")


def _valid(form: Input) -> dict[str, Any]:
    form.is_valid(raise_exception=True)
    return dict(form.validated_data)
