"""A scenario: what to change in a snapshot before a run, and what happens during it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
import yaml
from msgspec import Meta, Struct

from scheduler import limits
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.durations import format_duration, parse_duration
from scheduler.model.nodes import Usage
from scheduler.snapshot.decoding import parse_documents
from scheduler.snapshot.kinds import NOTE_VERSION, UNREAD
from scheduler.snapshot.reading import read_objects
from scheduler.snapshot.submitting import as_new
from scheduler.snapshot.validation import suggest, typed, within
from scheduler.snapshot.yaml_documents import check_once

VERSION = 1

S = TypeVar("S", bound=Struct)
Positive = Annotated[int, Meta(ge=1)]
Action = Literal["submit", "fail", "recover", "cordon", "uncordon", "drain", "restart", "usage", "delete"]


class Clone(Struct, frozen=True, omit_defaults=True):
    """More workloads like one in the snapshot."""

    workload: str
    copies: Positive = 1
    replicas: Positive | None = None
    """Pods in each copy, if not as many as the workload has."""


class NodeCopies(Struct, frozen=True):
    like: str
    count: Positive = 1


class TimedEvent(Struct, frozen=True, kw_only=True):
    at: float
    """Seconds from the start."""
    action: Action
    target: str = ""
    """A node, a pod as `namespace/name`, or `scheduler`."""
    manifests: tuple[Manifest, ...] = ()
    usage: Mapping[str, Usage] = {}


class Scenario(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Workloads go by `namespace/name`."""

    add: tuple[Manifest, ...] = ()
    clone: tuple[Clone, ...] = ()
    afresh: Literal["all"] | tuple[str, ...] = ()
    """The running workloads to place again. `all` is every one of the scheduler's that can move."""
    add_nodes: tuple[NodeCopies, ...] = ()
    remove_nodes: tuple[str, ...] = ()
    usage: Mapping[str, Usage] = {}
    until: float | None = None
    events: tuple[TimedEvent, ...] = ()


def read_scenario(text: str, name: str = "scenario") -> Scenario:
    """Read YAML or JSON. Manifests are redacted, and a document that is itself a manifest is added."""
    fields: dict[str, Any] = {}
    loose: list[Manifest] = []
    with within("", name):
        documents = parse_documents(text, name)
        check_once(text, ("kind", *Scenario.__struct_fields__), name)
        for number, document in enumerate(documents, 1):
            place = f"document {number}" if number > 1 else ""
            if not isinstance(document, dict) or "kind" in document:
                loose += _manifests(document, place)
                continue
            if repeated := sorted(fields.keys() & document.keys() - {"version"}):
                raise InputError(f"{repeated[0]} is given twice", place=place)
            fields |= {key: value for key, value in document.items() if value is not None}
        return _scenario(fields, loose)


def write_scenario(scenario: Scenario) -> str:
    """YAML that `read_scenario` reads back as the same scenario."""
    fields = {"version": VERSION} | msgspec.to_builtins(msgspec.structs.replace(scenario, until=None, events=()))
    if scenario.until is not None:
        fields["until"] = format_duration(scenario.until)
    if scenario.events:
        fields["events"] = [
            {"at": format_duration(each.at), each.action: each.target or each.usage or each.manifests}
            for each in scenario.events
        ]
    plain = msgspec.json.decode(msgspec.json.encode(fields))
    return yaml.dump(plain, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)


def _scenario(fields: dict[str, Any], loose: list[Manifest]) -> Scenario:
    if (version := fields.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise InputError(f"this release reads version {VERSION}, not {version!r:.20}", place="version")
    _check_keys(fields, Scenario.__struct_fields__)
    limits.EVENTS.check(len(_listed(fields.get("events"))), place="events")
    add_nodes = tuple(_entry(each, NodeCopies, place) for place, each in _entries(fields, "add_nodes"))
    limits.ADDED_NODES.check(sum(each.count for each in add_nodes), place="add_nodes")
    clone = tuple(_entry(each, Clone, place) for place, each in _entries(fields, "clone"))
    limits.REPLICAS.check(sum(each.copies * (each.replicas or 1) for each in clone), place="clone")
    afresh = _names(fields, "afresh")
    return Scenario(
        add=(*_manifests(fields.get("add", []), "add"), *loose),
        clone=clone,
        afresh="all" if [each.lower() for each in afresh] == ["all"] else afresh,
        add_nodes=add_nodes,
        remove_nodes=_names(fields, "remove_nodes"),
        usage=_usage(fields.get("usage", {}), "usage"),
        until=_seconds(fields["until"], "until") if "until" in fields else None,
        events=tuple(_event(each, place) for place, each in _entries(fields, "events")),
    )


def _event(written: Any, place: str) -> TimedEvent:
    with within(place):
        fields = typed(written, dict[str, Any])
        _check_keys(fields, ("at", *get_args(Action)))
        actions = [each for each in get_args(Action) if each in fields]
        if "at" not in fields or len(actions) != 1:
            raise InputError(f"an event has `at` and one of {', '.join(get_args(Action))}")
        at, action = _seconds(fields["at"], "at"), actions[0]
        if action == "submit":
            return TimedEvent(at=at, action=action, manifests=_manifests(fields[action], action))
        if action == "usage":
            return TimedEvent(at=at, action=action, usage=_usage(fields[action] or {}, action))
        with within(action):
            target = typed(fields[action], str)
            if not target:
                raise InputError("it names nothing")
            if action == "restart" and target != "scheduler":
                raise InputError("only `scheduler` can be restarted")
        return TimedEvent(at=at, action=action, target=target)


def _manifests(written: Any, place: str) -> tuple[Manifest, ...]:
    manifests = []
    for manifest in read_objects(written, place, prepare=as_new):
        if manifest["kind"] == UNREAD:
            cause = "we cannot make this kind's pods; clone a running one from the snapshot, or add its pods as a Job"
            raise InputError(cause, place=manifest["metadata"]["name"])
        if manifest["apiVersion"] != NOTE_VERSION:
            manifests.append(manifest)
    return tuple(manifests)


def _usage(written: Any, place: str) -> dict[str, Usage]:
    usage = {}
    with within(place):
        for node, shares in typed(written, dict[str, Any]).items():
            usage[node] = _entry(shares, Usage, node)
            if not (0 <= usage[node].cpu <= 1 and 0 <= usage[node].memory <= 1):
                raise InputError("usage is a share from 0 to 1, such as 0.9 for 90%", place=node)
    return usage


def _seconds(written: Any, place: str) -> float:
    with within(place):
        seconds = parse_duration(written)
        if seconds < 0:
            raise InputError("it cannot be negative")
    return seconds


def _entry(written: Any, kind: type[S], place: str) -> S:
    """A struct, for which a lone name stands as its first field."""
    with within(place):
        if isinstance(written, dict):
            _check_keys(written, kind.__struct_fields__)
        return typed({kind.__struct_fields__[0]: written} if isinstance(written, str) else written, kind)


def _names(fields: dict[str, Any], key: str) -> tuple[str, ...]:
    with within(key):
        return tuple(typed(_listed(fields.get(key)), list[str]))


def _entries(fields: dict[str, Any], key: str) -> list[tuple[str, Any]]:
    return [(f"{key}[{index}]", each) for index, each in enumerate(_listed(fields.get(key)))]


def _listed(written: Any) -> list[Any]:
    return [] if written is None else written if isinstance(written, list) else [written]


def _check_keys(fields: Mapping[str, Any], known: tuple[str, ...]) -> None:
    for key in fields:
        if key not in known:
            raise InputError(f"{key!r:.60} is not a key here{suggest(key, known) or '; use ' + ', '.join(known)}")
