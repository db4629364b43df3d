"""A scenario's text without what may not be stored or shown. All else stays as it was typed."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from itertools import takewhile
from typing import Any

from console.scenarios.comments import redact_comments
from console.scenarios.rewriting import REMOVED, rewritten, unmarked
from console.scenarios.yaml_tree import Path, parse, with_line_feeds
from scheduler.config.masking import mask_document
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.snapshot.decoding import parse_documents
from scheduler.snapshot.kinds import NOTE_VERSION, UNREAD
from scheduler.snapshot.redaction import redact
from scheduler.snapshot.redaction.metadata import keep_annotations
from scheduler.snapshot.scenario import VERSION, dumped, holds_manifests, read_manifests
from scheduler.snapshot.stored_scenarios import upgraded

EMPTY = f"version: {VERSION}\n"


def text_to_store(text: str) -> str:
    """Of a scenario that has been read without error. Its manifests keep only what the reader takes of them."""
    text = upgraded(text)
    documents = parse_documents(text, "scenario")
    wanted = deepcopy(documents)
    for number, document in enumerate(wanted):
        if holds_manifests(document):
            wanted[number] = _as_read(document)
            continue
        for holder, key in _manifest_fields(document):
            holder[key] = [] if (kept := _as_read(holder[key])) is REMOVED else kept
        _redact_settings(document)
    stored = _holding(text, wanted)
    return stored if stored.strip() else EMPTY


@lru_cache(maxsize=16)
def redacted_scenario(text: str) -> str:
    """A stored text, of which an earlier release may have kept more. One that this release refuses still shows."""
    quoted = upgraded(text)
    documents = parse_documents(quoted, "scenario")
    before = repr(documents)
    _redact_manifests(documents)
    for document in documents:
        if not holds_manifests(document):
            _redact_settings(document)
    return redact_comments(text) if repr(documents) == before else _holding(quoted, documents)


def _holding(text: str, documents: list[Any]) -> str:
    """The text, changed to hold these documents, as `rewritten` takes them, and with its comments redacted.

    What cannot be changed in place, such as JSON values that follow one another, is written anew.
    """
    wanted = unmarked(documents)
    # A comment is judged by the fields around it, both with those that go and without them.
    text = redact_comments(text)
    with suppress(InputError):
        changed = redact_comments(rewritten(text, documents))
        if parse_documents(changed, "scenario") == wanted and len(parse(with_line_feeds(changed))) == len(wanted):
            return changed
    heading = takewhile(lambda line: line.startswith("#"), with_line_feeds(text).splitlines(keepends=True))
    return "".join(heading) + "---\n".join(map(dumped, wanted))


def manifests_in(written: Any, path: Path) -> Iterator[tuple[Path, Manifest]]:
    """Each manifest of a redacted text, in the reader's order, through lists and `List`s."""
    if isinstance(written, list):
        for index, item in enumerate(written):
            yield from manifests_in(item, (*path, index))
    elif written and _is_list(written):
        yield from manifests_in(written.get("items"), (*path, "items"))
    elif written:
        yield path, written


def _is_list(written: dict[str, Any]) -> bool:
    kind = written.get("kind") or "List"
    return kind.endswith("List") and ("items" in written or kind != "List")


def _listed(written: Any) -> list[Any]:
    return written if isinstance(written, list) else [written] if written else []


def _manifest_fields(fields: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    holders = [(fields, "add")]
    holders += [(copies, "manifests") for copies in _listed(fields.get("add_copies"))]
    holders += [(event, "submit") for event in _listed(fields.get("events"))]
    return ((holder, key) for holder, key in holders if holder.get(key))


def _as_read(written: Any, implied: dict[str, Any] | None = None) -> Any:
    """`implied` is the kind that a list such as a PodList gives its items."""
    if written is None:
        return None
    if isinstance(written, list):
        return [_as_read(item, implied) for item in written]
    is_implied = bool(implied) and not written.get("kind")
    manifest = written | (implied or {}) if is_implied else written
    if _is_list(manifest):
        head = {key: written[key] for key in ("apiVersion", "kind") if key in written}
        kind = written.get("kind", "List").removesuffix("List")
        of_items = {"apiVersion": written.get("apiVersion"), "kind": kind} if kind else None
        return head | {"items": _as_read(written.get("items") or [], of_items)}
    if not (found := read_manifests(deepcopy(manifest), "")):
        return REMOVED
    kept = found[0]
    if kept["kind"] != manifest["kind"]:
        return kept
    # The reader fills these in again.
    if "generateName" in kept["metadata"] and "name" not in written["metadata"]:
        del kept["metadata"]["name"]
    return {key: value for key, value in kept.items() if key in written}


def _redact_settings(fields: dict[str, Any]) -> None:
    for patch in _listed(fields.get("patch")):
        if isinstance(patch, dict):
            keep_annotations(patch.get("annotations") or {})
    if isinstance(policy := fields.get("descheduler"), str):
        fields["descheduler"] = mask_document(policy)
    elif policy and (masked := mask_document(dumped(policy))) != dumped(policy):
        fields["descheduler"] = parse_documents(masked, "descheduler")[0]


def _redact_manifests(value: Any) -> None:
    if isinstance(value, dict) and isinstance(value.get("kind"), str) and "metadata" in value:
        if (value.get("apiVersion"), value["kind"]) != (NOTE_VERSION, UNREAD):
            redact(value)
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "descheduler":
                _redact_manifests(child)
