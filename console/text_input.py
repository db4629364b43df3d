"""Size and encoding checks for the configs and scenarios that users upload or type."""

from typing import IO

from django.conf import settings

from scheduler.errors import InputError
from scheduler.formats.decoding import decode_text


def _check_size(size: int, name: str) -> None:
    if size > settings.MAX_TEXT_BYTES:
        raise InputError(f"It is larger than the limit of {settings.MAX_TEXT_BYTES >> 20} MiB.", name)


def check_text(text: str, name: str) -> None:
    _check_size(len(text), name)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError("It holds a NUL character, so it is not text.", name, f"line {line}")


def read_text(name: str, stream: IO[bytes]) -> str:
    raw = stream.read(settings.MAX_TEXT_BYTES + 1)
    _check_size(len(raw), name)
    return decode_text(raw, name)
