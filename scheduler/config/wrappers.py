"""Finding configs in whatever holds them, and writing a changed one back."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import eq

from msgspec import structs

from scheduler.config.paths import Path, follow
from scheduler.config.rendering import quoted
from scheduler.config.setup import Document, Setup
from scheduler.config.tree import Node, YamlError, parse
from scheduler.errors import InputError

# These hold stale copies of an object, never the config itself.
_SKIPPED = ("annotations", "managedFields", "status")
_DEEPEST_STRING = 3


@dataclass(frozen=True)
class Signature:
    """How one scheduler's config is told from all else."""

    scheduler: str
    keys: tuple[str, ...]
    """The keys under which wrappers hold it, whatever it looks like."""
    words: str
    """A pattern that any text which holds it matches, to spare parsing other strings."""
    matches: Callable[[Node], bool]


@dataclass(frozen=True)
class Layer:
    """A document's text, or a string in it that is itself YAML."""

    document: int
    file: str
    text: str
    strings: tuple[Path, ...] = ()
    """The path of each string that encloses it, from the outside in."""
    line_offset: int = 0
    one_line: bool = False
    """Whether it is in quotes, where its lines are not the file's."""

    def line(self, inner: int) -> int:
        return self.line_offset if self.one_line else self.line_offset + inner

    def roots(self) -> tuple[Node, ...]:
        try:
            return parse(self.text)
        except YamlError as error:
            raise InputError(error.cause, self.file, f"line {self.line(error.line)}") from None
        except InputError as error:
            raise InputError(error.cause, self.file) from None

    def inside(self, path: Path, string: Node) -> "Layer":
        return replace(
            self,
            text=string.text,
            strings=(*self.strings, path),
            line_offset=self.line(string.line),
            one_line=self.one_line or string.style != "|",
        )

    def rewritten(self, setup: Setup, change: Callable[[str], str]) -> Setup:
        documents = list(setup.documents)
        old = documents[self.document]
        documents[self.document] = Document(old.name, _rewrite(old.text, self.strings, change))
        return structs.replace(setup, documents=tuple(documents))


@dataclass(frozen=True)
class Found:
    """A config, or a Kubernetes object, and where it is."""

    layer: Layer
    path: Path
    node: Node
    scheduler: str = ""
    key: str = ""
    """The key that it stands under, if it is wrapped."""
    holder: "Found | None" = None
    """The mapping that has that key."""
    object_name: str = ""
    """The name of the ConfigMap that it is in."""


def layers(setup: Setup) -> list[Layer]:
    return [Layer(number, each.name, each.text) for number, each in enumerate(setup.documents)]


def find_configs(setup: Setup, signatures: Sequence[Signature]) -> list[Found]:
    return [
        found
        for layer in layers(setup)
        for number, root in enumerate(layer.roots())
        for found in _search(Found(layer, (number,), root), signatures)
    ]


def find_objects(setup: Setup, kind: str) -> list[Found]:
    """Kubernetes objects of one kind, as documents or as the items of a list."""
    found = []
    for layer in layers(setup):
        for number, root in enumerate(layer.roots()):
            listed = root.get("items") or root
            path: Path = (number,) if listed is root else (number, "items")
            if isinstance(listed.value, list):
                found += [Found(layer, (*path, index), item) for index, item in enumerate(listed.value)]
            else:
                found.append(Found(layer, (number,), root))
    return [each for each in found if each.node.text_of("kind") == kind]


def _search(at: Found, signatures: Sequence[Signature]) -> Iterator[Found]:
    node = at.node
    if isinstance(node.value, str):
        yield from _search_string(at, signatures)
    elif isinstance(node.value, list):
        for index, item in enumerate(node.value):
            yield from _search(replace(at, path=(*at.path, index), node=item, key=""), signatures)
    elif isinstance(node.value, dict):
        for each in signatures:
            if each.matches(node) or (at.key in each.keys and node.value):
                yield replace(at, scheduler=each.scheduler)
                return
        name = metadata.text_of("name") if (metadata := node.get("metadata")) else at.object_name
        for key, child in node.value.items():
            if key not in _SKIPPED and isinstance(child.value, str | list | dict):
                yield from _search(Found(at.layer, (*at.path, key), child, "", key, at, name), signatures)


def _search_string(at: Found, signatures: Sequence[Signature]) -> Iterator[Found]:
    text = at.node.text
    expected = any(at.key in each.keys for each in signatures)
    if len(at.layer.strings) >= _DEEPEST_STRING or not (expected or any(re.search(s.words, text) for s in signatures)):
        return
    layer = at.layer.inside(at.path, at.node)
    try:
        roots = layer.roots()
    except InputError:
        if expected or at.node.style == "|":
            raise
        return
    for number, root in enumerate(roots):
        if not isinstance(root.value, str):
            yield from _search(replace(at, layer=layer, path=(number,), node=root), signatures)


def _rewrite(text: str, strings: Sequence[Path], change: Callable[[str], str]) -> str:
    if "\r" in text and "\n" not in text:
        return _rewrite(text.replace("\r", "\n"), strings, change).replace("\n", "\r")
    if not strings:
        return _with_its_anchors(text, change(text))
    string = follow(Node(list(parse(text)), 0, 0, 1, 0), strings[0])
    assert string
    inner = _rewrite(string.text, strings[1:], change)
    old = text[string.start : string.end]
    if string.style == "|" and not string.alias:
        new = _literal(old, string.text, inner)
    else:
        new = (f"&{string.anchor} " if string.anchor else "") + quoted(inner)
    return text[: string.start] + new + text[string.end :]


def _with_its_anchors(before: str, after: str) -> str:
    try:
        if "&" in before:
            parse(after)
    except YamlError as error:
        raise InputError(f"this change must be made in the text, since after it {error.cause}") from None
    return after


def _literal(written: str, old: str, new: str) -> str:
    """A literal block with new content. Lines that stay keep their spelling, blank ones' spaces included."""
    newline = "\r\n" if "\r\n" in written else "\n"
    header, *lines = re.split(r"\r?\n", written)
    before, after = old.rstrip().split("\n"), new.rstrip().split("\n")
    indent = next(
        " " * (len(raw.rstrip()) - len(line.rstrip())) for raw, line in zip(lines, before, strict=False) if line.strip()
    )
    head = _shared_lines(before, after)
    tail = _shared_lines(before[head:][::-1], after[head:][::-1])
    changed = [indent + line if line else "" for line in after[head : len(after) - tail]]
    return newline.join([header, *lines[:head], *changed, *lines[len(before) - tail :]])


def _shared_lines(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
