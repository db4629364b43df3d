"""Recognising a request as a repeat of an earlier one."""

import hashlib
from dataclasses import dataclass

import msgspec
from django.conf import settings
from django.http import HttpRequest
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils.crypto import salted_hmac

from console.accounts.models import User
from console.accounts.services import token_from_header, user_of_token

KEY_HEADER = "Idempotency-Key"
_ID_FIELDS = ("request_id", "csrfmiddlewaretoken")
"""A form's id is its CSRF token, which is masked anew for each page. A script that renews the token keeps the first."""
_FORM_TYPES = ("multipart/form-data", "application/x-www-form-urlencoded")


@dataclass(frozen=True)
class Identity:
    secret: str
    fingerprint: str
    is_form: bool

    @property
    def key(self) -> str:
        return salted_hmac("repeats.key", self.secret, algorithm="sha256").hexdigest()


def identify(request: HttpRequest) -> Identity | None:
    """None for a request that only reads, has no id, or is not authenticated."""
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return None
    if key := request.headers.get(KEY_HEADER):
        user = _caller(request)
        return Identity(f"key {user.pk} {key}", _fingerprint(request), is_form=False) if user else None
    # Only a view that the CSRF check covers has had its body read. The API reads its own.
    if not request.user.is_authenticated or not getattr(request, "csrf_processing_done", False):
        return None
    form_id = next(filter(None, map(request.POST.get, _ID_FIELDS)), "")
    if len(form_id) != CSRF_TOKEN_LENGTH:
        return None
    # One page has many forms, and one form may be sent with other values.
    fingerprint = _fingerprint(request)
    return Identity(f"form {request.user.pk} {form_id} {request.GET.urlencode()} {fingerprint}", fingerprint, True)


def _caller(request: HttpRequest) -> User | None:
    """The API checks a token only in its views, but a revoked token must not get a stored response."""
    if (secret := token_from_header(request.headers.get("Authorization", ""))) is not None:
        return user_of_token(secret)
    return request.user if request.user.is_authenticated else None


def _fingerprint(request: HttpRequest) -> str:
    """A keyed hash of the request, without the query (in the API, only `wait`) or the random multipart boundary."""
    content: object
    if request.method == "POST" and request.content_type in _FORM_TYPES:
        fields = [(name, values) for name, values in request.POST.lists() if name not in _ID_FIELDS]
        content = [sorted(fields), _file_digests(request)]
    elif int(request.META.get("CONTENT_LENGTH") or 0) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        content = request.body
    else:
        content = "too large, as the view will say"
    encoded = msgspec.msgpack.encode([request.method, request.path, content])
    return salted_hmac("repeats.fingerprint", encoded, algorithm="sha256").hexdigest()


def _file_digests(request: HttpRequest) -> list[tuple[str, str | None, bytes]]:
    digests = []
    for name, files in sorted(request.FILES.lists()):
        for file in files:
            digest = hashlib.sha256()
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
            digests.append((name, file.name, digest.digest()))
    return digests
