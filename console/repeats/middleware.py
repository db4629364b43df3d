"""Replays the first response to a repeated form or `Idempotency-Key`, without calling the view again.

A form has acted if its view redirects with no error message, or marks its page with `SAVED_HEADER`. Any other response
is a refusal, after which the same request runs again.

forms.js sends a form in the background, so that a failure leaves its page as it is. It gets a redirect as a 204, and
does not follow it. To show a page that came as the response, it has the browser repeat the request.
"""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from console.pages.responses import SAVED_HEADER
from console.repeats import receipts
from console.repeats.identity import KEY_HEADER, Identity, identify
from console.repeats.models import Receipt

BACKGROUND_HEADER = "Weighbridge-Background"


class RepeatMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if identity := getattr(request, "claimed_identity", None):
            _update_receipt(request, identity, response)
        if BACKGROUND_HEADER in request.headers and "Location" in response:
            response.status_code = HTTPStatus.NO_CONTENT
        return response

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        """This runs after the checks of the CSRF token and the sign-in."""
        if not (identity := identify(request)):
            return None
        if BACKGROUND_HEADER in request.headers:
            receipts.forget_refusal(identity)
        if receipt := receipts.claim(identity):
            return _replay_form(request, identity, receipt) if identity.is_form else _replay_api_call(identity, receipt)
        request.claimed_identity = identity  # type: ignore[attr-defined]
        return None


def _update_receipt(request: HttpRequest, identity: Identity, response: HttpResponse) -> None:
    is_answer = response.status_code < HTTPStatus.BAD_REQUEST and not response.streaming
    if is_answer and identity.is_form and _redirect_url(response) and not _has_error(request):
        response[SAVED_HEADER] = "true"
    if is_answer and (SAVED_HEADER in response or not identity.is_form):
        receipts.store_response(identity, response, is_refused=False)
    elif is_answer and BACKGROUND_HEADER in request.headers and not _redirect_url(response):
        receipts.store_response(identity, response, is_refused=True)
    else:
        receipts.release(identity)


def _replay_form(request: HttpRequest, identity: Identity, receipt: Receipt) -> HttpResponse:
    if not receipt.answered:
        return render(request, "409.html", status=HTTPStatus.CONFLICT)
    response = receipts.stored_response(identity, receipt)
    if receipt.is_refused:
        receipts.forget_refusal(identity)
    elif timezone.now() - receipt.answered > receipts.PAGE_KEPT:
        messages.info(request, "That form had been sent already, so nothing more was done.")
        if not _redirect_url(response):
            return redirect(request.get_full_path())
        response.cookies.clear()
    return response


def _replay_api_call(identity: Identity, receipt: Receipt) -> HttpResponse:
    if receipt.fingerprint != identity.fingerprint:
        detail = f"This {KEY_HEADER} was used for a different request."
        return JsonResponse({"detail": detail}, status=HTTPStatus.UNPROCESSABLE_ENTITY)
    if not receipt.answered:
        detail = f"The first request with this {KEY_HEADER} is still being answered."
        return JsonResponse({"detail": detail}, status=HTTPStatus.CONFLICT, headers={"Retry-After": "5"})
    response = receipts.stored_response(identity, receipt)
    response["Idempotent-Replayed"] = "true"
    return response


def _redirect_url(response: HttpResponse) -> str | None:
    return response.get("Location") or response.get("HX-Redirect")


def _has_error(request: HttpRequest) -> bool:
    """Whether this request added an error message. Django's public API includes earlier messages, and consumes them."""
    added = getattr(messages.get_messages(request), "_queued_messages", [])
    return any(message.level >= messages.ERROR for message in added)
