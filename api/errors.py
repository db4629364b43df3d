"""Error responses. Each has a `detail` to show; bad input also has it in parts: `file`, `place` and `cause`."""

from typing import Any

from django.core.exceptions import ObjectDoesNotExist, SuspiciousOperation
from rest_framework.exceptions import NotFound, ParseError, ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from console.errors import ConflictError
from scheduler.errors import InputError


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, ValidationError):
        error = _first_error(error.detail, [])
    elif isinstance(error, ParseError | SuspiciousOperation):
        error = InputError(str(error))
    elif isinstance(error, ObjectDoesNotExist):
        error = NotFound("It was deleted meanwhile.")
    if isinstance(error, InputError):
        return Response({"detail": str(error), "file": error.file, "place": error.place, "cause": error.cause}, 400)
    if isinstance(error, ConflictError):
        return Response({"detail": str(error)}, 409)
    return exception_handler(error, context)


def _first_error(detail: Any, path: list[str]) -> InputError:
    if isinstance(detail, str):
        return InputError(str(detail), place=".".join(path))
    key, inner = next(item for item in (detail.items() if isinstance(detail, dict) else enumerate(detail)) if item[1])
    is_field = key != "non_field_errors" and not (isinstance(key, int) and isinstance(inner, str))
    return _first_error(inner, [*path, str(key)] if is_field else path)
