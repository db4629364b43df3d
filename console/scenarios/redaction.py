"""Redacting a scenario's text before it is stored or shown. Everything else stays as it was typed."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from itertools import takewhile
from typing import Any

from console.scenarios.comment_redaction import redact_comments
from console.scenarios.yaml_rewriter import REMOVED, rewrite, unmarked
from console.scenarios.yaml_tree import Path, parse, with_line_feeds
from scheduler.allow_lists.metadata import keep_annotations
from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents
from scheduler.formats.validation import as_list
from scheduler.masking.documents import mask_document
from scheduler.model.cluster import Manifest
from scheduler.scenario.text import VERSION, holds_manifests, read_manifests, to_yaml, upgrade_text
from scheduler.snapshot.notes import NOTE_VERSION, UNREAD
from scheduler.snapshot.reader import implied_kind, is_list
from scheduler.snapshot.redaction import redact

EMPTY = f"version: {VERSION}\n"


def text_to_store(text: str) -> str:
    """Redact a valid scenario's text. Its manifests keep only the fields that the reader keeps."""
    text = upgrade_text(text)
    wanted = parse_documents(text, "scenario")
    for number, document in enumerate(wanted):
        if holds_manifests(document):
            wanted[number] = _as_read(document)
            continue
        holders = [(document, "add"), *((event, "submit") for event in as_list(document.get("events")))]
        holders += [(copies, "manifests") for copies in as_list(document.get("add_copies"))]
        for holder, key in holders:
            if holder.get(key):
                holder[key] = [] if (kept := _as_read(holder[key])) is REMOVED else kept
        _redact_settings(document)
    stored = _rewrite_and_redact(text, wanted)
    return stored if stored.strip() else EMPTY


@lru_cache(maxsize=16)
def redacted_scenario(text: str) -> str:
    """Redact a stored text, since an earlier release may have kept more. The scenario need not be valid now."""
    quoted = upgrade_text(text)
    documents = parse_documents(quoted, "scenario")
    before = repr(documents)
    _redact_manifests(documents)
    for document in documents:
        if not holds_manifests(document):
            _redact_settings(document)
    return redact_comments(text) if repr(documents) == before else _rewrite_and_redact(quoted, documents)


def _rewrite_and_redact(text: str, documents: list[Any]) -> str:
    """Rewrite the text to hold `documents`, as `rewrite` takes them, and redact its comments.

    Text that cannot be changed in place, such as concatenated JSON values, is written anew.
    """
    wanted = unmarked(documents)
    # A comment's redaction depends on the fields around it, so it runs both before and after they are removed.
    text = redact_comments(text)
    with suppress(InputError):
        changed = redact_comments(rewrite(text, documents))
        if parse_documents(changed, "scenario") == wanted and len(parse(with_line_feeds(changed))) == len(wanted):
            return changed
    heading = takewhile(lambda line: line.startswith("#"), with_line_feeds(text).splitlines(keepends=True))
    return "".join(heading) + "---\n".join(map(to_yaml, wanted))


def manifests_in(written: Any, path: Path) -> Iterator[tuple[Path, Manifest]]:
    """Each manifest of a redacted text, in the reader's order, through lists and `List`s."""
    if isinstance(written, list):
        for index, item in enumerate(written):
            yield from manifests_in(item, (*path, index))
    elif written and is_list(written):
        yield from manifests_in(written.get("items"), (*path, "items"))
    elif written:
        yield path, written


def _as_read(written: Any, implied: dict[str, Any] | None = None) -> Any:
    """Manifests as the reader keeps them. `implied` is the kind that a list such as a PodList gives its items."""
    if written is None:
        return None
    if isinstance(written, list):
        return [_as_read(item, implied) for item in written]
    manifest = written | implied if implied and not written.get("kind") else written
    if is_list(manifest):
        head = {key: written[key] for key in ("apiVersion", "kind") if key in written}
        return head | {"items": _as_read(written.get("items") or [], implied_kind(written))}
    if not (found := read_manifests(deepcopy(manifest), "")):
        return REMOVED
    kept = found[0]
    if kept["kind"] != manifest["kind"]:
        return kept
    # Drop what the reader added: a generated name, and fields such as apiVersion.
    if "generateName" in kept["metadata"] and "name" not in written["metadata"]:
        del kept["metadata"]["name"]
    return {key: value for key, value in kept.items() if key in written}


def _redact_settings(fields: dict[str, Any]) -> None:
    for patch in as_list(fields.get("patch")):
        if isinstance(patch, dict):
            keep_annotations(patch.get("annotations") or {})
    if isinstance(policy := fields.get("descheduler"), str):
        fields["descheduler"] = mask_document(policy)
    elif policy and (masked := mask_document(to_yaml(policy))) != to_yaml(policy):
        fields["descheduler"] = parse_documents(masked, "descheduler")[0]


def _redact_manifests(value: Any) -> None:
    if isinstance(value, dict) and isinstance(value.get("kind"), str) and "metadata" in value:
        if (value.get("apiVersion"), value["kind"]) != (NOTE_VERSION, UNREAD):
            redact(value)
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if key != "descheduler":
                _redact_manifests(child)
