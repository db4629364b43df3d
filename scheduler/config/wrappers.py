"""Finds configs inside ConfigMaps, Helm values and embedded strings, and writes edits back through those wrappers."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, structs

from scheduler.config.paths import Path, follow
from scheduler.config.serializer import quoted
from scheduler.config.setup import Document, Setup
from scheduler.config.splices import common_ends
from scheduler.config.tree import YamlError, YamlNode, list_node, parse
from scheduler.errors import InputError

# These keys hold stale copies of an object, never the config itself.
_SKIPPED = ("annotations", "managedFields", "status")
_DEEPEST_STRING = 3

Rewrite = Callable[[str, Callable[[str], str]], str]
"""Given a text and a change to the config that is generated from it, return the text that generates the new config."""


class Signature(Struct, frozen=True):
    """How to recognise one scheduler's config."""

    scheduler: str
    keys: tuple[str, ...]
    """The keys under which wrappers hold the config, whatever its content."""
    words: str
    """A regexp that matches any text containing the config. Other strings are not parsed."""
    matches: Callable[[YamlNode], bool]
    top_keys: tuple[str, ...] = ()
    """For masking: top-level keys that show a mapping to be this config, and not a wrapper."""
    kind: str = ""
    """The config's own `kind`, if it has one."""
    object_kinds: tuple[str, ...] = ()
    """The kinds of Kubernetes objects that a setup may hold beside the config."""
    setting_prefixes: tuple[str, ...] = ()
    """The first parts of the dotted keys beside the config, whose values are not secret."""
    grouping_keys: tuple[str, ...] = ()
    """For merging: the keys whose list items only group other items, so that their indexes identify nothing."""


class Layer(Struct, frozen=True):
    """A document's text, or a string in it that is itself YAML."""

    document: int
    file: str
    text: str
    strings: tuple[Path, ...] = ()
    """The path of each string that encloses it, from the outside in."""
    line_offset: int = 0
    one_line: bool = False
    """Whether it is a quoted string, whose lines do not correspond to the file's."""
    rewrite: Rewrite | None = None
    """Set if `text` is not written anywhere, but generated from the text that `strings` lead to."""

    def line(self, inner: int) -> int:
        return self.line_offset if self.one_line else self.line_offset + inner

    def roots(self) -> tuple[YamlNode, ...]:
        try:
            return parse(self.text)
        except YamlError as error:
            raise InputError(error.cause, self.file, f"line {self.line(error.line)}") from None
        except InputError as error:
            raise InputError(error.cause, self.file) from None

    def inside(self, path: Path, string: YamlNode) -> "Layer":
        one_line = self.one_line or string.style != "|"
        return Layer(self.document, self.file, string.text, (*self.strings, path), self.line(string.line), one_line)

    def rewritten(self, setup: Setup, change: Callable[[str], str]) -> Setup:
        documents = list(setup.documents)
        old = documents[self.document]
        rewrite = self.rewrite
        edit = (lambda text: rewrite(text, change)) if rewrite else change
        documents[self.document] = Document(old.name, rewrite_string(old.text, self.strings, edit))
        return structs.replace(setup, documents=tuple(documents))


class Located(Struct, frozen=True):
    """A config, or a Kubernetes object, and where it is."""

    layer: Layer
    path: Path
    node: YamlNode
    scheduler: str = ""
    key: str = ""
    """The key that holds it, if it is wrapped."""
    holder: "Located | None" = None
    """The mapping that has that key."""
    object_name: str = ""
    """The name of the ConfigMap that it is in."""
    grouping_keys: tuple[str, ...] = ()


def layers(setup: Setup) -> list[Layer]:
    return [Layer(number, document.name, document.text) for number, document in enumerate(setup.documents)]


def _roots(setup: Setup) -> Iterator[Located]:
    return (Located(layer, (number,), root) for layer in layers(setup) for number, root in enumerate(layer.roots()))


def find_configs(setup: Setup, signatures: Sequence[Signature]) -> list[Located]:
    return [found for root in _roots(setup) for found in _search(root, signatures)]


def find_objects(setup: Setup, kind: str) -> list[Located]:
    """Kubernetes objects of one kind, as documents or as the items of a list."""
    found = []
    for root in _roots(setup):
        listed = root.node.get("items") or root.node
        path = root.path if listed is root.node else (*root.path, "items")
        if isinstance(listed.value, list):
            found += [Located(root.layer, (*path, index), item) for index, item in enumerate(listed.value)]
        else:
            found.append(root)
    return [located for located in found if located.node.text_of("kind") == kind]


def _search(at: Located, signatures: Sequence[Signature]) -> Iterator[Located]:
    node = at.node
    if isinstance(node.value, str):
        yield from _search_string(at, signatures)
    elif isinstance(node.value, list):
        for index, item in enumerate(node.value):
            yield from _search(structs.replace(at, path=(*at.path, index), node=item, key=""), signatures)
    elif isinstance(node.value, dict):
        for signature in signatures:
            if signature.matches(node) or (at.key in signature.keys and node.value):
                yield structs.replace(at, scheduler=signature.scheduler, grouping_keys=signature.grouping_keys)
                return
        name = metadata.text_of("name") if (metadata := node.get("metadata")) else at.object_name
        for key, child in node.value.items():
            if key not in _SKIPPED and isinstance(child.value, str | list | dict):
                yield from _search(Located(at.layer, (*at.path, key), child, "", key, at, name), signatures)


def _search_string(at: Located, signatures: Sequence[Signature]) -> Iterator[Located]:
    expected = any(at.key in signature.keys for signature in signatures)
    mentioned = (re.search(signature.words, at.node.text) for signature in signatures)
    if len(at.layer.strings) >= _DEEPEST_STRING or not (expected or any(mentioned)):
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
            yield from _search(structs.replace(at, layer=layer, path=(number,), node=root), signatures)


def rewrite_string(text: str, strings: Sequence[Path], change: Callable[[str], str]) -> str:
    """Change the string that these paths lead to, each within the one before. With none, change the text itself."""
    if "\r" in text and "\n" not in text:
        return rewrite_string(text.replace("\r", "\n"), strings, change).replace("\n", "\r")
    if not strings:
        return _check_anchors(text, change(text))
    string = follow(list_node(parse(text)), strings[0])
    assert string
    inner = rewrite_string(string.text, strings[1:], change)
    old = text[string.start : string.end]
    if string.style == "|" and not string.alias:
        new = _literal(old, string.text, inner)
    else:
        new = (f"&{string.anchor} " if string.anchor else "") + quoted(inner)
    return text[: string.start] + new + text[string.end :]


def _check_anchors(before: str, after: str) -> str:
    try:
        if "&" in before:
            parse(after)
    except YamlError as error:
        raise InputError(f"this change must be made in the text, since after it {error.cause}") from None
    return after


def _literal(written: str, old: str, new: str) -> str:
    """Replace a literal block's content. Unchanged lines are kept exactly, including spaces on blank lines."""
    newline = "\r\n" if "\r\n" in written else "\n"
    header, *lines = re.split(r"\r?\n", written)
    before, after = old.rstrip().split("\n"), new.rstrip().split("\n")
    indent = next(
        " " * (len(raw.rstrip()) - len(line.rstrip())) for raw, line in zip(lines, before, strict=False) if line.strip()
    )
    head, tail = common_ends(before, after)
    changed = [indent + line if line else "" for line in after[head : len(after) - tail]]
    return newline.join([header, *lines[:head], *changed, *lines[len(before) - tail :]])
