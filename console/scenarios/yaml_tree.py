"""A YAML syntax tree with the position of every entry. Unlike a config's tree, it keeps aliases and repeated keys."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from textwrap import dedent
from typing import Any, NamedTuple

import yaml

from scheduler.formats.text_positions import column_of, line_end
from scheduler.formats.yaml_scalars import scalar_value

Path = tuple[str | int, ...]
"""Keys and indexes, starting with a document's number. Empty documents are not counted."""

_TO_DASH = re.compile(r"(?:\s|#.*|[&!]\S*)*+")
_BLOCK_HEADER = re.compile(r"(?:[&!]\S*\s+)*[|>]([-+0-9]*)")
_COMMENT = re.compile("#[^\r\n\x85\u2028\u2029]*")


class Entry(NamedTuple):
    start: int
    """Where its key, or its dash in a block list, starts."""
    key: "Node | None"
    node: "Node"


@dataclass(eq=False, slots=True)
class Node:
    start: int
    end: int
    shape: type[dict[str, Any] | list[Any]] | None = None
    """None for a scalar or an alias."""
    value: Any = None
    style: str = ""
    """A scalar's quote or block mark, or `flow` for a collection in brackets."""
    anchor: str = ""
    alias: str = ""
    entries: list[Entry] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The scalar as a mapping key."""
        return self.value if isinstance(self.value, str) else json.dumps(self.value)

    @property
    def is_block(self) -> bool:
        return self.style in ("|", ">") or bool(self.shape and not self.style)


def with_line_feeds(text: str) -> str:
    """Normalise text for this module: no byte order mark, and a line feed at the end of each line."""
    body = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    return body if body.endswith("\n") or not body else f"{body}\n"


def parse(text: str) -> list[Node]:
    """The root of each document that is not empty. JSON that is not also YAML gives none."""
    return _roots(text) or []


def entry_at(roots: list[Node], path: Path) -> Entry:
    """The entry at a path, or the deepest one before an alias or a merged key cuts the path short."""
    root = roots[int(path[0])]
    entry = Entry(root.start, None, root)
    for step in path[1:]:
        entries = entry.node.entries
        if isinstance(step, int):
            found = entries[step : step + 1] if entry.node.shape is list else []
        else:
            found = [child for child in entries if child.key and child.key.name == step]
        if not found:
            break
        entry = found[-1]
    return entry


def source(text: str, node: Node) -> str:
    """A node's own lines, without the indentation that they share."""
    end = line_end(text, node.end) if node.is_block else node.end
    column = column_of(text, node.start)
    first, *rest = text[node.start : end].split("\n")
    return "\n".join([first, *(dedent(line) if line[:column].strip() else line[column:] for line in rest)]) + "\n"


def comments(text: str) -> list[tuple[int, int]]:
    """Where each comment starts and ends."""
    if (roots := _roots(text)) is None:
        return []
    spans, done = [], 0
    for start, end in [*(span for root in roots for span in _scalar_spans(text, root)), (len(text), 0)]:
        spans += [found.span() for found in _COMMENT.finditer(text, done, start)]
        done = end
    return spans


def _roots(text: str) -> list[Node] | None:
    events = yaml.parse(text, yaml.CSafeLoader)
    try:
        roots = [_node(text, event, events) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.YAMLError:
        return None
    return [root for root in roots if root.shape or root.alias or root.value is not None]


def _scalar_spans(text: str, node: Node) -> Iterator[tuple[int, int]]:
    if node.shape:
        for entry in node.entries:
            yield from _scalar_spans(text, entry.key) if entry.key else ()
            yield from _scalar_spans(text, entry.node)
    elif node.is_block:
        # A comment may follow the `|`.
        start = line_end(text, node.start)
        yield start, max(start, node.end)
    else:
        properties = _TO_DASH.match(text, node.start, node.end)
        yield (properties.end() if properties else node.start), node.end


def _node(text: str, event: Any, events: Iterator[Any]) -> Node:
    node = Node(event.start_mark.index, event.end_mark.index)
    if isinstance(event, yaml.AliasEvent):
        node.alias = str(event.anchor)
        return node
    node.anchor = event.anchor or ""
    if isinstance(event, yaml.ScalarEvent):
        node.style = event.style or ""
        node.value = scalar_value(event.value, node.style, event.tag)
        if node.is_block and (header := _BLOCK_HEADER.match(text, node.start)):
            written = text[node.start : node.end]
            kept = written.removesuffix("\n") if "+" in header[1] else written.rstrip()
            node.end = node.start + len(kept)
        return node
    children = []
    while not isinstance(closing := next(events), yaml.CollectionEndEvent):
        children.append(_node(text, closing, events))
    assert closing.end_mark
    node.style = "flow" if event.flow_style else ""
    node.end = closing.end_mark.index if node.style else children[-1].end
    if isinstance(event, yaml.MappingStartEvent):
        node.shape = dict
        node.entries = [Entry(key.start, key, value) for key, value in zip(children[::2], children[1::2], strict=True)]
        return node
    node.shape, after = list, node.start
    for child in children:
        gap = None if node.style else _TO_DASH.match(text, after)
        node.entries.append(Entry(gap.end() if gap else child.start, None, child))
        after = child.end
    return node
