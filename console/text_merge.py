"""Three-way merges of texts, line by line. Unlike in git, edits of neighbouring lines do not conflict.

A line of YAML takes its meaning from the less indented lines above it. So edits also overlap if one would move the
other's lines under another key or item, or if both add the same key to one mapping.
"""

import math
import re
from difflib import SequenceMatcher
from typing import NamedTuple

_KEY = re.compile(r""" *["']?([\w./-]+)["']?:(?: |$)""")


class _Edit(NamedTuple):
    """`lines` replace the base's lines from `start` up to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]

    def overlaps(self, other: "_Edit") -> bool:
        are_both_insertions = self.start == self.end == other.start == other.end
        return are_both_insertions or (self.start < other.end and other.start < self.end)


class _Outline:
    """How the base's lines nest."""

    def __init__(self, lines: list[str]) -> None:
        self._depths = list(map(_depth, lines))
        self._parents: list[int] = []
        for number, depth in enumerate(self._depths):
            self._parents.append(self._parent(number, depth))

    def clashing(self, edits: set[_Edit], others: set[_Edit]) -> set[_Edit]:
        """The `edits` that cannot be applied together with `others`."""
        keys = {key for other in others for key in self._keys(other)}
        clashing = {edit for edit in edits if any(map(edit.overlaps, others)) or keys & self._keys(edit)}
        clashing |= {edit for edit in edits if self._displaced(edit, others)}
        return clashing.union(*(self._displaced(other, edits) for other in others))

    def _parent(self, number: int, depth: float) -> int:
        """The parent of a line of this depth that is inserted before line `number`, or -1."""
        parent = number - 1
        while parent >= 0 and self._depths[parent] >= depth:
            parent = self._parents[parent]
        return parent

    def _keys(self, edit: _Edit) -> set[tuple[int, str]]:
        """The keys that the edit writes directly under a line of the base, each with that line's number."""
        keys, least = set(), math.inf
        for line in edit.lines:
            if (depth := _depth(line)) <= least and (key := _KEY.match(line)):
                keys.add((self._parent(edit.start, depth), key[1]))
            least = min(least, depth)
        return keys

    def _displaced(self, edit: _Edit, others: set[_Edit]) -> set[_Edit]:
        """The `others` below this edit that are nested under a line which it adds, removes or indents."""
        old, new = self._depths[edit.start : edit.end], list(map(_depth, edit.lines))
        if old == new:
            return set()
        depth, end = min(old + new), edit.end
        while end < len(self._depths) and self._depths[end] > depth:
            end += 1
        below = (other for other in others if edit.end <= other.start <= end)
        return {other for other in below if depth < self._first_depth(other) < math.inf}

    def _first_depth(self, edit: _Edit) -> float:
        depths = [*map(_depth, edit.lines), *self._depths[edit.start : edit.end]]
        return next((depth for depth in depths if depth < math.inf), math.inf)


def _depth(line: str) -> float:
    """Nothing nests under a comment or an empty line. A list's dashes may be in the column of its key."""
    content = line.lstrip(" ")
    if not content.strip() or content.startswith("#"):
        return math.inf
    return -1 if line.startswith("---") else len(line) - len(content) + (content.split()[0] == "-") / 2


def merge_text(base: str, mine: str, theirs: str) -> str | None:
    """`base` with the changes of both; None if they overlap."""
    text, overlaps = merge_preferring_mine(base, mine, theirs)
    return None if overlaps else text


def merge_preferring_mine(base: str, mine: str, theirs: str) -> tuple[str, bool]:
    """`base` with the changes of both, and whether any overlap. Where they do, the lines are those of `mine`."""
    if base == mine:
        return theirs, False
    if theirs in (base, mine):
        return mine, False
    lines = _lines(base)
    my_edits = _edits(lines, _lines(mine))
    their_edits = _edits(lines, _lines(theirs)) - my_edits
    kept = their_edits - _Outline(lines).clashing(their_edits, my_edits)
    for edit in sorted(my_edits | kept, reverse=True):
        lines[edit.start : edit.end] = edit.lines
    ending = "\r\n" if "\r\n" in (theirs if ("\r\n" in mine) == ("\r\n" in base) else mine) else "\n"
    is_ended = (theirs if mine.endswith("\n") == base.endswith("\n") else mine).endswith("\n")
    return ending.join(lines) + ending * is_ended, kept != their_edits


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _edits(old: list[str], new: list[str]) -> set[_Edit]:
    edits = set()
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "replace" and end - start == new_end - new_start:
            # Split by line, so that a change made by both sides is equal, whatever either changed next to it.
            pairs = zip(range(start, end), new[new_start:new_end], strict=True)
            edits |= {_Edit(number, number + 1, (line,)) for number, line in pairs if line != old[number]}
        elif kind != "equal":
            edits.add(_Edit(start, end, tuple(new[new_start:new_end])))
    return edits
