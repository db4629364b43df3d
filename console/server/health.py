"""Probes. They are answered before any check of host or scheme, since a kubelet asks by the pod's address."""

from collections.abc import Callable

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse

from console.work import messages
from console.work.presence import lanes_up

Handler = Callable[[HttpRequest], HttpResponse]


def health_middleware(get_response: Handler) -> Handler:
    def answer(request: HttpRequest) -> HttpResponse:
        if request.path == "/healthz":
            return _health(workers_count=True)
        if request.path == "/readyz":
            return _health(workers_count=False)
        if request.path == "/livez":
            return JsonResponse({"web": True})
        return get_response(request)

    return answer


def _health(*, workers_count: bool) -> HttpResponse:
    try:
        parts = {"web": True, "database": True, **{f"{lane}_worker": up for lane, up in lanes_up().items()}}
    except Error:
        parts = {"web": True, "database": False}
    if workers_count:
        parts["broker"] = messages.redis_answers() if settings.REDIS_URL else parts["database"]
    well = all(parts.values()) if workers_count else parts["database"]
    return JsonResponse(parts, status=200 if well else 503)
