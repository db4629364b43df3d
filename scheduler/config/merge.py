"""Three-way merge that replays one logged edit on a changed setup, word by word, and fails on any conflict."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec import structs

from scheduler.config.paths import Path
from scheduler.config.setup import Document, Setup
from scheduler.config.splices import common_ends
from scheduler.config.tree import YamlNode, list_node, parse
from scheduler.errors import InputError

_LINES = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# A config in a quoted string has its line breaks and quotes escaped.
_WORDS = re.compile(r"\\.|[\w./+-]+|\r\n|.", re.DOTALL)
_MOST_PAIRS = 4_000_000
"""Diffing is quadratic. Above this many pairs of pieces, the whole changed region becomes one splice."""
_DEEPEST_STRING = 3


class MergeConflictError(InputError):
    def __init__(self) -> None:
        super().__init__("both changes are to the same part of the text")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def merge(base: Setup, ours: Setup, theirs: Setup, groups: Collection[str]) -> Setup:
    """Apply the change from `base` to `theirs` to `ours`. It must alter the same keys in both.

    `groups` are the config's `Signature.grouping_keys`.
    """
    if ours == base:
        return theirs
    base_texts, our_texts, their_texts = map(_texts, (base, ours, theirs))
    if any(len(_texts(setup)) < len(setup.documents) for setup in (base, ours, theirs)):
        raise MergeConflictError
    texts = {
        name: _merge_document(base_texts.get(name), our_texts.get(name), their_texts.get(name), groups)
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
    """Return each changed run of text and each changed flag, as a pair of old and new."""
    old, new = _texts(before), _texts(after)
    flags = [(before.flags.get(name, ""), after.flags.get(name, "")) for name in {*before.flags, *after.flags}]
    return [(was, now) for was, now in flags if was != now] + [
        (old.get(name, "")[splice.start : splice.end], splice.text)
        for name in old | new
        for splice in splices(old.get(name, ""), new.get(name, ""))
    ]


def splices(before: str, after: str) -> Iterator[Splice]:
    """Yield the splices that turn one text into the other: whole lines if added or removed, otherwise words."""
    for start, end, text in _splices(before, after, _LINES):
        for word in _splices(before[start:end], text, _WORDS):
            yield Splice(start + word.start, start + word.end, word.text)


def _splices(before: str, after: str, pieces: re.Pattern[str]) -> Iterator[Splice]:
    if before == after:
        return
    old, new = pieces.findall(before), pieces.findall(after)
    head, tail = common_ends(old, new)
    offsets = list(accumulate(map(len, old), initial=0))[head:]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if len(old) * len(new) > _MOST_PAIRS:
        yield Splice(offsets[0], offsets[len(old)], "".join(new))
        return
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            yield Splice(offsets[start], offsets[end], "".join(new[new_start:new_end]))


def _texts(setup: Setup) -> dict[str, str]:
    return {document.name: document.text for document in setup.documents}


def _pick(base: str | None, ours: str | None, theirs: str | None) -> str | None:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    raise MergeConflictError


def _merge_document(base: str | None, ours: str | None, theirs: str | None, groups: Collection[str]) -> str | None:
    if base is None or ours is None or theirs is None or base in (ours, theirs):
        return _pick(base, ours, theirs)
    our_splices, their_splices = list(splices(base, ours)), list(splices(base, theirs))
    spared = [part for splice in our_splices for part in _split_deletion(base, splice, their_splices)]
    attempts = (
        (base, our_splices + their_splices),
        # Where both insert at one point, only one order may leave each line under its own parent.
        (base, their_splices + our_splices),
        (base, spared + their_splices),
        (ours, (_relocate(splice, base, ours) for splice in their_splices)),
    )
    wanted = _changed_values(base, theirs, groups)
    for text, changes in attempts:
        with suppress(InputError):
            merged = _apply_splices(text, sorted(changes, key=lambda splice: splice[:2]))
            if _changed_values(ours, merged, groups) == wanted:
                return merged
    raise MergeConflictError


def _relocate(splice: Splice, base: str, other: str) -> Splice:
    """Shift a splice to where its line is in `other`. Inserted whole lines follow the line above them."""
    breaks = ("\n", "\r", "\\n")
    above = len(base[: splice.start].removesuffix("\\n").rstrip("\r\n"))
    start = max(base.rfind(mark, 0, above) + len(mark) if mark in base[:above] else 0 for mark in breaks)
    end = min((found for mark in breaks if (found := base.find(mark, splice.end)) >= 0), default=len(base))
    lines = base[start : splice.end if above < splice.start else end].lstrip(" ")
    if not lines.strip() or base.find(lines) > splice.start or base.count(lines) != 1 or other.count(lines) != 1:
        raise MergeConflictError
    shift = other.index(lines) - base.index(lines)
    return Splice(splice.start + shift, splice.end + shift, splice.text)


def _split_deletion(text: str, deletion: Splice, others: list[Splice]) -> list[Splice]:
    """Split a deletion into lines, and keep the parent keys under which the other side inserted a line."""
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


def _apply_splices(text: str, ordered: list[Splice]) -> str:
    parts, position = [], 0
    for splice in ordered:
        if splice.start < position:
            raise MergeConflictError
        parts += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join(parts) + text[position:]


def _changed_values(before: str, after: str, groups: Collection[str]) -> Mapping[Path, Any]:
    """Map each changed path to its new value, or to `...` if it was removed."""
    old, new = (dict(_leaves(list_node(parse(text)), (), 0, groups)) for text in (before, after))
    return {path: new.get(path, ...) for path in old | new if old.get(path, ...) != new.get(path, ...)}


def _leaves(node: YamlNode, path: Path, strings: int, groups: Collection[str]) -> Iterator[tuple[Path, Any]]:
    """Yield each scalar with its path, also in embedded YAML. A list item is keyed by its name, if it has one."""
    if isinstance(node.value, dict):
        for key, child in node.value.items():
            yield from _leaves(child, (*path, key), strings, groups)
    elif isinstance(node.value, list):
        for index, item in enumerate(node.value):
            # A group's index is left out of the path, so that an item can move between groups.
            step = "" if path and path[-1] in groups else item.text_of("name") or index
            yield from _leaves(item, (*path, step), strings, groups)
    elif strings < _DEEPEST_STRING and (roots := _collections_in(node.text)):
        yield from _leaves(list_node(roots), path, strings + 1, groups)
    else:
        yield path, node.value


def _collections_in(text: str) -> list[YamlNode]:
    if "\n" in text or text.startswith("{"):
        with suppress(InputError):
            return [root for root in parse(text) if isinstance(root.value, dict | list)]
    return []
