"""A scenario: what to change in a snapshot before a run, and what happens during it."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from scheduler import limits
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.durations import format_duration, parse_duration
from scheduler.model.nodes import Usage
from scheduler.snapshot.decoding import parse_documents
from scheduler.snapshot.events import Action, Fault, NodeAction, TimedEvent
from scheduler.snapshot.job_traces import count_jobs
from scheduler.snapshot.kinds import LISTED, SERVER_VERSION
from scheduler.snapshot.patches import Patch
from scheduler.snapshot.reading import read_objects
from scheduler.snapshot.stored_scenarios import dump, upgraded
from scheduler.snapshot.submitting import as_new, copies_of
from scheduler.snapshot.validation import suggest, typed, within
from scheduler.snapshot.yaml_documents import check_once

VERSION = 1

S = TypeVar("S", bound=Struct)
Positive = Annotated[int, Meta(ge=1)]
Replicas = Annotated[int, Meta(ge=0, le=limits.REPLICAS.most)]

_TIMES = ("until", "startup", "descheduler_interval")


class Clone(Struct, frozen=True, omit_defaults=True):
    """More workloads like one in the snapshot."""

    workload: str
    copies: Positive = 1
    replicas: Positive | None = None
    """Pods in each copy, if not as many as the workload has."""


class Copies(Struct, frozen=True):
    """Manifests to add several times over."""

    count: Positive
    manifests: tuple[Manifest, ...]


class NodeCopies(Struct, frozen=True):
    like: str
    count: Positive = 1


class Scenario(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Workloads go by `namespace/name`."""

    add: tuple[Manifest, ...] = ()
    add_copies: tuple[Copies, ...] = ()
    clone: tuple[Clone, ...] = ()
    afresh: Literal["all"] | tuple[str, ...] = ()
    """The running workloads to place again. `all` is every one of the scheduler's that can move."""
    add_nodes: tuple[NodeCopies, ...] = ()
    remove_nodes: tuple[str, ...] = ()
    usage: Mapping[str, Usage] = {}
    patch: tuple[Patch, ...] = ()
    remove_groups: tuple[str, ...] = ()
    until: float | None = None
    startup: float = 0.0
    """Seconds from a pod's binding until it is ready."""
    descheduler: str = ""
    """A descheduler's policy, as text."""
    descheduler_interval: float | None = None
    """Seconds between its passes, if not its usual."""
    trace: str = ""
    """Jobs to replay, as CSV text."""
    events: tuple[TimedEvent, ...] = ()

    def all_added(self) -> list[Manifest]:
        """Those of `add`, then those of `add_copies`, which are numbered from 1 through all its entries."""
        manifests, first = list(self.add), 1
        for copies in self.add_copies:
            manifests += copies_of(copies.manifests, range(first, first + copies.count))
            first += copies.count
        return manifests


def read_scenario(text: str, name: str = "scenario") -> Scenario:
    """Read YAML or JSON. Manifests are redacted, and a document that is itself a manifest is added."""
    fields: dict[str, Any] = {}
    loose: list[Manifest] = []
    with within("", name):
        documents = parse_documents(text, name)
        if (quoted := upgraded(text)) != text:
            documents = parse_documents(quoted, name)
        check_once(text, ("kind", *Scenario.__struct_fields__), name)
        for number, document in enumerate(documents, 1):
            place = f"document {number}" if number > 1 else ""
            if holds_manifests(document):
                loose += read_manifests(document, place)
                continue
            if repeated := sorted(fields.keys() & document.keys() - {"version"}):
                raise InputError(f"{repeated[0]} is given twice", place=place)
            fields |= {key: value for key, value in document.items() if value is not None}
        return _scenario(fields, loose)


def holds_manifests(document: Any) -> bool:
    """Whether a document is a manifest or a list of them, and not a scenario's keys."""
    return not isinstance(document, dict) or "kind" in document


def write_scenario(scenario: Scenario) -> str:
    """YAML that `read_scenario` reads back as the same scenario."""
    fields = {"version": VERSION} | msgspec.to_builtins(msgspec.structs.replace(scenario, events=()))
    fields |= {key: format_duration(fields[key]) for key in _TIMES if key in fields}
    if scenario.events:
        fields["events"] = [written_event(each) for each in scenario.events]
    return dumped(fields)


def _scenario(fields: dict[str, Any], loose: list[Manifest]) -> Scenario:
    if (version := fields.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise InputError(f"this release reads version {VERSION}, not {version!r:.20}", place="version")
    _check_keys(fields, Scenario.__struct_fields__)
    limits.EVENTS.check(len(_listed(fields.get("events"))), place="events")
    add_nodes = tuple(_entry(each, NodeCopies, place) for place, each in _entries(fields, "add_nodes"))
    limits.ADDED_NODES.check(sum(each.count for each in add_nodes), place="add_nodes")
    clone = tuple(_entry(each, Clone, place) for place, each in _entries(fields, "clone"))
    limits.REPLICAS.check(sum(each.copies * (each.replicas or 1) for each in clone), place="clone")
    add_copies = tuple(_copies(written, place) for place, written in _entries(fields, "add_copies"))
    copied = [(manifest["kind"], copies.count) for copies in add_copies for manifest in copies.manifests]
    limits.ADDED_NODES.check(sum(count for kind, count in copied if kind == "Node"), place="add_copies")
    limits.REPLICAS.check(sum(count for _, count in copied), place="add_copies")
    afresh = _names(fields, "afresh")
    times = {key: _seconds(fields[key], key) for key in _TIMES if key in fields}
    if times.get("descheduler_interval", 1) < 1:
        raise InputError("it must be at least 1s", place="descheduler_interval")
    events = tuple(event for place, each in _entries(fields, "events") for event in _events(each, place))
    limits.EVENTS.check(len(events), place="events")
    if trace := _text(fields, "trace"):
        with within("trace"):
            count_jobs(trace, "")
    return Scenario(
        add=(*read_manifests(fields.get("add", []), "add"), *loose),
        add_copies=add_copies,
        clone=clone,
        afresh="all" if [each.lower() for each in afresh] == ["all"] else afresh,
        add_nodes=add_nodes,
        remove_nodes=_names(fields, "remove_nodes"),
        usage=_usage(fields.get("usage", {}), "usage"),
        patch=tuple(_entry(each, Patch, place) for place, each in _entries(fields, "patch")),
        remove_groups=_names(fields, "remove_groups"),
        until=times.get("until"),
        startup=times.get("startup", 0.0),
        descheduler=_text(fields, "descheduler"),
        descheduler_interval=times.get("descheduler_interval"),
        trace=trace,
        events=events,
    )


def _copies(written: Any, place: str) -> Copies:
    with within(place):
        fields = typed(written, dict[str, Any])
        _check_keys(fields, Copies.__struct_fields__)
        if not (manifests := read_manifests(fields.get("manifests") or [], "manifests")):
            raise InputError("it holds no manifests")
        return typed(fields | {"manifests": manifests}, Copies)


def _events(written: Any, place: str) -> list[TimedEvent]:
    """One for each thing that it names."""
    with within(place):
        fields = typed(written, dict[str, Any])
        _check_keys(fields, ("at", *get_args(Action), "duration"))
        actions = [each for each in get_args(Action) if each in fields]
        if "at" not in fields or len(actions) != 1:
            raise InputError(f"an event has `at` and one of {', '.join(get_args(Action))}")
        action, value = actions[0], fields[actions[0]]
        event = partial(TimedEvent, at=_seconds(fields["at"], "at"), action=action)
        if action == "submit":
            duration = _seconds(fields["duration"], "duration") if "duration" in fields else None
            return [event(manifests=_submitted(value), duration=duration)]
        if "duration" in fields:
            raise InputError("only `submit` has one; to end a failure, add a `recover` event", place="duration")
        if action == "usage":
            return [event(usage=_usage(value or {}, action))]
        with within(action):
            if action == "scale":
                sizes = typed(value, dict[str, Replicas]) or {"": 0}
                return [event(target=_target(name), replicas=size) for name, size in sizes.items()]
            if action == "fault":
                details = dict(value) if isinstance(value, dict) else {"node": value}
                _check_keys(details, ("node", *Fault.__struct_fields__))
                if "devices" in details:
                    details["devices"] = _listed(details["devices"])
                return [event(target=_nodes(details.pop("node", "")), fault=typed(details, Fault))]
            if action == "restart" and value != "scheduler":
                raise InputError("only `scheduler` can be restarted")
            named = _nodes if action in get_args(NodeAction) else _target
            return [event(target=named(each)) for each in _listed(value) or [""]]


def _target(written: Any) -> str:
    if not (target := typed(written, str).strip()):
        raise InputError("it names nothing")
    return target


def _nodes(written: Any) -> str:
    """A name, or labels."""
    if isinstance(written, dict):
        if written.keys() & {"matchLabels", "matchExpressions"}:
            _check_keys(written, ("matchLabels",))
        labels = typed(written.get("matchLabels", written), dict[str, str])
        written = ",".join(f"{key}={value}" for key, value in labels.items())
    return _target(written)


def _submitted(written: Any) -> tuple[Manifest, ...]:
    manifests = read_manifests(written, "submit")
    if any(each["kind"] == "Node" for each in manifests):
        raise InputError("a node cannot be submitted; use add_nodes, and cordon it until it is due", place="submit")
    return manifests


def written_event(event: TimedEvent) -> dict[str, Any]:
    value: Any = event.manifests if event.action == "submit" else event.target or event.usage
    if event.action == "scale":
        value = {event.target: event.replicas}
    elif event.fault:
        value = {"node": event.target} | msgspec.to_builtins(event.fault)
    lasting = {} if event.duration is None else {"duration": format_duration(event.duration)}
    return {"at": format_duration(event.at), **lasting, event.action: value}


def _text(fields: dict[str, Any], key: str) -> str:
    """A document within the scenario, which may be written as text or in place."""
    written = fields.get(key, "")
    with within(key):
        return dumped(written) if isinstance(written, dict) else typed(written, str)


def dumped(value: Any) -> str:
    """As the YAML that a scenario is stored in."""
    return dump(msgspec.json.decode(msgspec.json.encode(value)))


def read_manifests(written: Any, place: str) -> tuple[Manifest, ...]:
    """Redacted, and as if new. `written` is changed in place."""
    manifests = read_objects(written, place, prepare=as_new)
    return tuple(manifest for manifest in manifests if manifest["kind"] not in (LISTED, SERVER_VERSION))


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
