"""What a request is told when its sign-in has expired, or has become someone else's."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import reverse

USER_HEADER = "Weighbridge-User"
"""A page's scripts send the id of the user whom the page was made for."""


class SignInMiddleware(LoginRequiredMiddleware):
    """Scripts get a 401, which they can act on. A redirect would hand them the sign-in page as their answer."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # This comes before the CSRF check, which a new sign-in would fail with no word of the cause.
        if USER_HEADER in request.headers and request.headers[USER_HEADER] != str(request.user.pk):
            return _unauthorized()
        return None

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if "HX-Request" in request.headers:
            return _unauthorized()
        if request.method in ("GET", "HEAD"):
            return super().handle_no_permission(request, view_func)
        # Signing in ends with a GET, so it leads to the page that held the form. `LoginView` checks that it is ours.
        page = urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl()
        return redirect_to_login(page or reverse("home"))


def _unauthorized() -> HttpResponse:
    answer = {"detail": "Your sign-in has expired."}
    return JsonResponse(answer, status=401, headers={"WWW-Authenticate": "Session"})
