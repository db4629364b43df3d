"""Health probes. They are answered before host and scheme are checked, since a kubelet uses the pod's address."""

from collections.abc import Callable

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse

from console.work import messages
from console.work.presence import queues_up

Handler = Callable[[HttpRequest], HttpResponse]


def health_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/healthz":
            return _health(with_workers=True)
        if request.path == "/readyz":
            return _health(with_workers=False)
        if request.path == "/livez":
            return JsonResponse({"web": True})
        return get_response(request)

    return middleware


def _health(*, with_workers: bool) -> HttpResponse:
    try:
        parts = {"web": True, "database": True, **{f"{queue}_worker": up for queue, up in queues_up().items()}}
    except Error:
        parts = {"web": True, "database": False}
    if with_workers:
        parts["broker"] = messages.redis_is_writable() if settings.REDIS_URL else parts["database"]
    is_healthy = all(parts.values()) if with_workers else parts["database"]
    return JsonResponse(parts, status=200 if is_healthy else 503)
