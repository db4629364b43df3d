"""Error responses that no view produced: a page, or under /api/ JSON with a `detail`."""

import sys
from collections.abc import Callable
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.template.loader import render_to_string

from console import disk

Handler = Callable[[HttpRequest], HttpResponseBase]

RETRY_SECONDS = 5
DETAILS = {
    400: "The request is malformed or too large, or it names a host that this server does not answer for.",
    404: "There is no such route. /api/v1/ lists them.",
    500: "The fault is ours. The server's log has the details.",
    503: "The database is not answering. Nothing that was saved is lost: try again in a moment.",
    507: disk.FULL_MESSAGE,
}
_HEADINGS = {500: "Something went wrong", 503: "Not available just now", 507: "There is no room"}


def error_response(path: str, status: int, detail: str = "") -> HttpResponse:
    """It uses neither the database nor the disk, since either may be the cause."""
    detail = detail or DETAILS[status]
    headers = {"Retry-After": str(RETRY_SECONDS)} if status == HTTPStatus.SERVICE_UNAVAILABLE else {}
    if _is_api(path):
        return JsonResponse(_body(status, detail), status=status, headers=headers)
    context = {"heading": _HEADINGS.get(status, "That request was refused"), "detail": detail}
    return HttpResponse(render_to_string("500.html", context), status=status, headers=headers)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`. It is called while a view's or a middleware's exception is being handled."""
    error = sys.exception()
    if disk.is_full(error):
        return error_response(request.path, HTTPStatus.INSUFFICIENT_STORAGE)
    if isinstance(error, OperationalError | InterfaceError):
        return error_response(request.path, HTTPStatus.SERVICE_UNAVAILABLE)
    return error_response(request.path, HTTPStatus.INTERNAL_SERVER_ERROR)


def api_middleware(get_response: Handler) -> Handler:
    """Converts to JSON the errors and redirects that Django and its middleware return under /api/."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if not _is_api(request.path) or not isinstance(response, HttpResponse) or _is_success_or_json(response):
            return response
        if response.status_code == HTTPStatus.MOVED_PERMANENTLY:
            # Clients follow a 301 with a GET, so a POST that lacks its final slash would seem to succeed.
            response.status_code = HTTPStatus.PERMANENT_REDIRECT
        if "Location" in response:
            detail = f"Ask at {response['Location']} instead."
        else:
            detail = DETAILS.get(response.status_code, f"{response.reason_phrase}.")
        response.content = JsonResponse(_body(response.status_code, detail)).content
        response["Content-Type"], response["Content-Length"] = "application/json", len(response.content)
        return response

    return middleware


def _body(status: int, detail: str) -> dict[str, str]:
    return {"detail": detail} | ({"file": "", "place": "", "cause": detail} if status == HTTPStatus.BAD_REQUEST else {})


def _is_api(path: str) -> bool:
    return f"{path}/".startswith("/api/")


def _is_success_or_json(response: HttpResponse) -> bool:
    return response.status_code < 300 or response.get("Content-Type", "").startswith("application/json")
