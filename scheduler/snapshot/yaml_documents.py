"""YAML 1.1, as kubectl reads it, to JSON's types."""

import base64
import math
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from itertools import chain, pairwise
from typing import Any

import ryaml
import yaml

from scheduler import limits
from scheduler.errors import InputError

_LARGE = 2**20
_DOCUMENT = re.compile(rb"\n---(?=\s)")
_ITEMS = re.compile(rb"^items:[ \t]*\r?\n(?= *- )( *)", re.MULTILINE)
_ANCHOR = re.compile(rb"[-:] &([\w-]+)\s")
_ALIAS_NAME = re.compile(rb"\*([\w-]+)")
_PLACE = re.compile(r"line (\d+),? column (\d+)")
_ALIAS = re.compile(r"\*(?<![^\s\[{,:]\*)[\w-]")
_DEEP_LINE = re.compile(r"\n[ ?:-]{200}")


def yaml_documents(text: str, name: str, first_line: int = 1) -> list[Any]:
    """Every document that is not empty."""
    try:
        brackets = text.count("[") + text.count("{") - text.count("{}")
        if brackets > 500 or _ALIAS.search(text) or _DEEP_LINE.search("\n" + text):
            _check_size(text, name)
        return [_plain(each, name, 0) for each in ryaml.loads_all(text) if each is not None]
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            # The parser looks ahead, and so may meet its own limit before we meet ours.
            raise limits.NESTING.error(name) from error
        if not error.problem_mark:
            raise _invalid(str(error), name, first_line) from error
        place = f"line {error.problem_mark.line + first_line}, column {error.problem_mark.column + 1}"
        raise InputError(f"this is not valid YAML: {error.problem}", name, place) from error
    except (yaml.YAMLError, ryaml.InvalidYamlError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise _invalid(str(error), name, first_line) from error


def yaml_objects(data: bytes | bytearray, name: str) -> Iterator[tuple[Any, Iterator[Any] | None]]:
    """Each document of a file. A large List comes apart from its items, which are parsed one at a time."""
    bounds = [0, *(each.start() + 1 for each in _DOCUMENT.finditer(data) if len(data) > _LARGE), len(data)]
    line = 1
    for start, end in pairwise(bounds):
        items = _ITEMS.search(data, start, end) if end - start > _LARGE else None
        if items and not _has_aliases(data, start, end):
            first = items.start(1)
            after = re.compile(rb"\n(?![\s#]|- )").search(data, first, end)
            last = after.end() if after else end
            head = _parse(data[start : items.start()] + data[last:end], name, line)
            dashes = re.compile(rb"\n" + items[1] + rb"- ").finditer(data, first, last)
            cuts = chain([first], (each.start() + 1 for each in dashes), [last])
            yield (head[0] if head else {}), _entries(data, cuts, name, line + data.count(b"\n", start, first))
        else:
            limits.DOCUMENT_BYTES.check(end - start, name, f"line {line}")
            yield from ((each, None) for each in _parse(data[start:end], name, line))
        line += data.count(b"\n", start, end)


def check_once(text: str, keys: tuple[str, ...], name: str, first_line: int = 1) -> None:
    """Refuse a repeated top-level key, as in files joined without `---`. YAML would keep only the last."""
    seen: set[str] = set()
    for found in re.finditer(rf"\n(?:---|({'|'.join(keys)}):)(?=\s)", f"\n{text}"):
        if found[1] in seen:
            line = first_line + text.count("\n", 0, found.start())
            raise InputError(
                f"{found[1]} is given twice; join the two, or put a line of --- between documents", name, f"line {line}"
            )
        seen = seen | {found[1]} if found[1] else set()


def _has_aliases(data: bytes | bytearray, start: int, end: int) -> bool:
    """Whether items may refer to one another. An ampersand in a script is no anchor unless something names it."""
    anchors = set(map(bytes, _ANCHOR.findall(data, start, end)))
    return bool(anchors) and any(bytes(each[1]) in anchors for each in _ALIAS_NAME.finditer(data, start, end))


def _entries(data: bytes | bytearray, cuts: Iterator[int], name: str, line: int) -> Iterator[Any]:
    for start, end in pairwise(cuts):
        yield from _parse(data[start:end], name, line)[0]
        line += data.count(b"\n", start, end)


def _parse(data: bytes | bytearray, name: str, line: int) -> list[Any]:
    limits.DOCUMENT_BYTES.check(len(data), name, f"line {line}")
    text = data.decode()
    check_once(text, ("kind", "items"), name, line)
    return yaml_documents(text, name, line)


def _check_size(text: str, name: str) -> None:
    """Measure nesting and what aliases repeat from the parser's events, before anything is built."""
    sizes: dict[str | None, float] = {}
    open_at: list[tuple[str | None, float]] = []
    total = repeated = 0.0
    for event in yaml.parse(text, Loader=yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 64
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
            repeated += sizes.get(event.anchor, 0)
            limits.ALIAS_VALUES.check(repeated, name)
        elif isinstance(event, yaml.CollectionStartEvent):
            # An alias inside its own anchor repeats without end.
            sizes[event.anchor] = math.inf
            open_at.append((event.anchor, total))
            total += 1
            limits.NESTING.check(len(open_at), name)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_at.pop()
            sizes[anchor] = total - before


def _plain(value: Any, name: str, depth: int) -> Any:
    if isinstance(value, dict | list | tuple | set):
        limits.NESTING.check(depth + 1, name)
        if isinstance(value, dict):
            return {
                key if type(key) is str else _key(key): each if type(each) is str else _plain(each, name, depth + 1)
                for key, each in value.items()
            }
        return [_plain(each, name, depth + 1) for each in value]
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, date):
        return value.isoformat()
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _invalid(message: str, name: str, first_line: int) -> InputError:
    found = _PLACE.search(message)
    place = f"line {int(found[1]) + first_line - 1}, column {found[2]}" if found else ""
    cause = re.sub(r"^\w+ error: (?:line \d+ column \d+: )?| \(line \d+ column \d+\)", "", message).partition("\n")[0]
    return InputError(f"this is not valid YAML: {cause:.200}", name, place)
