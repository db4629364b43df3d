"""Files to redacted Kubernetes objects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, BinaryIO

import msgspec

from scheduler import limits
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.numatopology import read_topology
from scheduler.snapshot import traces
from scheduler.snapshot.builders.objects import parse_object
from scheduler.snapshot.decoding import measure, read_utf8, split_documents
from scheduler.snapshot.kinds import LISTED, NOTE_VERSION, RESOURCES, SERVER_VERSION, UNREAD, note, resource_of
from scheduler.snapshot.misspellings import check_pod_specs
from scheduler.snapshot.redaction import drop_nulls, redact
from scheduler.snapshot.set_aside import SET_ASIDE, SetAsideNote, set_aside_note
from scheduler.snapshot.unpacking import Tally
from scheduler.snapshot.unread import UnreadNote, unread_note
from scheduler.snapshot.validation import located, suggest, title, typed, within
from scheduler.snapshot.workloads import plan_of
from scheduler.snapshot.workloads.plans import Context, short_hash

_SPELLINGS = {each.kind.lower(): each.kind for each in RESOURCES}
_NOT_OBJECTS = {"KubeSchedulerConfiguration": "a scheduler's config", "DeschedulerPolicy": "a descheduler's policy"}


@dataclass(frozen=True)
class Source:
    """One file. Its name appears in errors."""

    name: str
    stream: BinaryIO


def read(sources: Iterable[Source]) -> Iterator[Manifest]:
    """The objects of each file in turn, checked and redacted. Reading them again changes nothing."""
    if isinstance(sources, Sequence) and len(sources) > 1:
        check_unpacked(source for source in sources if source.stream.seekable())
    tally = Tally()
    for source in sources:
        with within("", source.name):
            for manifest in _read_file(source, tally):
                if manifest["kind"] == "ConfigMap":
                    tally.add_config_map(manifest)
                yield manifest


def check_unpacked(sources: Iterable[Source]) -> None:
    """Refuse files that only together unpack to too much, before the first is read. They must be able to seek."""
    tally = Tally()
    for source in sources:
        measure(source.stream, source.name, tally)


def read_objects(
    document: Any,
    place: str = "",
    items: Iterable[Any] | None = None,
    prepare: Callable[[Manifest], Manifest] | None = None,
) -> Iterator[Manifest]:
    """The same for one decoded object or list, which is changed in place. Each object goes through `prepare` first."""
    limits.NESTING.check(place.count("["))
    if isinstance(document, list):
        document, items = {}, document
    if not isinstance(document, dict):
        raise InputError(f"expected a Kubernetes object, got {document!r:.60}", place=place)
    kind = document.get("kind", "List")
    if not isinstance(kind, str):
        raise InputError("expected text", place=f"{place}, kind".lstrip(", "))
    if items is None and not (kind.endswith("List") and ("items" in document or kind != "List")):
        yield from _read_object(prepare(document) if prepare else document, place)
        return
    if items is None:
        items = document.get("items") or []
        if not isinstance(items, list):
            raise InputError("expected a list", place=f"{place}, items".lstrip(", "))
    # The API server's own lists, such as a PodList, leave the kind off their items.
    implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")} if kind != "List" else {}
    if resource := resource_of(implied):
        yield note(LISTED, resource.kind)
    for index, item in enumerate(items):
        if implied and isinstance(item, dict) and not item.get("kind"):
            item |= implied
        if item is not None:
            yield from read_objects(item, f"{place}, items[{index}]" if place else f"items[{index}]", None, prepare)


def _read_file(source: Source, tally: Tally) -> Iterator[Manifest]:
    data = read_utf8(source.stream, source.name, tally)
    if traces.is_trace(data):
        limits.DOCUMENT_BYTES.check(len(data))
        yield from traces.read_trace(data.decode())
        return
    number = 0
    for number, (document, items) in enumerate(split_documents(data, source.name), 1):
        yield from read_objects(document, f"document {number}" if number > 1 else "", items)
    if not number:
        raise InputError("it is empty; a snapshot is the output of kubectl get -o json")


def _read_object(manifest: Manifest, place: str) -> Iterator[Manifest]:
    if not manifest.get("kind"):
        hint = suggest("kind", manifest) and "; field names are case-sensitive"
        raise InputError(f"this has no kind, so it is not a Kubernetes object{hint}", place=place)
    try:
        if kept := _checked(manifest):
            yield kept
    except InputError as error:
        if (resource := resource_of(manifest)) and (aside := set_aside_note(manifest, resource, error)):
            yield aside
            return
        named = title(manifest)
        raise located(error, named if " " in named or not place else f"{place}, {named}") from None


def _checked(manifest: Manifest) -> Manifest | None:
    kind, meta = manifest["kind"], manifest.get("metadata")
    if manifest.get("apiVersion") == NOTE_VERSION:
        if kind in (LISTED, SERVER_VERSION):
            return note(kind, parse_object(manifest).metadata.name)
        if kind == UNREAD:
            return typed(manifest, UnreadNote).manifest()
        if kind == SET_ASIDE:
            return typed(manifest, SetAsideNote).manifest()
    new = not (isinstance(meta, dict) and meta.get("uid"))
    resource = resource_of(manifest)
    if resource is None:
        _check_spelling(manifest)
        return unread_note(manifest)
    if new:
        # Redaction drops a misspelled field, as it does any that it does not know.
        drop_nulls(manifest)
        check_pod_specs(manifest.get("spec"), "spec")
    if redact(manifest) is None:
        return None
    manifest.setdefault("apiVersion", resource.api_version)
    if isinstance(meta, dict) and not meta.get("name") and isinstance(meta.get("generateName"), str):
        meta["name"] = meta["generateName"] + short_hash(msgspec.json.encode(manifest, order="deterministic"), 5)
    parse_object(manifest)
    if kind == "Numatopology":
        try:
            read_topology(manifest)
        except InputError as error:
            raise InputError(error.cause, place="spec") from None
    if new and kind != "Pod":
        plan_of(manifest, Context())
    return manifest


def _check_spelling(manifest: Manifest) -> None:
    """Refuse what the API server would, where dropping it as unknown would lose a workload unseen."""
    kind, api_version = manifest["kind"], str(manifest.get("apiVersion"))
    if kind == "Status" and manifest.get("status") == "Failure":
        raise InputError(f"this is the API server's refusal, not a dump: {manifest.get('message')!s:.200}")
    if kind in _NOT_OBJECTS:
        raise InputError(f"this is {_NOT_OBJECTS[kind]}, not an object of a cluster")
    proper = _SPELLINGS.get(kind.lower())
    if proper and proper != kind and resource_of(manifest | {"kind": proper}):
        raise InputError(f"kinds are case-sensitive; write {proper}", place="kind")
    siblings = [each.kind for each in RESOURCES if each.api_version == api_version]
    if near := get_close_matches(kind[:100], siblings, n=1, cutoff=0.85):
        raise InputError(f"there is no such kind; did you mean {near[0]}?", place="kind")
    if not (kind.isascii() and kind.isalnum()):
        raise InputError("a kind has only the letters A to Z and digits", place="kind")
    if proper == kind and "." not in api_version.rpartition("/")[0]:
        versions = " or ".join(each.api_version for each in RESOURCES if each.kind == kind)
        raise InputError(f"a {kind} is not served at {api_version!r:.60}; write {versions}", place="apiVersion")
