"""Of several equal requests, the first to insert its receipt acts. The others wait for its response."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta

import msgspec
from django.conf import settings
from django.contrib.messages.storage.cookie import CookieStorage
from django.db import Error, IntegrityError, transaction
from django.http import HttpResponse
from django.utils import timezone

from console import request_slots
from console.encryption import Cipher
from console.repeats.identity import Identity
from console.repeats.models import Receipt

KEPT = timedelta(hours=24)
PAGE_KEPT = timedelta(minutes=1)
LEASE = timedelta(minutes=2)
"""A request with no response after this long is assumed to have died with its process."""
WAIT_SECONDS = 45
PAUSE_SECONDS = 0.1

logger = logging.getLogger(__name__)
_unwritten: dict[str, Callable[[], object]] = {}
"""The writes that failed on a full disk or a database outage, by key. `tidy` retries them."""


class _StoredResponse(msgspec.Struct):
    status: int
    headers: dict[str, str]
    content: bytes
    messages: str


def claim(identity: Identity) -> Receipt | None:
    """None if this request should act. Otherwise the earlier request's receipt, once answered or after the wait."""
    tidy()
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        receipt = Receipt.objects.filter(key=identity.key).first()
        if receipt is None:
            if _insert(identity):
                return None
        elif receipt.answered or receipt.fingerprint != identity.fingerprint or time.monotonic() > deadline:
            return receipt
        else:
            with request_slots.released():
                time.sleep(PAUSE_SECONDS)


def store_response(identity: Identity, response: HttpResponse, *, is_refused: bool) -> None:
    now, cookie = timezone.now(), response.cookies.get(CookieStorage.cookie_name)
    page = response.content if identity.is_form else b""
    content = b"" if identity.is_form else response.content
    answer = _StoredResponse(response.status_code, dict(response.headers), content, cookie.value if cookie else "")
    fields = {
        "answered": now,
        "expires": now + (PAGE_KEPT if is_refused else KEPT),
        "answer": _cipher(identity).encrypt(msgspec.msgpack.encode(answer)),
        "page": _cipher(identity).encrypt(page) if page else None,
        "page_expires": now + PAGE_KEPT if page else None,
        "is_refused": is_refused,
    }

    def write() -> None:
        # The receipt is gone if the request, or an outage, has outlasted its lease.
        if not Receipt.objects.filter(key=identity.key).update(**fields):
            Receipt.objects.create(key=identity.key, fingerprint=identity.fingerprint, **fields)

    _write_outcome(identity.key, write)


def release(identity: Identity) -> None:
    """Let the next equal request act."""
    _write_outcome(identity.key, Receipt.objects.filter(key=identity.key, answered=None).delete)


def forget_refusal(identity: Identity) -> None:
    Receipt.objects.filter(key=identity.key, is_refused=True).delete()


def stored_response(identity: Identity, receipt: Receipt) -> HttpResponse:
    answer = msgspec.msgpack.decode(_cipher(identity).decrypt(bytes(receipt.answer)), type=_StoredResponse)
    content = _cipher(identity).decrypt(bytes(receipt.page)) if receipt.page else answer.content
    response = HttpResponse(content, status=answer.status, headers=answer.headers)
    if answer.messages:
        # A browser drops the answer to the first of two clicks, with its cookies.
        secure = settings.SESSION_COOKIE_SECURE
        response.set_cookie(CookieStorage.cookie_name, answer.messages, secure=secure, httponly=True, samesite="Lax")
    return response


def tidy() -> None:
    for key, write in _unwritten.copy().items():
        if _unwritten.pop(key, None):
            _write_outcome(key, write)
    now = timezone.now()
    Receipt.objects.filter(expires__lt=now).delete()
    Receipt.objects.filter(page_expires__lt=now).update(page=None, page_expires=None)


def _write_outcome(key: str, write: Callable[[], object]) -> None:
    """The view's response must reach the user even if its receipt cannot be written."""
    try:
        write()
    except Error as error:
        logger.warning("A request's receipt could not be written: %s", error)
        _unwritten[key] = write


def _insert(identity: Identity) -> bool:
    try:
        with transaction.atomic():
            Receipt.objects.create(key=identity.key, fingerprint=identity.fingerprint, expires=timezone.now() + LEASE)
    except IntegrityError:
        return False
    return True


def _cipher(identity: Identity) -> Cipher:
    return Cipher("repeats.answer", identity.secret)
