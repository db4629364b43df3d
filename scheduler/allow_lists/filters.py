"""The building blocks of an allow-list. A filter removes from a mapping, in place, whatever it does not allow."""

from collections.abc import Callable
from typing import Any

from scheduler import limits

Filter = Callable[[dict[str, Any]], None]

_DEEPEST = limits.NESTING.most


def only(whole: str = "", **nested: Filter) -> Filter:
    """Allow the fields that `whole` names between spaces, with all that is in them, and `nested` through their filters.

    A field that holds a list has its filter applied to each item. Nulls are dropped.
    """
    allowed = frozenset((*whole.split(), *nested))

    def keep(mapping: dict[str, Any]) -> None:
        dropped = []
        for key, value in mapping.items():
            if key not in allowed or value is None:
                dropped.append(key)
            elif type(value) is str:
                continue
            elif key not in nested:
                drop_nulls(value)
            elif type(value) is dict:
                nested[key](value)
            else:
                _apply(nested[key], value)
        for key in dropped:
            del mapping[key]

    return keep


def each_value(inner: Filter) -> Filter:
    """Filter every value of a mapping whose keys users choose, such as a training job's roles."""

    def keep(mapping: dict[str, Any]) -> None:
        for key, value in list(mapping.items()):
            if value is None:
                del mapping[key]
            else:
                _apply(inner, value)

    return keep


def keys_where(allows: Callable[[str], object]) -> Filter:
    """Allow the keys that pass a test, as in a mapping of settings of which only some affect scheduling."""

    def keep(mapping: dict[str, Any]) -> None:
        for key in [key for key in mapping if not allows(key)]:
            del mapping[key]
        drop_nulls(mapping)

    return keep


PRESENT = only()
"""Empties a field of which only the presence matters."""


def drop_nulls(value: Any, depth: int = 1) -> None:
    """Drop the null fields at any depth, in place. Nesting past the limit raises InputError."""
    if type(value) is dict:
        children = value.values()
    elif type(value) is list:
        children = value  # type: ignore[assignment]
    else:
        return
    if depth > _DEEPEST:
        raise limits.NESTING.error()
    has_null = False
    for child in children:
        if child is None:
            has_null = True
        elif type(child) is not str:
            drop_nulls(child, depth + 1)
    if has_null and type(value) is dict:
        for key in [key for key, child in value.items() if child is None]:
            del value[key]


def _apply(keep: Filter, value: Any) -> None:
    """Filter a mapping, or each in a list. A nested list is emptied. Other types stay, for validation to report."""
    if type(value) is dict:
        keep(value)
    elif type(value) is list:
        for item in value:
            if type(item) is dict:
                keep(item)
            elif type(item) is list:
                item.clear()
