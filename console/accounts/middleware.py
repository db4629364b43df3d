"""The response to a request whose session has expired, or now belongs to another user."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse

USER_HEADER = "Weighbridge-User"
"""A page's scripts send the id of the user for whom the page was rendered."""


class SignInMiddleware(LoginRequiredMiddleware):
    """Scripts get a 401, which they can act on. A redirect would give them the sign-in page as their response."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # This runs before the CSRF check, which would fail after a new sign-in without saying why.
        if USER_HEADER in request.headers and request.headers[USER_HEADER] != str(request.user.pk):
            return _unauthorized()
        return None

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if "HX-Request" in request.headers:
            return _unauthorized()
        if request.method in ("GET", "HEAD"):
            return super().handle_no_permission(request, view_func)
        # Signing in ends with a GET, so it returns to the form's page. `LoginView` checks that the URL is local.
        page = urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl()
        return redirect_to_login(page or reverse("home"))


def _unauthorized() -> HttpResponse:
    return JsonResponse({"detail": "Your sign-in has expired."}, status=401, headers={"WWW-Authenticate": "Session"})
