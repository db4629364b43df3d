"""Parsing YAML into JSON's types, as kubectl does."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any

import yaml

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.yaml_scalars import Scalar, is_merge_key, parse_plain_scalar, scalar_value

_LARGE = 2**20
_DOCUMENT = re.compile(rb"\n---(?=\s)(?:\s*\n---(?=\s))*+")
"""A document marker. A run of empty documents is one match, or millions of them would be parsed one by one."""
_ITEMS = re.compile(rb"^items:[ \t]*\r?\n(?= *- )( *)", re.MULTILINE)
_ANCHOR = re.compile(rb"[-:] &([\w-]+)\s")
_ALIAS_NAME = re.compile(rb"\*([\w-]+)")
_SPACED_TIME = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}) ([0-9:.]{8,18}) ?(Z|[-+][0-9:]{5})?")
_TIME_KEYS = ("creationTimestamp", "deletionTimestamp", "timestamp", "startTime", "startedAt", "timeAdded")
_SPECIAL_KEYS = frozenset({"<<", "lastTransitionTime", "lastHeartbeatTime", *_TIME_KEYS})
_UNFINISHED = object()
_HINTS = {
    r"(?m)^```": "remove the Markdown fence (```)",
    r"(?m)^ *\t": "YAML is indented with spaces, not tabs",
    "\u00a0": "it has no-break spaces, as text copied from a web page can",
}


def yaml_documents(text: str, name: str, first_line: int = 1) -> list[Any]:
    """Parse every document of a text, and leave out the empty ones."""
    try:
        return _Builder(text, name, first_line).documents()
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            # libyaml looks ahead, so it may hit its own nesting limit before ours.
            raise limits.NESTING.error(name) from error
        raise _invalid(f"{error.problem}{syntax_hint(text)}", name, error.problem_mark, first_line) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise _invalid("it holds characters that are not text", name, None, first_line) from error


def syntax_hint(text: str) -> str:
    """A suffix for a syntax error's message that names a common cause. Empty if the text shows none."""
    return next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, text)), "")


def yaml_objects(data: bytes | bytearray, name: str) -> Iterator[tuple[Any, Iterator[Any] | None]]:
    """Each document of a file, with its `items` apart if it is a large List. Items are parsed one at a time."""
    bounds = [0, *(marker.start() + 1 for marker in _DOCUMENT.finditer(data) if len(data) > _LARGE), len(data)]
    line = 1
    for start, end in pairwise(bounds):
        items = _ITEMS.search(data, start, end) if end - start > _LARGE else None
        if items and not _has_aliases(data, start, end):
            first = items.start(1)
            after = re.compile(rb"\n(?![\s#]|- )").search(data, first, end)
            last = after.end() if after else end
            head = _parse(data[start : items.start()] + data[last:end], name, line)
            dashes = re.compile(rb"\n" + items[1] + rb"- ").finditer(data, first, last)
            cuts = chain([first], (dash.start() + 1 for dash in dashes), [last])
            yield (head[0] if head else {}), _entries(data, cuts, name, line + data.count(b"\n", start, first))
        else:
            limits.DOCUMENT_BYTES.check(end - start, name, f"line {line}")
            yield from ((document, None) for document in _parse(data[start:end], name, line))
        line += data.count(b"\n", start, end)


def check_unique_keys(text: str, keys: tuple[str, ...], name: str, first_line: int = 1) -> None:
    """Refuse a repeated top-level key, as in files joined without `---`. YAML would keep only the last."""
    seen: set[str] = set()
    for found in re.finditer(rf"\n(?:---|({'|'.join(keys)}):)(?=\s)", f"\n{text}"):
        if found[1] in seen:
            line = first_line + text.count("\n", 0, found.start())
            cause = f"{found[1]} is given twice; join the two, or put a line of --- between documents"
            raise InputError(cause, name, f"line {line}")
        seen = seen | {found[1]} if found[1] else set()


def _has_aliases(data: bytes | bytearray, start: int, end: int) -> bool:
    """Whether items may refer to one another. `&name` may be part of a script, so it counts only with a `*name`."""
    anchors = set(map(bytes, _ANCHOR.findall(data, start, end)))
    return bool(anchors) and any(bytes(alias[1]) in anchors for alias in _ALIAS_NAME.finditer(data, start, end))


def _entries(data: bytes | bytearray, cuts: Iterator[int], name: str, line: int) -> Iterator[Any]:
    for start, end in pairwise(cuts):
        yield from _parse(data[start:end], name, line)[0]
        line += data.count(b"\n", start, end)


def _parse(data: bytes | bytearray, name: str, line: int) -> list[Any]:
    limits.DOCUMENT_BYTES.check(len(data), name, f"line {line}")
    text = data.decode()
    check_unique_keys(text, ("kind", "items"), name, line)
    return yaml_documents(text, name, line)


class _Builder:
    """Builds values from libyaml's events, and enforces the limits on nesting and aliases as it goes."""

    def __init__(self, text: str, name: str, first_line: int) -> None:
        self._next: Callable[[], Any] = yaml.CSafeLoader(text).get_event
        self._name, self._first_line = name, first_line
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each anchor's value, and how many values the aliases inside it repeated."""
        self._repeated = 0

    def documents(self) -> list[Any]:
        roots = (self._value(event, 1) for event in iter(self._next, None) if isinstance(event, yaml.NodeEvent))
        return [root for root in roots if root is not None]

    def _value(self, event: Any, depth: int) -> Any:
        kind, before = type(event), self._repeated
        if kind is yaml.ScalarEvent:
            value: Any = self._scalar(event)
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._invalid(f"the alias *{event.anchor:.60} has no anchor before it", event)
            anchored, within = self._anchors[event.anchor]
            value = self._copy(anchored, depth)
            # Merged keys replace one another, so a copy can be smaller than what it repeats.
            self._repeated = max(self._repeated, before + within)
            limits.ALIAS_VALUES.check(self._repeated, self._name)
            return value
        else:
            if depth > limits.NESTING.most:
                raise limits.NESTING.error(self._name)
            if event.anchor:
                self._anchors[event.anchor] = _UNFINISHED, 0
            value = self._mapping(depth + 1) if kind is yaml.MappingStartEvent else self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._repeated - before
        return value

    def _scalar(self, event: Any) -> Scalar:
        if not event.tag:
            return event.value if event.style else _unquoted(event.value)
        if event.tag.endswith(":binary"):
            try:
                return base64.b64decode(event.value).decode(errors="replace")
            except ValueError:
                raise self._invalid("a !!binary value must be base64", event) from None
        return _as_json(scalar_value(event.value, event.style, event.tag))

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, value = self._value(event, depth), self._value(self._next(), depth)
            if type(key) is not str:
                if isinstance(key, dict | list):
                    raise self._invalid("a key must be text; if this is a Helm template, render it first", event)
                key = json.dumps(key)
            elif key in _SPECIAL_KEYS:
                if is_merge_key(key, getattr(event, "style", None)):
                    self._merge(mapping, value, event)
                    continue
                value = _rfc3339(value)
            mapping[key] = value
        return mapping

    def _merge(self, mapping: dict[str, Any], merged: Any, event: Any) -> None:
        for source in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self._invalid("`<<` must be given a mapping", event)
            mapping.update(source)

    def _copy(self, value: Any, depth: int) -> Any:
        """Deep-copy an alias's value. Redaction changes objects in place, so they must not share parts."""
        if value is _UNFINISHED:
            # An alias inside its own anchor repeats without end.
            raise limits.ALIAS_VALUES.error(self._name)
        self._repeated += 1 + (len(value) // 64 if isinstance(value, str) else 0)
        limits.ALIAS_VALUES.check(self._repeated, self._name)
        if not isinstance(value, dict | list):
            return value
        limits.NESTING.check(depth, self._name)
        if isinstance(value, list):
            return [self._copy(item, depth + 1) for item in value]
        return {self._copy(key, depth): self._copy(item, depth + 1) for key, item in value.items()}

    def _invalid(self, cause: str, event: Any) -> InputError:
        return _invalid(cause, self._name, event.start_mark, self._first_line)


def _as_json(value: Scalar) -> Scalar:
    """kubectl sends JSON, in which `1e3` is the whole number 1000."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


@lru_cache(maxsize=4096)
def _short_unquoted(text: str) -> Scalar:
    value = parse_plain_scalar(text)
    # A whole number too large for Go stays exact, as it does in a JSON file.
    return int(text) if isinstance(value, float) and text.removeprefix("-").isdigit() else _as_json(value)


def _unquoted(text: str) -> Scalar:
    return _short_unquoted(text) if len(text) <= 100 else text


def _rfc3339(value: Any) -> Any:
    """Repair a timestamp from a Python YAML library, which writes a space for the `T` and may omit the zone."""
    found = _SPACED_TIME.fullmatch(value) if isinstance(value, str) else None
    return f"{found[1]}T{found[2]}{found[3] or 'Z'}".replace("+00:00", "Z") if found else value


def _invalid(cause: str, name: str, mark: Any, first_line: int) -> InputError:
    place = f"line {mark.line + first_line}, column {mark.column + 1}" if mark else ""
    return InputError(f"this is not valid YAML: {cause:.200}", name, place)
