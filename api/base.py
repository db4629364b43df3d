"""The base view sets and serializers."""

import time
from typing import Any, TypeVar, cast
from uuid import UUID

import msgspec
from django.db import InterfaceError, OperationalError
from django.db.models import Model
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.response import Response

from console.accounts.models import User
from console.work import long_polls, services
from console.work.models import W, Work

M = TypeVar("M", bound=Model)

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


class VersionedInput(Input):
    """The body of a PATCH."""

    resource_version = serializers.IntegerField(
        required=False,
        help_text="As you last read it. The answer is 409 if the object has changed since or, "
        "when this is left out, if someone else was the last to change it.",
    )


class PageQuery(Input):
    """For the schema of an action that pages a list."""

    page = serializers.IntegerField(required=False)
    page_size = serializers.IntegerField(required=False)


class WaitQuery(Input):
    wait = serializers.IntegerField(min_value=0, max_value=30, default=0, help_text="Seconds to wait for it to end.")


def reference(model: type[M], **options: Any) -> "serializers.PrimaryKeyRelatedField[M]":
    """A field that turns an id into its object."""
    rows = model._default_manager.all()
    return serializers.PrimaryKeyRelatedField(queryset=rows, pk_field=serializers.UUIDField(), **options)


# The base view sets have no docstrings, because drf-spectacular would copy them to every operation that lacks one.
class ApiViewSet(viewsets.GenericViewSet[M]):
    lookup_value_converter = "uuid"
    _wait_ends: float | None = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        # Checked first: a later refusal would hide from the caller what the request had created.
        if request.method == "POST" and self.query(WaitQuery)["wait"]:
            _require_room_to_wait()

    @property
    def actor(self) -> User:
        return cast(User, self.request.user)

    def body(self, form: type[Input]) -> dict[str, Any]:
        return validated(form(data=self.request.data))

    def query(self, form: type[Input]) -> dict[str, Any]:
        return validated(form(data=self.request.query_params))

    def respond(self, row: M, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status)

    def page(self, rows: Any, serializer: type[serializers.BaseSerializer[Any]] | None = None) -> Response:
        """One page of a queryset with its serializer, or of a list of structs."""
        page = self.paginate_queryset(rows)
        data = serializer(page, many=True).data if serializer else msgspec.to_builtins(page)
        return self.get_paginated_response(data)

    def wait_for(self, row: W) -> W:
        """Wait for the row as long as `?wait=` asks. The rows of one request share that time."""
        if not row.is_active:
            return row
        seconds = self.query(WaitQuery)["wait"]
        if self._wait_ends is None:
            if seconds and self.request.method != "POST":
                _require_room_to_wait()
            self._wait_ends = time.monotonic() + seconds
        try:
            return long_polls.wait(row, self._wait_ends - time.monotonic())
        except (OperationalError, InterfaceError):
            if self.request.method != "POST":
                raise
            # The row is saved already, and an error would make the caller create another.
            return row


class BaseViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet[M]):
    pass


class WorkViewSet(BaseViewSet[W]):
    @extend_schema(parameters=[WaitQuery])
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return self.respond(self.wait_for(self.get_object()))

    def started(self, row: W) -> Response:
        return self.respond(self.wait_for(row), 201)


class CancelMixin(WorkViewSet[W]):
    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: UUID) -> Response:
        return self.respond(services.cancel(actor=self.actor, row=self.get_object()))


class DestroyMixin(WorkViewSet[W]):
    def destroy(self, request: Request, pk: UUID) -> Response:
        services.delete(actor=self.actor, row=self.get_object())
        return Response(status=204)


def long_poll(row: Work, field: str, seconds: float) -> Response:
    """Wait for the row and respond with one of its fields, or with 202. Asking again must give the same row."""
    if row.is_active:
        _require_room_to_wait()
    if error := long_polls.wait(row, seconds).error:
        raise error
    return Response(msgspec.to_builtins(getattr(row, field)), 200 if row.is_done else 202)


def _require_room_to_wait() -> None:
    if long_polls.is_full():
        raise Throttled(5, f"Too many requests are waiting: the limit is {long_polls.MAX_WAITERS}.")


def validated(form: Input) -> dict[str, Any]:
    form.is_valid(raise_exception=True)
    return dict(form.validated_data)
