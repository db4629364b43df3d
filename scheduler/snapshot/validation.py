"""Checking decoded JSON against typed structs, with errors that say where."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.quantities import parse_thousandths

T = TypeVar("T")

_PATH = re.compile(r"(.*?)(?: - at `(?:key` in `)?\$\.?(.*)`)?", re.DOTALL)
_WORDS = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false", "array": "a list"}
_WORDS |= {"object": "a mapping", "null": "nothing", "datetime": "a time such as 2026-01-31T09:00:00Z"}


class Quantity(int):
    """A field that holds a quantity, in thousandths."""

    __slots__ = ()


def typed(value: Any, kind: type[T]) -> T:
    """`value` as a struct. As for the API server, a null is an absent field."""
    try:
        return msgspec.convert(value, kind, dec_hook=_quantity)
    except msgspec.ValidationError:
        value = _without_nulls(value)
    try:
        return msgspec.convert(value, kind, dec_hook=_quantity)
    except msgspec.ValidationError as error:
        found = _PATH.fullmatch(str(error))
        assert found
        raise InputError(_plain_words(found[1]), place=found[2] or "") from None


def located(error: InputError, place: str, file: str = "") -> InputError:
    """The same error, seen from further out."""
    return InputError(error.cause, error.file or file, ", ".join(filter(None, (place, error.place))))


@contextmanager
def within(place: str, file: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise located(error, place, file) from None


def title(manifest: Manifest) -> str:
    """`Pod lab/a`, as far as a manifest that may be malformed tells."""
    meta = manifest.get("metadata")
    names = (meta.get("namespace"), meta.get("name") or meta.get("generateName")) if isinstance(meta, dict) else ()
    return f"{manifest.get('kind', 'object')!s:.60} {'/'.join(f'{each!s:.253}' for each in names if each)}".strip()


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest name, or nothing if none is near."""
    by_lower = {each.lower(): each for each in known}
    wanted = name[:300].lower()
    nearest = [each for each in by_lower if each.endswith(f"/{wanted}")] or get_close_matches(wanted, by_lower, n=1)
    return f"; did you mean {by_lower[nearest[0]]}?" if nearest else ""


def _quantity(kind: type, value: Any) -> Quantity:
    return _known_quantity(value) if type(value) is str else _new_quantity(value)


def _new_quantity(value: Any) -> Quantity:
    amount = parse_thousandths(value)
    if amount < 0:
        raise InputError(f"{value} is negative, which a resource cannot be")
    return Quantity(amount)


_known_quantity = lru_cache(maxsize=8192)(_new_quantity)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _plain_words(message: str) -> str:
    hint = "; put it in quotes" if re.fullmatch(r"Expected `str`, got `(int|float|bool)`", message) else ""
    if message.startswith("Expected `"):
        message = re.sub(r"`([\w |]+)`", _type_names, message)
    message = message.replace("Object missing required field", "it lacks").replace("Invalid enum value", "it cannot be")
    message = message.replace("Invalid RFC3339 encoded datetime", f"expected {_WORDS['datetime']}")
    return message.replace("Expected", "expected").replace("`", "")[:300] + hint


def _type_names(found: re.Match[str]) -> str:
    names = found[1].split(" | ")
    return " or ".join(_WORDS.get(each, each) for each in names if each != "null" or len(names) == 1)
