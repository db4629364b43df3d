"""Validating decoded JSON against structs, with errors that name the field."""

import re
from collections.abc import Collection, Iterable, Iterator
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
_TYPE_NAMES = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false", "array": "a list"}
_TYPE_NAMES |= {"object": "a mapping", "null": "nothing", "datetime": "a time such as 2026-01-31T09:00:00Z"}


class Quantity(int):
    """A Kubernetes quantity, in thousandths."""

    __slots__ = ()


def parse_as(value: Any, kind: type[T]) -> T:
    """Validate and convert decoded JSON. A null counts as an absent field, as it does for the API server."""
    try:
        return msgspec.convert(value, kind, dec_hook=_quantity)
    except msgspec.ValidationError:
        value = _without_nulls(value)
    try:
        return msgspec.convert(value, kind, dec_hook=_quantity)
    except msgspec.ValidationError as error:
        found = _PATH.fullmatch(str(error))
        assert found
        raise InputError(_readable_message(found[1]), place=found[2] or "") from None


def with_place(error: InputError, place: str, file: str = "") -> InputError:
    """A copy of the error with `place` put before its own, and with `file` if it has none."""
    return InputError(error.cause, error.file or file, ", ".join(filter(None, (place, error.place))))


@contextmanager
def errors_at(place: str, file: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise with_place(error, place, file) from None


def object_title(manifest: Manifest) -> str:
    """A title such as `Pod lab/a`. The manifest may be malformed."""
    meta = mapping_at(manifest, "metadata")
    names = meta.get("namespace"), meta.get("name") or meta.get("generateName")
    return f"{manifest.get('kind', 'object')!s:.60} {'/'.join(f'{name!s:.253}' for name in names if name)}".strip()


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A suffix for a message that suggests the closest known name. Empty if none is close."""
    by_lower = {spelling.lower(): spelling for spelling in known}
    wanted = name[:300].lower()
    qualified = [spelling for spelling in by_lower if spelling.endswith(f"/{wanted}")]
    nearest = qualified or get_close_matches(wanted, by_lower, n=1)
    return f"; did you mean {by_lower[nearest[0]]}?" if nearest else ""


def check_keys(fields: Iterable[str], known: Collection[str], complaint: str = "is not a key here") -> None:
    for key in fields:
        if key not in known:
            raise InputError(f"{key!r:.60} {complaint}{did_you_mean(key, known) or '; use ' + ', '.join(known)}")


def mapping_at(parent: dict[str, Any], key: str) -> dict[str, Any]:
    """A field of an object that has not been validated. Empty unless it is a mapping."""
    return value if isinstance(value := parent.get(key), dict) else {}


def as_list(value: Any) -> list[Any]:
    """A field that may hold a list, a single item or null."""
    return [] if value is None else value if isinstance(value, list) else [value]


def _quantity(kind: type, value: Any) -> Quantity:
    return _cached_quantity(value) if type(value) is str else _parse_quantity(value)


def _parse_quantity(value: Any) -> Quantity:
    amount = parse_thousandths(value)
    if amount < 0:
        raise InputError(f"{value} is negative, which a resource cannot be")
    return Quantity(amount)


_cached_quantity = lru_cache(maxsize=8192)(_parse_quantity)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(child) for key, child in value.items() if child is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _readable_message(message: str) -> str:
    hint = "; put it in quotes" if re.fullmatch(r"Expected `str`, got `(int|float|bool)`", message) else ""
    if message.startswith("Expected `"):
        message = re.sub(r"`([\w |]+)`", _type_names, message)
    message = message.replace("Object missing required field", "it lacks").replace("Invalid enum value", "it cannot be")
    message = message.replace("Invalid RFC3339 encoded datetime", f"expected {_TYPE_NAMES['datetime']}")
    return message.replace("Expected", "expected").replace("`", "")[:300] + hint


def _type_names(found: re.Match[str]) -> str:
    names = found[1].split(" | ")
    return " or ".join(_TYPE_NAMES.get(name, name) for name in names if name != "null" or len(names) == 1)
