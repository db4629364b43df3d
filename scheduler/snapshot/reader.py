"""Reading files into validated, redacted Kubernetes objects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, BinaryIO

import msgspec

from scheduler import limits
from scheduler.allow_lists.filters import drop_nulls
from scheduler.errors import InputError
from scheduler.formats.compression import UnpackedSize
from scheduler.formats.decoding import measure, read_utf8, split_documents
from scheduler.formats.misspellings import check_pod_specs
from scheduler.formats.objects.kinds import Parsed, parse_object
from scheduler.formats.validation import did_you_mean, errors_at, mapping_at, object_title, parse_as, with_place
from scheduler.model.cluster import Manifest
from scheduler.model.numa import read_topology
from scheduler.snapshot import openb
from scheduler.snapshot.notes import LISTED, NOTE_VERSION, SERVER_VERSION, SET_ASIDE, UNREAD, note
from scheduler.snapshot.redaction import redact_as
from scheduler.snapshot.resources import RESOURCES, resource_of
from scheduler.snapshot.unknown_kinds import UnreadNote, unread_note
from scheduler.snapshot.unreadable_objects import SetAsideNote, set_aside_note
from scheduler.workloads.plans import Context, short_hash
from scheduler.workloads.registry import plan_of

_SPELLINGS = {resource.kind.lower(): resource.kind for resource in RESOURCES}
_NOT_OBJECTS = {"KubeSchedulerConfiguration": "a scheduler's config", "DeschedulerPolicy": "a descheduler's policy"}


@dataclass(frozen=True)
class Source:
    """One file. Its name appears in errors."""

    name: str
    stream: BinaryIO


def read(sources: Iterable[Source]) -> Iterator[Manifest]:
    """The objects of each file in turn, validated and redacted. Reading the output again changes nothing."""
    size = check_unpacked(sources if isinstance(sources, Sequence) else ())
    yield from (manifest for manifest, _ in read_parsed(sources, size))


def check_unpacked(sources: Iterable[Source]) -> UnpackedSize:
    """Measure the seekable files, to refuse those that only together unpack to too much before any is read."""
    size = UnpackedSize()
    for source in sources:
        if source.stream.seekable():
            measure(source.stream, source.name, size)
            size.measured_ahead.add(source.name)
    return size


def read_parsed(sources: Iterable[Source], size: UnpackedSize) -> Iterator[Parsed]:
    """`read`, with each object as validation parsed it. It does not measure the files that `check_unpacked` has."""
    for source in sources:
        with errors_at("", source.name):
            for parsed in _read_file(source, size):
                if parsed[0]["kind"] == "ConfigMap":
                    size.add_config_map(parsed[0])
                yield parsed


def read_objects(
    document: Any,
    place: str = "",
    items: Iterable[Any] | None = None,
    prepare: Callable[[Manifest], Manifest] | None = None,
) -> Iterator[Manifest]:
    """Validate and redact one decoded object or list, in place. Each object goes through `prepare` first."""
    return (manifest for manifest, _ in _read_document(document, place, items, prepare))


def _read_document(
    document: Any, place: str, items: Iterable[Any] | None, prepare: Callable[[Manifest], Manifest] | None = None
) -> Iterator[Parsed]:
    limits.NESTING.check(place.count("["))
    if isinstance(document, list):
        document, items = {}, document
    if not isinstance(document, dict):
        raise InputError(f"expected a Kubernetes object, got {document!r:.60}", place=place)
    if not isinstance(document.get("kind", ""), str):
        raise InputError("expected text", place=f"{place}, kind".lstrip(", "))
    if items is None and not is_list(document):
        if parsed := _read_object(prepare(document) if prepare else document, place):
            yield parsed
        return
    if items is None:
        items = document.get("items") or []
        if not isinstance(items, list):
            raise InputError("expected a list", place=f"{place}, items".lstrip(", "))
    implied = implied_kind(document)
    if resource := resource_of(implied):
        yield note(LISTED, resource.key), None
    for index, item in enumerate(items):
        if implied and isinstance(item, dict) and not item.get("kind"):
            item |= implied
        if item is not None:
            yield from _read_document(item, f"{place}, items[{index}]" if place else f"items[{index}]", None, prepare)


def is_list(document: Manifest) -> bool:
    """Whether it is a typed list such as a PodList, or has `items` and the kind `List` or none."""
    kind = document.get("kind", "List")
    return "items" in document if kind == "List" else str(kind).endswith("List")


def implied_kind(document: Manifest) -> Manifest:
    """The apiVersion and kind of a typed list's items, which the API server leaves off them."""
    kind = document.get("kind", "List")
    return {} if kind == "List" else {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}


def _read_file(source: Source, size: UnpackedSize) -> Iterator[Parsed]:
    data = read_utf8(source.stream, source.name, size)
    if openb.is_openb_trace(data):
        limits.DOCUMENT_BYTES.check(len(data))
        yield from ((manifest, None) for manifest in openb.read_openb_trace(data.decode()))
        return
    number = 0
    for number, (document, items) in enumerate(split_documents(data, source.name), 1):
        yield from _read_document(document, f"document {number}" if number > 1 else "", items)
    if not number:
        raise InputError("it is empty; a snapshot is the output of kubectl get -o json")


def _read_object(manifest: Manifest, place: str) -> Parsed | None:
    if not manifest.get("kind"):
        hint = did_you_mean("kind", manifest) and "; field names are case-sensitive"
        raise InputError(f"this has no kind, so it is not a Kubernetes object{hint}", place=place)
    try:
        return _validate_and_redact(manifest)
    except InputError as error:
        if (resource := resource_of(manifest)) and (aside := set_aside_note(manifest, resource, error)):
            return aside, None
        title = object_title(manifest)
        raise with_place(error, title if " " in title or not place else f"{place}, {title}") from None


def _validate_and_redact(manifest: Manifest) -> Parsed | None:
    kind, meta = manifest["kind"], mapping_at(manifest, "metadata")
    if manifest.get("apiVersion") == NOTE_VERSION:
        if kind in (LISTED, SERVER_VERSION):
            return note(kind, parse_object(manifest).metadata.name), None
        if kind in (UNREAD, SET_ASIDE):
            parsed = parse_as(manifest, UnreadNote) if kind == UNREAD else parse_as(manifest, SetAsideNote)
            return note(kind, parsed.metadata.name, parsed.spec), None
    new, resource = not meta.get("uid"), resource_of(manifest)
    if resource is None:
        _check_spelling(manifest)
        return (unread, None) if (unread := unread_note(manifest)) else None
    if new:
        # Check before redaction, which would silently drop a misspelled field.
        drop_nulls(manifest)
        check_pod_specs(manifest.get("spec"), "spec")
    if redact_as(manifest, resource.group) is None:
        return None
    manifest.setdefault("apiVersion", resource.api_version)
    if not meta.get("name") and isinstance(meta.get("generateName"), str):
        meta["name"] = meta["generateName"] + short_hash(msgspec.json.encode(manifest, order="deterministic"), 5)
    written = parse_object(manifest)
    if kind == "Numatopology":
        try:
            read_topology(manifest)
        except InputError as error:
            raise InputError(error.cause, place="spec") from None
    if new and kind != "Pod":
        plan_of(manifest, Context())
    return manifest, written


def _check_spelling(manifest: Manifest) -> None:
    """Refuse a kind that the API server would refuse. Ignoring it as unknown would silently lose a workload."""
    kind, api_version = manifest["kind"], str(manifest.get("apiVersion"))
    if kind == "Status" and manifest.get("status") == "Failure":
        raise InputError(f"this is the API server's refusal, not a dump: {manifest.get('message')!s:.200}")
    if kind in _NOT_OBJECTS:
        raise InputError(f"this is {_NOT_OBJECTS[kind]}, not an object of a cluster")
    proper = _SPELLINGS.get(kind.lower())
    if proper and proper != kind and resource_of(manifest | {"kind": proper}):
        raise InputError(f"kinds are case-sensitive; write {proper}", place="kind")
    siblings = [resource.kind for resource in RESOURCES if resource.api_version == api_version]
    if near := get_close_matches(kind[:100], siblings, n=1, cutoff=0.85):
        raise InputError(f"there is no such kind; did you mean {near[0]}?", place="kind")
    if not (kind.isascii() and kind.isalnum()):
        raise InputError("a kind has only the letters A to Z and digits", place="kind")
    if proper == kind and "." not in api_version.rpartition("/")[0]:
        versions = " or ".join(resource.api_version for resource in RESOURCES if resource.kind == kind)
        raise InputError(f"a {kind} is not served at {api_version!r:.60}; write {versions}", place="apiVersion")
