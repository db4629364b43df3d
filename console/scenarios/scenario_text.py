"""Applying a change of a scenario's steps to its text, so that the other steps and the comments stay as typed."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

import msgspec

from console.scenarios import yaml_tree
from console.scenarios.redaction import manifests_in
from console.scenarios.yaml_rewriter import REMOVED, Inserted, Pasted, aligned, rewrite
from console.scenarios.yaml_tree import Path
from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents
from scheduler.formats.text_positions import line_end
from scheduler.model.cluster import Manifest
from scheduler.model.durations import format_duration
from scheduler.model.events import TimedEvent
from scheduler.scenario.schema import Scenario
from scheduler.scenario.text import event_fields, holds_manifests, read_scenario, to_yaml, upgrade_text, write_scenario

_LISTS = ("add", "add_copies", "clone", "afresh", "add_nodes", "remove_nodes", "patch", "remove_groups", "events")
_SETTINGS = ("until", "startup", "descheduler", "descheduler_interval", "trace")


class ScenarioText:
    """A redacted text, the scenario that it holds, and the position of each step in it."""

    def __init__(self, text: str, name: str = "scenario") -> None:
        self.plan = read_scenario(text, name)
        self._text = upgrade_text(text)
        self._body = yaml_tree.with_line_feeds(self._text)
        self._roots = yaml_tree.parse(self._body)
        self._documents = parse_documents(self._text, name)

    def line_of(self, field: str, position: int) -> int:
        if not self._roots:
            return 1
        path = self._paths(field)[position] if field in _LISTS else self._path(field)
        if field == "usage":
            path = (*path, list(self.plan.usage)[position])
        return self._body.count("\n", 0, yaml_tree.entry_at(self._roots, path).start) + 1

    def manifests_text(self, field: str, position: int) -> str:
        """The manifests of a step of `add` or `events`."""
        path = self._paths(field)[position]
        path = (*path, "submit") if field == "events" else path
        return "---\n".join(self._source(*found) for found in manifests_in(_at(self._documents, path), path))

    def policy_text(self) -> str:
        written = _at(self._documents, path := self._path("descheduler"))
        return written if isinstance(written, str) else self._source(path, written)

    def pasted(self) -> tuple[Manifest, ...]:
        """The manifests of `add`, each with its text and the comments around it."""
        manifests, done, paths = [], 0, self._paths("add")
        for number, (manifest, path) in enumerate(zip(self.plan.add, paths, strict=True), 1):
            written = _at(self._documents, path)
            if not self._roots or not written.keys() >= {"apiVersion", "kind"}:
                manifests.append(manifest)
                continue
            node = yaml_tree.entry_at(self._roots, path).node
            above = _own_line_comments(self._body[done : node.start])
            done = line_end(self._body, node.end)
            below = _own_line_comments(self._body[done:]) if number == len(paths) else ""
            manifests.append(Pasted(written, above + self._source(path, written) + below))
        return tuple(manifests)

    def changed_to(self, plan: Scenario) -> str:
        """This text, edited to hold `plan`. Unchanged steps must be the same objects as in `self.plan`.

        If the change cannot be made in place, the scenario is written anew below the old comments.
        """
        wanted = deepcopy(self._documents)
        for field in Scenario.__struct_fields__:
            before, after = getattr(self.plan, field), getattr(plan, field)
            if field in _LISTS:
                self._change_list(wanted, field, _items(before), _items(after))
            elif before != after:
                self._change_setting(wanted, field, before, after)
        wanted = [REMOVED if document == {} and len(wanted) > 1 else document for document in wanted]
        text = rewrite(self._text, wanted)
        with suppress(InputError):
            if read_scenario(text) == read_scenario(write_scenario(plan)):
                return text
        comments = (f"{self._body[start:end]}\n" for start, end in yaml_tree.comments(self._body))
        return "".join(comments) + write_scenario(plan)

    def _source(self, path: Path, written: Any) -> str:
        """A value's text as typed, or written anew if that text cannot stand alone, as with an alias."""
        text = yaml_tree.source(self._body, yaml_tree.entry_at(self._roots, path).node) if self._roots else ""
        with suppress(InputError):
            if parse_documents(text, "") == [written]:
                return text
        return to_yaml(written)

    def _path(self, field: str) -> Path:
        """The path of a top-level key. Empty if no document has it."""
        numbered = [(number, fields) for number, fields in enumerate(self._documents) if not holds_manifests(fields)]
        return next(((number, field) for number, fields in numbered if field in fields), ())

    def _paths(self, field: str) -> list[Path]:
        """The path of each item of a list field. Events from one entry that names several nodes share its path."""
        path = self._path(field)
        written = _at(self._documents, path) if path else None
        if field == "add":
            loose = [((number,), found) for number, found in enumerate(self._documents) if holds_manifests(found)]
            return [found for root, value in [(path, written), *loose] for found, _ in manifests_in(value, root)]
        if isinstance(written, list):
            entries = [((*path, index), entry) for index, entry in enumerate(written)]
        else:
            entries = [] if written is None else [(path, written)]
        return [found for found, entry in entries for _ in (_targets(entry)[1] if field == "events" else [0])]

    def _fields(self, wanted: list[Any], field: str) -> dict[str, Any]:
        """The document that has this top-level key, or should get it."""
        documents = [getattr(document, "value", document) for document in wanted if document is not REMOVED]
        owners: list[dict[str, Any]] = [document for document in documents if not holds_manifests(document)]
        if not owners:
            owners.append({})
            wanted.append(Inserted(owners[0]))
        return next((fields for fields in owners if field in fields), owners[0])

    def _change_setting(self, wanted: list[Any], field: str, before: Any, after: Any) -> None:
        fields = self._fields(wanted, field)
        if after == getattr(Scenario(), field):
            self._empty(fields, field, {} if field == "usage" else REMOVED)
        elif field in _SETTINGS:
            fields[field] = after if isinstance(after, str) else format_duration(after)
        else:
            fields[field] = _respelled(fields.get(field), _plain(before), _plain(after))

    def _empty(self, fields: dict[str, Any], field: str, empty: Any) -> None:
        """Remove a key, or set it to `empty` if there are comments under it."""
        entry = yaml_tree.entry_at(self._roots, self._path(field)) if self._roots else None
        entries = entry.node.entries if entry else []
        if entry and entries and empty is not REMOVED and "#" in self._body[entry.start : entries[-1].start]:
            fields[field] = empty
        else:
            del fields[field]

    def _change_list(self, wanted: list[Any], field: str, before: list[Any], after: list[Any]) -> None:
        first, slots = _slots(before, after)
        if not first and all(len(slot) == 1 and slot[0] is item for item, slot in zip(before, slots, strict=True)):
            return
        paths = self._paths(field)
        if not before or after == ["all"]:
            self._fields(wanted, field)[field] = "all" if after == ["all"] else [_plain(item) for item in after]
            return
        if not after and all(path[1:2] == (field,) for path in paths) and len(paths[0]) <= 3:
            written = self._fields(wanted, field)[field]
            self._empty(self._fields(wanted, field), field, [REMOVED] * len(written) if type(written) is list else [])
            return
        rows = groupby(zip(paths, before, slots, strict=True), key=lambda row: row[0])
        for path, entry in reversed([(path, list(entry)) for path, entry in rows]):
            parent, key = _at(wanted, path[:-1]), path[-1]
            values = [Inserted(_plain(item)) for item in first if path == paths[0]]
            values += _entry_values(parent[key], [row[1] for row in entry], [new for row in entry for new in row[2]])
            if isinstance(key, int):
                parent[key : key + 1] = values
            elif len(values) == 1 and values[0] is not REMOVED:
                parent[key] = values[0]
            else:
                # A lone entry becomes a list, in which a mapping keeps its text.
                lone = parent[key]
                kept = Pasted(lone, self._source(path, lone)) if isinstance(lone, dict) else lone
                items = [kept if value is lone else value for value in values if value is not REMOVED]
                parent[key] = [item.value if isinstance(item, Inserted) else item for item in items]


def with_text(manifest: Manifest, before: Manifest, text: str) -> Manifest:
    """Attach its old text, updated, to a manifest that moves to another step."""
    written = _respelled(parse_documents(text, "")[0], before, manifest)
    return Pasted(manifest, yaml_tree.with_line_feeds(rewrite(text, [written])))


def _items(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) else list(value)


def _at(documents: list[Any], path: Path) -> Any:
    value: Any = documents
    for step in path:
        value = value[step]
    return value


def _own_line_comments(between: str) -> str:
    return "".join(f"{line.strip()}\n" for line in between.split("\n") if line.lstrip().startswith("#"))


def _slots(before: list[Any], after: list[Any]) -> tuple[list[Any], list[list[Any]]]:
    """The new items that come first, and for each old item those that replace it (itself, if it stays)."""
    slots: list[list[Any]] = [[] for _ in range(len(before) + 1)]
    matcher = SequenceMatcher(None, list(map(id, before)), list(map(id, after)), autojunk=False)
    for _, start, end, first, last in matcher.get_opcodes():
        for offset, item in enumerate(after[first:last]):
            slots[min(start + offset + 1, end)].append(item)
    return slots[0], slots[1:]


def _targets(event: dict[str, Any]) -> tuple[str, list[Any]]:
    """An event's action, and the index or key of each thing that it names."""
    action = next(key for key in event if key not in ("at", "duration"))
    if action == "scale":
        return action, list(event[action])
    return action, list(range(len(event[action]))) if isinstance(event[action], list) and action != "submit" else [0]


def _entry_values(written: Any, before: list[Any], after: list[Any]) -> Iterator[Any]:
    """The values that replace one entry of the text, which held the items `before`."""
    old = set(map(id, before))
    staying = next((number for number, item in enumerate(after) if id(item) not in old), len(after))
    if not after:
        yield REMOVED
    elif not staying:
        yield _respelled(written, _plain(before[0]), _plain(after[0])) if len(before) == 1 else _plain(after[0])
    elif staying == len(before):
        yield written
    else:
        action, keys = _targets(written)
        kept = set(map(id, after[:staying]))
        stays = {key: id(item) in kept for key, item in zip(keys, before, strict=True)}
        if action == "scale":
            yield written | {action: {key: size for key, size in written[action].items() if stays[key]}}
        else:
            yield written | {action: [item if stays[key] else REMOVED for key, item in enumerate(written[action])]}
    yield from (Inserted(_plain(item)) for item in after[max(staying, 1) :])


def _plain(value: Any) -> Any:
    """A step's value in JSON's types, as a scenario's text has it."""
    if isinstance(value, Pasted):
        return value
    if isinstance(value, TimedEvent):
        value = event_fields(value)
    if isinstance(value, dict):
        return {key: _plain(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(msgspec.to_builtins(value)) if isinstance(value, msgspec.Struct) else value


def _respelled(written: Any, before: Any, after: Any) -> Any:
    """`after`, keeping the spelling in `written` of whatever is unchanged from `before`, such as `60s` for `1m`."""
    if isinstance(after, Pasted):
        return after
    if isinstance(after, list) and isinstance(before, list):
        if isinstance(written, dict) and len(before) == len(after) == 1 and "items" not in written:
            return _respelled(written, before[0], after[0])
        if not isinstance(written, list) or len(written) != len(before):
            return after
        return list(map(_respelled, written, before, after)) if len(before) == len(after) else aligned(before, after)
    if not all(isinstance(value, dict) for value in (written, before, after)):
        return written if before == after else after
    kept = {
        key: _respelled(value, before.get(key), after[key]) if key in after else value
        for key, value in written.items()
        if key in after or key not in before
    }
    return kept | {key: value for key, value in after.items() if key not in written and before.get(key) != value}
