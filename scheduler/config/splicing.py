"""Changes to YAML or JSON text that leave all else in it as it was. A path starts with a document's number."""

import re
from collections.abc import Sequence
from typing import Any

from scheduler.config.paths import Path, Step, child_of, follow, nested
from scheduler.config.rendering import block, inline, is_filled, quoted, under_key
from scheduler.config.tree import Node, blank_comments, parse

_COMMA = re.compile(r"(?:\s|#.*)*+(,)")
_ONLY_A_COMMENT = re.compile(r"[ \t]*(,?)[ \t]*(?:#.*)?")


def put(text: str, path: Path, value: Any) -> str:
    """Set a value, making whatever parents it lacks. An index past a list's end appends."""
    spot = _Spot.reach(text, path)
    if not spot.rest:
        return spot.replace(value)
    made = nested(spot.rest, value)
    return spot.add(made) if type(made) is type(spot.node.value) else spot.replace(made)


def drop(text: str, path: Path) -> str:
    spot = _Spot.reach(text, path)
    return text if spot.rest else spot.remove()


def prune(text: str, path: Path, parents: int) -> str:
    """Drop a value, and up to so many of its parents if they would hold nothing else, not even a comment."""
    root = Node(list(parse(text)), 0, 0, 1, 0)
    # A merged or repeated key would take the place of a parent that went.
    for _ in range(0 if "<<" in text else parents):
        parent, holder = follow(root, path[:-1]), follow(root, path[:-2])
        if not (parent and holder and child_of(parent, path[-1])) or len(parent.value) > 1 or parent.anchor:
            break
        lines = text[holder.keys.get(str(path[-2]), parent).start : _line_end(text, parent.end)]
        if holder.repeated or re.search(r"#|//|/\*", lines):
            break
        path = path[:-1]
    return drop(text, path)


def rename(text: str, path: Path, name: str) -> str:
    spot = _Spot.reach(text, path)
    key = spot.key
    return _cut(spot.text, key.start, key.end, inline(name, as_json=bool(key.style))) if key else text


def reorder(text: str, path: Path, order: Sequence[int]) -> str:
    """Put a list's items, each with the comments in it, in the order of these indexes."""
    spot = _Spot.reach(text, (*path, 0))
    text, items = spot.text, spot.parent.value
    spans = [(item.start, item.end if spot.in_flow else _line_end(text, item.end)) for item in items]
    pieces = [
        _shifted(text[slice(*spans[source])], items[target].column - items[source].column)
        for target, source in enumerate(order)
    ]
    for (start, end), piece in reversed(list(zip(spans, pieces, strict=True))):
        text = text[:start] + piece + text[end:]
    return text


def move(text: str, path: Path, to: Path) -> str:
    """Move a list's item to the index just past the end of another list, with its comments where the styles allow."""
    source = _Spot.reach(text, path)
    item = source.node
    written = source.text[item.start : item.end if source.in_flow else _line_end(source.text, item.end)]
    target = _Spot.reach(put(source.text, to, item.plain()), to)
    text, copy = target.text, target.node
    if (source.in_flow or not target.in_flow) and not re.search(r"[&*]\w", written):
        text = text[: copy.start] + _shifted(written, copy.column - item.column) + text[copy.end :]
    return drop(text, path)


class _Spot:
    """The deepest node on a path, and the steps that are missing below it."""

    def __init__(self, text: str, node: Node) -> None:
        self.text, self.node, self.parent = text, node, Node(None, 0, 0, 1, 0)
        self.key: Node | None = None
        self.rest: Path = ()
        self.in_flow = False
        self.as_json = _is_json(node)

    @classmethod
    def reach(cls, text: str, path: Path) -> "_Spot":
        """Aliases and merged keys on the way are written out first, so that the change holds in this place alone."""
        assert isinstance(path[0], int)
        spot = cls(text, parse(text)[path[0]])
        for index, step in enumerate(path[1:], 1):
            if spot.node.alias:
                return cls.reach(spot.replace(spot.node.plain()), path)
            child = child_of(spot.node, step)
            if child is None:
                spot.rest = path[index:]
                break
            if isinstance(step, str) and step not in spot.node.keys:
                return cls.reach(spot.add({step: child.plain()}), path)
            spot._descend(step, child)
        return spot

    def _descend(self, step: Step, child: Node) -> None:
        self.key = self.node.keys[step] if isinstance(step, str) else None
        self.in_flow |= self.node.style == "flow"
        self.as_json |= _is_json(child)
        self.parent, self.node = self.node, child

    def replace(self, value: Any) -> str:
        text, node, key = self.text, self.node, self.key
        anchor = f"&{node.anchor} " if node.anchor else ""
        was_block = is_filled(node.value) and not node.style and not node.alias
        was_flow = is_filled(node.value) and bool(node.style)
        colon = text.find(":", key.end, node.start) + 1 if key else 0
        if key and colon and is_filled(value) and not (self.in_flow or was_flow or anchor):
            end = _line_end(text, node.end)
            return _cut(text, colon, end, text[node.end : end] + _indented(under_key(value), key.column))
        if isinstance(value, str) and node.style == "'" and value.isprintable():
            written = "'" + value.replace("'", "''") + "'"
        elif isinstance(value, str) and node.style == '"':
            written = quoted(value)
        else:
            written = inline(value, as_json=self.as_json, in_flow=self.in_flow)
        if key and (was_block or node.start == node.end):
            return _cut(text, key.end, node.end, f": {anchor}{written}")
        return _cut(text, node.start, node.end, " " * (node.start == node.end) + anchor + written)

    def add(self, entries: Any) -> str:
        """Add a mapping's entries, or a list's items, at the end."""
        text, node = self.text, self.node
        if not node.value and not self.in_flow and self.key:
            return self.replace(entries)
        spans = _entries(node)
        if node.style != "flow":
            column = spans[0][0].column if spans else node.column
            if isinstance(node.value, list):
                column = _column(text, _dash_before(text, node.value[0].start))
            end = _line_end(text, node.end)
            return _cut(text, end, end, _indented(block(entries), column))
        written = inline(entries, as_json=self.as_json)[1:-1]
        if not spans:
            return _cut(text, node.end - 1, node.end - 1, ", " * bool(node.value) + written)
        first, last = spans[-1]
        after = max(last.end, *(child.end for child in _children(node) if child.end < node.end))
        end = _line_end(text, after)
        tail = _ONLY_A_COMMENT.fullmatch(blank_comments(text), after, end)
        if not tail or not _starts_line(text, first.start):
            return _cut(text, after, after, f", {written}")
        indent = text[first.start - first.column : first.start]
        return _cut(text, after, end, f"{'' if tail[1] else ','}{text[after:end]}\n{indent}{written}{tail[1]}")

    def remove(self) -> str:
        text, parent = self.text, self.parent
        spans = _entries(parent)
        index = next(number for number, (_, last) in enumerate(spans) if last is self.node)
        start, end = spans[index][0].start, self.node.end
        if parent.style == "flow":
            bare = blank_comments(text)
            comma = _COMMA.match(bare, end) or (_COMMA.match(bare, spans[index - 1][1].end) if index else None)
            if comma and comma.start(1) < start:
                text, start, end = _cut(text, comma.start(1), comma.end(1), ""), start - 1, end - 1
            elif comma:
                text = _cut(text, comma.start(1), comma.end(1), "")
            if _starts_line(text, start) and not text[end : _line_end(text, end)].strip():
                return _without_lines(text, start, end)
            return text[:start].rstrip(" ") + text[end:] if index else text[:start] + text[end:].lstrip(" ")
        if not self.key:
            start = _dash_before(text, start)
        if len(parent.value) == 1 and not parent.repeated:
            above = text[:start].rstrip()
            empty = "{}" if self.key else "[]"
            if above.endswith(":") and "#" not in above.rpartition("\n")[2]:
                return _cut(text, len(above), _line_end(text, end), f" {empty}")
            return _cut(text, start, end, f"  {empty}")
        if _starts_line(text, start):
            return _without_lines(text, start, end)
        return text[:start] + text[_line_end(text, end) :].lstrip()


def _is_json(node: Node) -> bool:
    return node.style == "flow" and bool(node.keys) and all(key.style == '"' for key in node.keys.values())


def _children(node: Node) -> list[Node]:
    return list(node.value.values() if isinstance(node.value, dict) else node.value)


def _entries(node: Node) -> list[tuple[Node, Node]]:
    """The first and last node of each entry that is written in a collection."""
    if isinstance(node.value, list):
        return [(item, item) for item in node.value]
    return [(key, node.value[name]) for name, key in node.keys.items()]


def _cut(text: str, start: int, end: int, written: str) -> str:
    return text[:start] + (written.replace("\n", "\r\n") if "\r\n" in text else written) + text[end:]


def _indented(lines: list[str], column: int) -> str:
    return "".join(f"\n{' ' * column}{line}" for line in lines)


def _shifted(written: str, columns: int) -> str:
    return written.replace("\n", "\n" + " " * columns) if columns >= 0 else written.replace("\n" + " " * -columns, "\n")


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end - (text[end - 1] == "\r")


def _dash_before(text: str, position: int) -> int:
    """Where a list's item begins. Comments, which may have dashes too, can stand between that and its value."""
    while True:
        start = position - _column(text, position)
        if (dash := text[start:position].partition("#")[0].rfind("-")) >= 0 or not start:
            return start + max(dash, 0)
        position = start - 1


def _column(text: str, position: int) -> int:
    return position - text.rfind("\n", 0, position) - 1


def _starts_line(text: str, position: int) -> bool:
    return not text[position - _column(text, position) : position].strip(" \t\ufeff")


def _without_lines(text: str, start: int, end: int) -> str:
    return text[: start - _column(text, start)] + text[end:].partition("\n")[2]
