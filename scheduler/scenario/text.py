"""Reading a scenario from YAML or JSON, the first release's too, and writing it as YAML."""

from functools import partial
from typing import Annotated, Any, TypeVar, get_args

import msgspec
import yaml
from msgspec import Meta, Struct

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents
from scheduler.formats.validation import as_list, check_keys, errors_at, parse_as
from scheduler.formats.yaml_documents import check_unique_keys
from scheduler.formats.yaml_scalars import Dumper, parse_plain_scalar
from scheduler.model.cluster import Manifest
from scheduler.model.durations import format_duration, parse_duration
from scheduler.model.events import Action, Fault, NodeAction, TimedEvent
from scheduler.model.nodes import Usage
from scheduler.scenario.patches import Patch
from scheduler.scenario.schema import Clone, Copies, NodeCopies, Scenario
from scheduler.snapshot.notes import LISTED, SERVER_VERSION
from scheduler.snapshot.reader import read_objects
from scheduler.snapshot.submission import as_new

VERSION = 1

S = TypeVar("S", bound=Struct)
Replicas = Annotated[int, Meta(ge=0, le=limits.REPLICAS.most)]

_TIMES = ("until", "startup", "descheduler_interval")


def read_scenario(text: str, name: str = "scenario") -> Scenario:
    """Read YAML or JSON. Manifests are redacted, and a document that is itself a manifest is added."""
    fields: dict[str, Any] = {}
    loose: list[Manifest] = []
    with errors_at("", name):
        documents = parse_documents(text, name)
        if (quoted := upgrade_text(text)) != text:
            documents = parse_documents(quoted, name)
        check_unique_keys(text, ("kind", *Scenario.__struct_fields__), name)
        for number, document in enumerate(documents, 1):
            place = f"document {number}" if number > 1 else ""
            if holds_manifests(document):
                loose += read_manifests(document, place)
                continue
            if repeated := sorted(fields.keys() & document.keys() - {"version"}):
                raise InputError(f"{repeated[0]} is given twice", place=place)
            fields |= {key: value for key, value in document.items() if value is not None}
        return _parse_scenario(fields, loose)


def holds_manifests(document: Any) -> bool:
    """Whether a document is a manifest or a list of them, and not a scenario's keys."""
    return not isinstance(document, dict) or "kind" in document


def write_scenario(scenario: Scenario) -> str:
    """YAML that `read_scenario` reads back as the same scenario."""
    fields = {"version": VERSION} | msgspec.to_builtins(msgspec.structs.replace(scenario, events=()))
    fields |= {key: format_duration(fields[key]) for key in _TIMES if key in fields}
    if scenario.events:
        fields["events"] = [event_fields(event) for event in scenario.events]
    return to_yaml(fields)


def _parse_scenario(fields: dict[str, Any], loose: list[Manifest]) -> Scenario:
    if (version := fields.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise InputError(f"this release reads version {VERSION}, not {version!r:.20}", place="version")
    check_keys(fields, Scenario.__struct_fields__)
    limits.EVENTS.check(len(as_list(fields.get("events"))), place="events")
    add_nodes = tuple(_entry(entry, NodeCopies, place) for place, entry in _entries(fields, "add_nodes"))
    limits.ADDED_NODES.check(sum(node_copies.count for node_copies in add_nodes), place="add_nodes")
    clone = tuple(_entry(entry, Clone, place) for place, entry in _entries(fields, "clone"))
    limits.REPLICAS.check(sum(entry.copies * (entry.replicas or 1) for entry in clone), place="clone")
    add_copies = tuple(_parse_copies(written, place) for place, written in _entries(fields, "add_copies"))
    copied = [(manifest["kind"], copies.count) for copies in add_copies for manifest in copies.manifests]
    limits.ADDED_NODES.check(sum(count for kind, count in copied if kind == "Node"), place="add_copies")
    limits.REPLICAS.check(sum(count for _, count in copied), place="add_copies")
    afresh = _names(fields, "afresh")
    times = {key: _seconds(fields[key], key) for key in _TIMES if key in fields}
    if times.get("descheduler_interval", 1) < 1:
        raise InputError("it must be at least 1s", place="descheduler_interval")
    events = tuple(event for place, entry in _entries(fields, "events") for event in _parse_events(entry, place))
    limits.EVENTS.check(len(events), place="events")
    if trace := _text(fields, "trace"):
        # The readers of traces are slow to import, and most scenarios have none.
        from scheduler.scenario.job_traces import count_jobs

        with errors_at("trace"):
            count_jobs(trace, "")
    return Scenario(
        add=(*read_manifests(fields.get("add", []), "add"), *loose),
        add_copies=add_copies,
        clone=clone,
        afresh="all" if [name.lower() for name in afresh] == ["all"] else afresh,
        add_nodes=add_nodes,
        remove_nodes=_names(fields, "remove_nodes"),
        usage=_parse_usage(fields.get("usage", {}), "usage"),
        patch=tuple(_entry(entry, Patch, place) for place, entry in _entries(fields, "patch")),
        remove_groups=_names(fields, "remove_groups"),
        descheduler=_text(fields, "descheduler"),
        trace=trace,
        events=events,
        **times,
    )


def _parse_copies(written: Any, place: str) -> Copies:
    with errors_at(place):
        fields = parse_as(written, dict[str, Any])
        check_keys(fields, Copies.__struct_fields__)
        if not (manifests := read_manifests(fields.get("manifests") or [], "manifests")):
            raise InputError("it holds no manifests")
        return parse_as(fields | {"manifests": manifests}, Copies)


def _parse_events(written: Any, place: str) -> list[TimedEvent]:
    """The events of one entry: one for each node or workload that it names."""
    with errors_at(place):
        fields = parse_as(written, dict[str, Any])
        check_keys(fields, ("at", *get_args(Action), "duration"))
        actions = [action for action in get_args(Action) if action in fields]
        if "at" not in fields or len(actions) != 1:
            raise InputError(f"an event has `at` and one of {', '.join(get_args(Action))}")
        action, value = actions[0], fields[actions[0]]
        event = partial(TimedEvent, at=_seconds(fields["at"], "at"), action=action)
        if action == "submit":
            duration = _seconds(fields["duration"], "duration") if "duration" in fields else None
            manifests = read_manifests(value, action)
            if any(manifest["kind"] == "Node" for manifest in manifests):
                cause = "a node cannot be submitted; use add_nodes, and cordon it until it is due"
                raise InputError(cause, place=action)
            return [event(manifests=manifests, duration=duration)]
        if "duration" in fields:
            raise InputError("only `submit` has one; to end a failure, add a `recover` event", place="duration")
        if action == "usage":
            return [event(usage=_parse_usage(value or {}, action))]
        with errors_at(action):
            if action == "scale":
                sizes = parse_as(value, dict[str, Replicas]) or {"": 0}
                return [event(target=_target(name), replicas=size) for name, size in sizes.items()]
            if action == "fault":
                details = dict(value) if isinstance(value, dict) else {"node": value}
                check_keys(details, ("node", *Fault.__struct_fields__))
                if "devices" in details:
                    details["devices"] = as_list(details["devices"])
                return [event(target=_nodes(details.pop("node", "")), fault=parse_as(details, Fault))]
            if action == "restart" and value != "scheduler":
                raise InputError("only `scheduler` can be restarted")
            named = _nodes if action in get_args(NodeAction) else _target
            return [event(target=named(target)) for target in as_list(value) or [""]]


def _target(written: Any) -> str:
    if not (target := parse_as(written, str).strip()):
        raise InputError("it names nothing")
    return target


def _nodes(written: Any) -> str:
    """An event's target, from a node's name or from a mapping of labels."""
    if isinstance(written, dict):
        if written.keys() & {"matchLabels", "matchExpressions"}:
            check_keys(written, ("matchLabels",))
        labels = parse_as(written.get("matchLabels", written), dict[str, str])
        written = ",".join(f"{key}={value}" for key, value in labels.items())
    return _target(written)


def event_fields(event: TimedEvent) -> dict[str, Any]:
    value: Any = event.manifests if event.action == "submit" else event.target or event.usage
    if event.action == "scale":
        value = {event.target: event.replicas}
    elif event.fault:
        value = {"node": event.target} | msgspec.to_builtins(event.fault)
    lasting = {} if event.duration is None else {"duration": format_duration(event.duration)}
    return {"at": format_duration(event.at), **lasting, event.action: value}


def _text(fields: dict[str, Any], key: str) -> str:
    """A document embedded in the scenario, given either as text or as a mapping."""
    written = fields.get(key, "")
    with errors_at(key):
        return to_yaml(written) if isinstance(written, dict) else parse_as(written, str)


def read_manifests(written: Any, place: str) -> tuple[Manifest, ...]:
    """Validate and redact manifests as new objects, without a uid or status. `written` is changed in place."""
    manifests = read_objects(written, place, prepare=as_new)
    return tuple(manifest for manifest in manifests if manifest["kind"] not in (LISTED, SERVER_VERSION))


def _parse_usage(written: Any, place: str) -> dict[str, Usage]:
    usage = {}
    with errors_at(place):
        for node, shares in parse_as(written, dict[str, Any]).items():
            usage[node] = _entry(shares, Usage, node)
            if not (0 <= usage[node].cpu <= 1 and 0 <= usage[node].memory <= 1):
                raise InputError("usage is a share from 0 to 1, such as 0.9 for 90%", place=node)
    return usage


def _seconds(written: Any, place: str) -> float:
    with errors_at(place):
        seconds = parse_duration(written)
        if seconds < 0:
            raise InputError("it cannot be negative")
    return seconds


def _entry(written: Any, kind: type[S], place: str) -> S:
    """Parse a list's entry as a struct. A bare string is shorthand for the struct's first field."""
    with errors_at(place):
        if isinstance(written, dict):
            check_keys(written, kind.__struct_fields__)
        return parse_as({kind.__struct_fields__[0]: written} if isinstance(written, str) else written, kind)


def _names(fields: dict[str, Any], key: str) -> tuple[str, ...]:
    with errors_at(key):
        return tuple(parse_as(as_list(fields.get(key)), list[str]))


def _entries(fields: dict[str, Any], key: str) -> list[tuple[str, Any]]:
    return [(f"{key}[{index}]", entry) for index, entry in enumerate(as_list(fields.get(key)))]


def to_yaml(value: Any) -> str:
    """Write structs or plain values as the YAML that scenarios are stored in."""
    return dump_yaml(msgspec.json.decode(msgspec.json.encode(value)))


class _Blocks(Dumper):
    """Writes multi-line strings as literal blocks."""


class _FirstRelease(yaml.CSafeDumper):
    """The first release's dumper, which left strings such as `y` and `1e3` unquoted."""


def _represent_text(dumper: Any, text: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Blocks.add_representer(str, _represent_text)
_FirstRelease.add_representer(str, _represent_text)


def dump_yaml(value: Any, dumper: type[yaml.CSafeDumper] = _Blocks) -> str:
    return yaml.dump(value, Dumper=dumper, sort_keys=False, allow_unicode=True)


def upgrade_text(text: str) -> str:
    """Quote any bare `y` or `1e3` if the first release wrote the text. The text must be valid YAML."""
    if not text.startswith("version: 1\n") or not _has_bare_text(text):
        return text
    try:
        value = yaml.load(text, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError):
        return text
    return dump_yaml(value) if dump_yaml(value, _FirstRelease) == text else text


def _has_bare_text(text: str) -> bool:
    resolver, found = yaml.resolver.Resolver(), False
    for event in yaml.parse(text, yaml.CSafeLoader):
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            return False
        if isinstance(event, yaml.ScalarEvent) and not event.style and parse_plain_scalar(event.value) != event.value:
            tag = resolver.resolve(yaml.ScalarNode, event.value, (True, False))  # type: ignore[no-untyped-call]
            found = found or tag.endswith(":str")
    return found
