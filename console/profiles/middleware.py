"""Masks credentials in every JSON response to a viewer, so that a new route cannot forget to."""

from collections.abc import Callable

import msgspec
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from console.profiles.masking import masked

Handler = Callable[[HttpRequest], HttpResponseBase]


def masking_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        # Checked after the view, which is when the API sets a token's user on the request.
        if not isinstance(response, HttpResponse) or not _is_json(response) or not _is_viewer(request):
            return response
        body = msgspec.json.decode(response.content)
        if (shown := masked(body)) != body:
            response.content = msgspec.json.encode(shown)
            response["Content-Length"] = len(response.content)
        return response

    return middleware


def _is_json(response: HttpResponse) -> bool:
    return response.get("Content-Type", "").startswith("application/json") and bool(response.content)


def _is_viewer(request: HttpRequest) -> bool:
    return request.user.is_authenticated and not request.user.can_edit
