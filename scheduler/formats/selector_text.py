"""Label selectors as kubectl takes them: `tier=web, zone in (a, b), !spot`."""

import re
from typing import Any

from scheduler.errors import InputError

_WORD = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_WORD}", re.ASCII)
_VALUE = re.compile(f"(?:{_WORD})?", re.ASCII)
_REQUIREMENT = re.compile(
    r"\s*+(?:!\s*(?P<absent>[^\s,]+)|(?P<key>[^\s,=!<>()]++)"
    r"(?:\s*(?P<sign>==?|!=|[<>])\s*+(?P<value>[^\s,]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]+)\))?)\s*(?:,|$)",
    re.IGNORECASE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}
_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


def checked_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise InputError(f"{key!r:.80} is not a label's key, such as tier or example.com/tier")
    return key


def checked_value(value: str) -> str:
    if not _VALUE.fullmatch(value):
        raise InputError(f"{value!r:.80} is not a label's value: use up to 63 letters, digits and inner - _ .")
    return value


def parse_requirements(text: str, *, of_nodes: bool = False) -> list[dict[str, Any]]:
    """Parse a selector into `matchExpressions`. Only a selector of nodes may compare numbers."""
    expressions: list[dict[str, Any]] = []
    text, position = text.strip(), 0
    while position < len(text):
        if not (found := _REQUIREMENT.match(text, position)):
            raise InputError("write key=value, key!=value, key in (a, b), key notin (a, b), key or !key, with commas")
        position, key = found.end(), checked_key(found["absent"] or found["key"])
        if not (operator := _OPERATORS.get((found["sign"] or found["word"] or "").lower())):
            expressions.append({"key": key, "operator": "DoesNotExist" if found["absent"] else "Exists"})
            continue
        values = [checked_value(value.strip()) for value in (found["values"] or found["value"]).split(",")]
        if operator in ("Gt", "Lt") and not (of_nodes and values[0].isdigit()):
            raise InputError("only a node's label can be compared, and only with a whole number")
        expressions.append({"key": key, "operator": operator, "values": values})
    return expressions


def parse_label_selector(text: str) -> dict[str, Any]:
    """Parse a selector into `matchLabels` and `matchExpressions`. Empty text gives an empty mapping."""
    labels: dict[str, str] = {}
    expressions = []
    for expression in parse_requirements(text):
        if expression["operator"] == "In" and len(expression["values"]) == 1 and expression["key"] not in labels:
            labels[expression["key"]] = expression["values"][0]
        else:
            expressions.append(expression)
    return {key: part for key, part in (("matchLabels", labels), ("matchExpressions", expressions)) if part}


def format_selector(selector: dict[str, Any]) -> str:
    """Write a label selector, or a node selector term, in kubectl's syntax."""
    parts = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for expression in selector.get("matchExpressions", ()):
        key, operator, values = expression.get("key"), expression.get("operator"), expression.get("values", ())
        if operator not in _SIGNS:
            parts.append(f"{'!' * (operator == 'DoesNotExist')}{key}")
        elif len(values) == 1:
            parts.append(f"{key}{_SIGNS[operator]}{values[0]}")
        else:
            parts.append(f"{key} {operator.lower()} ({', '.join(map(str, values))})")
    return ", ".join(parts)
