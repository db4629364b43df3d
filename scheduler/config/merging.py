"""Three-way merges of setups: making a change to a text that has itself changed since."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, takewhile
from operator import eq
from typing import Any, NamedTuple

from msgspec import structs

from scheduler.config.setup import Document, Setup
from scheduler.config.tree import Node, parse
from scheduler.errors import InputError

_LINES = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# A config in a quoted string has its line breaks and quotes escaped.
_WORDS = re.compile(r"\\.|[\w./+-]+|\r\n|.", re.DOTALL)
_MOST_PAIRS = 4_000_000
"""Matching takes time in proportion to the pairs of pieces. Beyond this many, all that differs is one splice."""
_DEEPEST_STRING = 3


class MergeConflictError(InputError):
    def __init__(self) -> None:
        super().__init__("both changes are to the same part of the text")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def merge(base: Setup, ours: Setup, theirs: Setup) -> Setup:
    """`ours` with the change from `base` to `theirs`, which must alter the same keys here as it did there."""
    if ours == base:
        return theirs
    base_texts, our_texts, their_texts = map(_texts, (base, ours, theirs))
    if any(len(_texts(setup)) < len(setup.documents) for setup in (base, ours, theirs)):
        raise MergeConflictError
    texts = {
        name: _merge_document(base_texts.get(name), our_texts.get(name), their_texts.get(name))
        for name in our_texts | their_texts
    }
    flags = {
        name: _pick(base.flags.get(name), ours.flags.get(name), theirs.flags.get(name))
        for name in (*ours.flags, *theirs.flags)
    }
    # No control sets the scheduler, flavour or version.
    return structs.replace(
        theirs,
        documents=tuple(Document(name, text) for name, text in texts.items() if text is not None),
        flags={name: value for name, value in flags.items() if value is not None},
    )


def differences(before: Setup, after: Setup) -> list[tuple[str, str]]:
    """Each run of text or flag that differs, as it was and as it is."""
    old, new = _texts(before), _texts(after)
    flags = [(before.flags.get(name, ""), after.flags.get(name, "")) for name in {*before.flags, *after.flags}]
    return [(one, other) for one, other in flags if one != other] + [
        (old.get(name, "")[splice.start : splice.end], splice.text)
        for name in old | new
        for splice in splices(old.get(name, ""), new.get(name, ""))
    ]


def splices(before: str, after: str) -> Iterator[Splice]:
    """What turns one text into the other: whole lines where they come or go, and words within a line that changes."""
    for start, end, text in _splices(before, after, _LINES):
        for word in _splices(before[start:end], text, _WORDS):
            yield Splice(start + word.start, start + word.end, word.text)


def _splices(before: str, after: str, pieces: re.Pattern[str]) -> Iterator[Splice]:
    if before == after:
        return
    old, new = pieces.findall(before), pieces.findall(after)
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    offsets = list(accumulate(map(len, old), initial=0))[head:]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) > _MOST_PAIRS:
        yield Splice(offsets[0], offsets[len(old)], "".join(new))
        return
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            yield Splice(offsets[start], offsets[end], "".join(new[new_start:new_end]))


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _texts(setup: Setup) -> dict[str, str]:
    return {document.name: document.text for document in setup.documents}


def _pick(base: str | None, ours: str | None, theirs: str | None) -> str | None:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    raise MergeConflictError


def _merge_document(base: str | None, ours: str | None, theirs: str | None) -> str | None:
    if base is None or ours is None or theirs is None or base in (ours, theirs):
        return _pick(base, ours, theirs)
    our_splices, their_splices = list(splices(base, ours)), list(splices(base, theirs))
    spared = [part for splice in our_splices for part in _sparing_parents(base, splice, their_splices)]
    attempts = (
        (base, our_splices + their_splices),
        # Where both insert at one point, only one order may leave each line under its own parent.
        (base, their_splices + our_splices),
        (base, spared + their_splices),
        (ours, (_on_its_line(splice, base, ours) for splice in their_splices)),
    )
    wanted = _changed_values(base, theirs)
    for text, changes in attempts:
        with suppress(InputError):
            merged = _spliced(text, sorted(changes, key=lambda splice: splice[:2]))
            if _changed_values(ours, merged) == wanted:
                return merged
    raise MergeConflictError


def _on_its_line(splice: Splice, base: str, other: str) -> Splice:
    """The splice in another text, to wherever its line has moved. Whole lines stay with the line above them."""
    breaks = ("\n", "\r", "\\n")
    above = len(base[: splice.start].removesuffix("\\n").rstrip("\r\n"))
    start = max(base.rfind(mark, 0, above) + len(mark) if mark in base[:above] else 0 for mark in breaks)
    end = min((found for mark in breaks if (found := base.find(mark, splice.end)) >= 0), default=len(base))
    lines = base[start : splice.end if above < splice.start else end].lstrip(" ")
    if not lines.strip() or base.find(lines) > splice.start or base.count(lines) != 1 or other.count(lines) != 1:
        raise MergeConflictError
    shift = other.index(lines) - base.index(lines)
    return Splice(splice.start + shift, splice.end + shift, splice.text)


def _sparing_parents(text: str, deletion: Splice, others: list[Splice]) -> list[Splice]:
    """A deletion line by line, without the keys that the other side has written a line under."""
    under = {
        other.start: _indent(other.text)
        for other in others
        if other.start == other.end and deletion.start < other.start <= deletion.end and other.text.strip()
    }
    if deletion.text or not under:
        return [deletion]
    parts, indent = [], 0
    for line in reversed(list(_LINES.finditer(text, deletion.start, deletion.end))):
        indent = max(indent, under.get(line.end(), 0))
        if _indent(line[0]) < indent:
            indent = _indent(line[0])
        else:
            parts.append(Splice(line.start(), line.end(), ""))
    return parts


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" -"))


def _spliced(text: str, ordered: list[Splice]) -> str:
    parts, position = [], 0
    for splice in ordered:
        if splice.start < position:
            raise MergeConflictError
        parts += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join(parts) + text[position:]


def _changed_values(before: str, after: str) -> Mapping[tuple[Any, ...], Any]:
    """The new value at each path where it differs; `...` where there is none."""
    old, new = (dict(_leaves(Node(list(parse(text)), 0, 0, 1, 0), (), 0)) for text in (before, after))
    return {path: new.get(path, ...) for path in old | new if old.get(path, ...) != new.get(path, ...)}


def _leaves(node: Node, path: tuple[Any, ...], strings: int) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each scalar by its path, also within strings that hold YAML. An item goes by its name, if it has one."""
    if isinstance(node.value, dict):
        for key, child in node.value.items():
            yield from _leaves(child, (*path, key), strings)
    elif isinstance(node.value, list):
        for index, item in enumerate(node.value):
            # A plugin is the same plugin in any tier.
            step = "" if path[-1:] == ("tiers",) else item.text_of("name") or index
            yield from _leaves(item, (*path, step), strings)
    elif strings < _DEEPEST_STRING and (roots := _collections_in(node.text)):
        yield from _leaves(Node(roots, 0, 0, 1, 0), path, strings + 1)
    else:
        yield path, node.value


def _collections_in(text: str) -> list[Node]:
    if "\n" in text or text.startswith("{"):
        with suppress(InputError):
            return [root for root in parse(text) if isinstance(root.value, dict | list)]
    return []
