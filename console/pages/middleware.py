"""A 405 page with a link back, for a GET of a POST-only URL, as from a bookmark or the browser's history."""

from collections.abc import Callable
from pathlib import PurePosixPath

from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import render
from django.urls import is_valid_path

Handler = Callable[[HttpRequest], HttpResponse]


def not_allowed_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if not isinstance(response, HttpResponseNotAllowed):
            return response
        parents = (f"{parent}/" for parent in PurePosixPath(request.path).parents)
        page = render(request, "405.html", {"back": next(filter(is_valid_path, parents), "/")}, status=405)
        page["Allow"] = response["Allow"]
        return page

    return middleware
