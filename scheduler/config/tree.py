"""Parses YAML or JSON into a tree with source positions. Scalars are typed as by the schedulers' YAML 1.1 library."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import yaml
from msgspec import Struct, field
from msgspec.structs import replace

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.yaml_documents import syntax_hint
from scheduler.formats.yaml_scalars import is_merge_key, scalar_value

_JSON_START = re.compile(r"\s*(?:\{|//|/\*)")
_ESCAPE = re.compile(r"(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\.", re.IGNORECASE)
_MASK = "\\ufffd" * 2
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|#.*|((?<!:)//[^\r\n]*|(?<![\w.])/\*(?s:.*?)(?:\*/|\Z))')


class YamlNode(Struct, eq=False):
    value: Any
    """A scalar, a list of nodes, or a dict of nodes by their keys' text."""
    start: int
    end: int
    line: int
    column: int
    style: str = ""
    """A scalar's quote or block mark, or `flow` for a collection in brackets."""
    text: str = ""
    """A scalar before it is typed, which is what a Go string field receives."""
    anchor: str = ""
    alias: bool = False
    keys: dict[str, "YamlNode"] = field(default_factory=dict)
    """The keys written in this mapping, which leaves out those that `<<` merges in."""
    repeated: list["YamlNode"] = field(default_factory=list)
    """Keys that occur a second time. The last value wins."""
    size: int = 1
    depth: int = 0

    def get(self, key: str) -> "YamlNode | None":
        return self.value.get(key) if isinstance(self.value, dict) else None

    def text_of(self, key: str) -> str:
        child = self.get(key)
        return child.text if child else ""

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        return [child.plain() for child in self.value] if isinstance(self.value, list) else self.value


def list_node(items: Iterable[YamlNode]) -> YamlNode:
    """Wrap a text's documents in one node, so that a path can start with a document's index."""
    return YamlNode(list(items), 0, 0, 1, 0)


def blank_comments(text: str) -> str:
    """Replace JSON's `//` and `/* */` comments with spaces, which preserves every position."""
    if not _JSON_START.match(text.removeprefix("\ufeff")):
        return text
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


class YamlError(InputError):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(cause, place=f"line {line}")
        self.line = line


@lru_cache(maxsize=16)
def parse(text: str) -> tuple[YamlNode, ...]:
    """The root of each document. The nodes are shared between callers, who must not change them."""
    limits.DOCUMENT_BYTES.check(len(text))
    body = blank_comments(text).removeprefix("\ufeff")
    if _JSON_START.match(body):
        # YAML has no surrogate pairs. They are masked, at the same length, and their strings are read as JSON.
        body = _ESCAPE.sub(lambda found: _MASK if found[1] else found[0], body)
    try:
        # libyaml is the parser that the schedulers' Go library was ported from, so both refuse the same texts.
        return _Composer(text, len(text) - len(body), yaml.parse(body, yaml.CSafeLoader)).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):
            # The parser looks ahead, and so may meet its own limit before we meet ours.
            raise YamlError(limits.NESTING.error().cause, line) from None
        raise YamlError(f"this is not valid YAML or JSON: {error.problem}{syntax_hint(body)}", line) from None
    except (yaml.YAMLError, UnicodeError):
        raise YamlError("this is not valid YAML or JSON: it holds characters that are not text", 1) from None


class _Composer:
    def __init__(self, text: str, offset: int, events: Iterator[Any]) -> None:
        self._text, self._offset, self._events = text, offset, events
        self._anchors: dict[str, YamlNode] = {}
        self._values = 0

    def documents(self) -> tuple[YamlNode, ...]:
        return tuple(self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))

    def _node(self, event: Any, depth: int) -> YamlNode:
        mark, end = event.start_mark, event.end_mark
        node = YamlNode(None, mark.index + self._offset, end.index + self._offset, mark.line + 1, mark.column)
        before = self._values
        self._values += 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise YamlError(f"the alias *{event.anchor} has no anchor before it", node.line)
            node = replace(self._anchors[event.anchor], start=node.start, end=node.end, column=node.column)
            node.alias, node.anchor = True, ""
            self._values += node.size - 1
        if self._values > limits.CONFIG_VALUES.most:
            raise YamlError(limits.CONFIG_VALUES.error().cause, node.line)
        if depth + node.depth > limits.NESTING.most:
            raise YamlError(limits.NESTING.error().cause, node.line)
        if node.alias:
            return node
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(node, event)
        else:
            self._collection(node, event, depth)
        node.size = self._values - before
        if event.anchor:
            node.anchor, self._anchors[event.anchor] = event.anchor, node
        return node

    def _scalar(self, node: YamlNode, event: Any) -> None:
        node.text, node.style = event.value, event.style or ""
        if node.style == '"' and "\ufffd\ufffd" in node.text:
            with suppress(ValueError):
                node.text = json.loads(self._text[node.start : node.end])
        node.value = scalar_value(node.text, node.style, event.tag)
        if node.style in ("|", ">"):
            node.end = node.start + len(self._text[node.start : node.end].rstrip())

    def _collection(self, node: YamlNode, opening: Any, depth: int) -> None:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        closing: Any = event
        node.style = "flow" if opening.flow_style else ""
        node.end = closing.end_mark.index + self._offset if opening.flow_style else children[-1].end
        node.depth = 1 + max((child.depth for child in children), default=0)
        node.value = children if isinstance(opening, yaml.SequenceStartEvent) else {}
        if isinstance(node.value, list):
            return
        for key, child in zip(children[::2], children[1::2], strict=True):
            if isinstance(key.value, dict | list):
                raise YamlError("a key must be text; if this is a Helm template, render it first", key.line)
            if is_merge_key(key.text, key.style):
                _merge(node, child)
                continue
            if node.keys.pop(key.text, None):
                node.repeated.append(key)
            node.keys[key.text], node.value[key.text] = key, child


def _merge(node: YamlNode, merged: YamlNode) -> None:
    for source in reversed(merged.value) if isinstance(merged.value, list) else [merged]:
        if not isinstance(source.value, dict):
            raise YamlError("`<<` must be given a mapping", source.line)
        node.value.update(source.value)
        for key in source.value:
            node.keys.pop(key, None)
