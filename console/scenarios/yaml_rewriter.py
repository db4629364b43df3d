"""Rewriting YAML text to hold new values in one pass, leaving whatever is unchanged as it was typed.

`scheduler.config.splicing` parses the text again for each change, and redacting a pasted dump makes thousands.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from textwrap import indent
from typing import Any

from console.scenarios.yaml_tree import Entry, Node, comments, parse, with_line_feeds
from scheduler.config.serializer import inline, is_nonempty_collection
from scheduler.formats.text_positions import column_of, line_end
from scheduler.formats.yaml_scalars import is_merge_key
from scheduler.scenario.text import dump_yaml

REMOVED: Any = object()
"""In the wanted values, marks a list item or a document to remove."""

_COMMENT_LINE = re.compile(r"(?:\n[ \t]*+)*\n([ \t]*+)#++ ?+([ \t]*+)(- )?.*")
_COMMA = re.compile(r"(?:\s|#.*)*+,")
_AFTER_FLOW_ENTRY = re.compile(r"(?:(?:\s|#.*)*+,)?(?:[ \t]+#.*)?")
_LEADING_COMMENTS = re.compile(r"(?:#.*\n)*")
_SPACE = re.compile(r"\s*")
_INDICATOR = re.compile(r"\s*[-:](?:[ \t]+[&!]\S*)*")
_MARKER = re.compile(r"^---[ \t]*\n\Z", re.MULTILINE)


@dataclass
class Inserted:
    """In the wanted values, wraps a list item or a document to insert."""

    value: Any


class Pasted(dict[str, Any]):
    """A mapping that is to be written as this text."""

    def __init__(self, value: dict[str, Any], text: str) -> None:
        super().__init__(value)
        self.text = text


def rewrite(text: str, documents: list[Any]) -> str:
    """Rewrite the text. `documents` has a value for each of its documents, plus any `Inserted`. Check the result."""
    mark = "\ufeff" * text.startswith("\ufeff")
    body = with_line_feeds(text)
    if not (changed := _Rewriter(body).documents(documents)):
        return text
    return mark + (changed.replace("\n", "\r\n") if "\r\n" in text else changed)


def unmarked(value: Any) -> Any:
    """A wanted value without its `Inserted` and `REMOVED` markers."""
    if isinstance(value, Inserted):
        return unmarked(value.value)
    if isinstance(value, dict):
        return {key: unmarked(child) for key, child in value.items()}
    return [unmarked(item) for item in value if item is not REMOVED] if isinstance(value, list | tuple) else value


class _Rewriter:
    def __init__(self, text: str) -> None:
        self._text = text
        self._cuts: list[tuple[int, int, str]] = []
        self._anchors: dict[str, Any] = {}
        """The new value of each anchor that stays."""
        self._as_json = False

    def documents(self, wanted: list[Any]) -> str:
        """The rewritten text. Empty if nothing changes."""
        text, roots = self._text, parse(self._text)
        if len(roots) != sum(not isinstance(value, Inserted) for value in wanted):
            return ""
        number = 0
        for value in wanted:
            if isinstance(value, Inserted):
                at = line_end(text, roots[number - 1].end) + 1 if 0 < number < len(roots) else len(text)
                self._cut(at, at, "---\n" * bool(roots) + _block(value.value))
                continue
            root, number = roots[number], number + 1
            self._as_json = bool(root.style) and text[root.start + 1 : root.end].lstrip().startswith(('"', "{"))
            if value is not REMOVED:
                self._update(Entry(root.start, None, root), value, in_flow=False)
                continue
            marker = _MARKER.search(text, max(root.start - 80, 0), root.start)
            end = self._end_with_comments(Entry(root.start, root, root)) + 1
            self._cut(marker.start() if marker else root.start, end, "")
        pieces, done = [], 0
        for start, end, written in sorted(self._cuts, key=lambda cut: cut[:2]):
            pieces += [text[done:start], written]
            done = max(done, end)
        return "".join([*pieces, text[done:]]) or "\n" if self._cuts else ""

    def _cut(self, start: int, end: int, written: str) -> None:
        self._cuts.append((start, end, written))

    def _update(self, entry: Entry, wanted: Any, *, in_flow: bool) -> None:
        node = entry.node
        if node.alias:
            stays = node.alias in self._anchors and _is_same(self._anchors[node.alias], unmarked(wanted))
        elif not node.shape:
            stays = _is_same(node.value, wanted)
        elif isinstance(wanted, Pasted) and not in_flow:
            stays = False
        else:
            stays = isinstance(wanted, node.shape) and (bool(node.entries) or not wanted)
            if stays:
                paired = self._mapping(node, wanted) if node.shape is dict else self._list(node, wanted)
                (self._edit_flow if node.style else self._edit_block)(entry, *paired)
        if not stays:
            self._replace(entry, wanted, in_flow=in_flow)
        elif node.anchor:
            self._anchors[node.anchor] = unmarked(wanted)

    def _mapping(self, node: Node, wanted: dict[str, Any]) -> tuple[list[bool], dict[int, Any]]:
        """Whether each entry stays, and the new entries, keyed by the number of old ones before them."""
        last = {entry.key.name: entry for entry in node.entries if entry.key}
        stays, given = [], set()
        for number, entry in enumerate(node.entries):
            assert entry.key
            name = entry.key.name
            if is_merge_key(name, entry.key.style):
                anchored = self._anchors.get(entry.node.alias)
                merged = anchored if isinstance(anchored, dict) else {}
                below = {later.key.name for later in node.entries[number:] if later.key} & wanted.keys()
                taken = merged.keys() - below
                is_unchanged = all(key in wanted and _is_same(merged[key], wanted[key]) for key in taken)
                stays.append(bool(anchored) and is_unchanged)
                given |= taken if stays[-1] else set()
                continue
            stays.append(name in wanted and last[name] is entry)
            if stays[-1]:
                given.add(name)
                self._update(entry, wanted[name], in_flow=bool(node.style))
        new = {key: value for key, value in wanted.items() if key not in given}
        return stays, {len(stays): new} if new else {}

    def _list(self, node: Node, wanted: list[Any]) -> tuple[list[bool], dict[int, Any]]:
        stays: list[bool] = []
        new: dict[int, Any] = {}
        for item in wanted:
            if isinstance(item, Inserted) or len(stays) == len(node.entries):
                new.setdefault(len(stays), []).append(item)
                continue
            if item is not REMOVED:
                self._update(node.entries[len(stays)], item, in_flow=bool(node.style))
            stays.append(item is not REMOVED)
        return stays + [False] * (len(node.entries) - len(stays)), new

    def _edit_block(self, parent: Entry, stays: list[bool], new: dict[int, Any]) -> None:
        """Remove and add the entries of a block collection."""
        text, entries = self._text, parent.node.entries
        margin = " " * column_of(text, entries[0].start)
        if not any(stays):
            if new:
                values = [item for items in new.values() for item in items]
                written = _block(values if parent.node.shape is list else new[len(stays)])
                written = indent(written, margin).strip(" ")[:-1]
                self._cut(entries[0].start, self._end_with_comments(entries[0]), written)
                entries, stays, new = entries[1:], stays[1:], {}
            elif parent.key and (colon := _INDICATOR.match(text, parent.key.end)):
                self._cut(colon.end(), colon.end(), " []" if parent.node.shape is list else " {}")
            else:
                empty = "[]" if parent.node.shape is list else "{}"
                self._cut(entries[0].start, self._end_with_comments(entries[-1]), empty)
                return
        moved_up = -1
        for entry in (entry for entry, kept in zip(entries, stays, strict=True) if not kept):
            start, end = entry.start - column_of(text, entry.start), self._end_with_comments(entry)
            if text[start : entry.start].strip() or entry.start == moved_up:
                # It shares its line with a dash, so the next entry moves up to there.
                moved_up = _past(_SPACE, text, end)
                self._cut(entry.start, moved_up, "")
            else:
                self._cut(start, end + 1, "")
        for before, values in new.items():
            written = indent(_block(values), margin)
            if (previous := _last_staying(stays, before)) is None:
                start = entries[stays.index(True)].start
                self._cut(start, start, written.lstrip(" ") + margin)
            else:
                end = self._end_with_comments(entries[previous]) + 1
                self._cut(end, end, written)

    def _edit_flow(self, parent: Entry, stays: list[bool], new: dict[int, Any]) -> None:
        """Remove and add the entries of a flow collection."""
        text, entries = self._text, parent.node.entries
        last = _last_staying(stays, len(stays))
        for number, entry in enumerate(entries):
            if stays[number]:
                continue
            start, end = entry.start, _past(_AFTER_FLOW_ENTRY, text, entry.node.end)
            if last is not None and number < last:
                end = _past(_SPACE, text, end)
            elif number and "#" not in (gap := text[entries[number - 1].node.end : start]) + text[start:end]:
                start -= len(gap) - len(gap.rstrip())
            self._cut(start, end, "")
        if last is not None and not stays[-1]:
            comma = _past(_COMMA, text, entries[last].node.end)
            self._cut(comma - 1, comma, "")
        for order, (before, values) in enumerate(new.items()):
            written = inline(unmarked(values), as_json=self._as_json)[1:-1]
            # Between brackets a pasted text cannot keep its lines, so its comments go above it.
            margin = "\n" + " " * (column_of(text, parent.start) + 2)
            if remarks := [own[start:end] for own in _pasted_texts(values) for start, end in comments(own)]:
                written = margin + margin.join([*remarks, written])
            if last is None:
                self._cut(entries[0].start, entries[0].start, ", " * bool(order) + written)
            elif (previous := _last_staying(stays, before)) is None:
                self._cut(entries[stays.index(True)].start, entries[stays.index(True)].start, f"{written}, ")
            else:
                self._cut(entries[previous].node.end, entries[previous].node.end, f", {written}")

    def _replace(self, entry: Entry, wanted: Any, *, in_flow: bool) -> None:
        text, node = self._text, entry.node
        value = unmarked(wanted)
        has_lines = is_nonempty_collection(value) or (isinstance(value, str) and "\n" in value)
        if in_flow or not (node.is_block or has_lines):
            written = inline(value, as_json=self._as_json or (node.style == '"' and isinstance(value, str)))
            self._cut(node.start, node.end, " " * (node.start == node.end) + written)
            return
        is_root = not entry.key and entry.start == node.start
        written = _block({entry.key.name: wanted} if entry.key else wanted if is_root else [wanted])[:-1]
        end = line_end(text, node.end)
        head = text[entry.start : line_end(text, entry.start) if node.shape is None else node.start]
        remark = "".join(re.findall(r"[ \t]#.*", head)) if node.is_block else text[node.end : end]
        if remark.strip() and remark.strip() not in written:
            first, newline, rest = written.partition("\n")
            # A line that is indented past the first may be the rest of a folded text.
            is_folded = re.match(r" {3}" if first.startswith("- ") else " ", rest)
            fits = (not is_folded or first.rstrip("-+").endswith((":", "|"))) and (":" in first or not rest)
            written = first + remark + newline + rest if fits else f"{remark.strip()}\n{written}"
        self._cut(entry.start, end, indent(written, " " * column_of(text, entry.start)).lstrip(" "))

    def _end_with_comments(self, entry: Entry) -> int:
        """The end of an entry's last line, or of the comments below that are indented as parts of it."""
        column, end = column_of(self._text, entry.start), line_end(self._text, entry.node.end)
        while found := _COMMENT_LINE.match(self._text, end):
            if len(found[1] + found[2]) + bool(entry.key and found[3]) <= column:
                break
            end = found.end()
        return end


def aligned(old: list[Any], new: list[Any]) -> list[Any]:
    """`new`, marked so that the items that both have keep their text."""
    marked: list[Any] = []
    for _, start, end, first, last in SequenceMatcher(None, list(map(repr, old)), list(map(repr, new))).get_opcodes():
        paired = min(end - start, last - first)
        marked += new[first : first + paired] + [REMOVED] * (end - start - paired)
        marked += map(Inserted, new[first + paired : last])
    return marked


def _block(value: Any) -> str:
    """Block-style YAML that ends in a line break."""
    if isinstance(value, Inserted):
        return _block(value.value)
    if isinstance(value, Pasted):
        return value.text
    if not _pasted_texts(value):
        return (
            dump_yaml(unmarked(value)).removesuffix("...\n") if is_nonempty_collection(value) else f"{inline(value)}\n"
        )
    if isinstance(value, dict):
        return "".join(
            f"{inline(key)}:\n{indent(_block(child), '  ')}" if _pasted_texts(child) else _block({key: child})
            for key, child in value.items()
        )
    return "".join(_item(_block(item)) for item in value if item is not REMOVED)


def _item(written: str) -> str:
    """Make a block a list item. Its leading comments go above the dash."""
    start = _past(_LEADING_COMMENTS, written, 0)
    return f"{written[:start]}- {indent(written[start:], '  ').lstrip()}"


def _pasted_texts(value: Any) -> list[str]:
    if isinstance(value, Pasted):
        return [value.text]
    if isinstance(value, Inserted):
        return _pasted_texts(value.value)
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [text for child in children for text in _pasted_texts(child)]


def _is_same(value: Any, other: Any) -> bool:
    return bool(value == other) and isinstance(value, bool) == isinstance(other, bool)


def _last_staying(stays: list[bool], before: int) -> int | None:
    return next((number for number in reversed(range(before)) if stays[number]), None)


def _past(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
