"""A limit on requests a minute for each user, or for each address if not signed in. It is counted per web process."""

import time

from django.conf import settings
from django.core.cache.backends.locmem import LocMemCache
from django.http import HttpRequest, HttpResponse, JsonResponse

from console.server.health import Handler

counts = LocMemCache("rate", {"TIMEOUT": 120, "OPTIONS": {"MAX_ENTRIES": 10_000}})


def rate_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        minute, second = divmod(int(time.time()), 60)
        key = f"{minute}:{request.user.pk or request.META.get('REMOTE_ADDR')}"
        counts.add(key, 0)
        if counts.incr(key) <= settings.REQUESTS_PER_MINUTE:
            return get_response(request)
        cause = f"Too many requests: the limit is {settings.REQUESTS_PER_MINUTE} a minute."
        return JsonResponse({"detail": cause}, status=429, headers={"Retry-After": str(60 - second)})

    return middleware
