"""Lenient reads of the queue tree in a snapshot's queues.yaml. Whatever cannot be read is skipped, not reported."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scheduler.config.setup import Document
from scheduler.errors import InputError
from scheduler.formats.decoding import parse_documents


def queue_names(documents: Sequence[Document]) -> Iterator[str]:
    """Yield the path of each leaf queue."""
    for document in documents:
        for partition in _partitions(document):
            for name in _leaves(partition):
                yield name if name.split(".")[0] == "root" else f"root.{name}"


def queue_properties(document: Document) -> dict[str, Mapping[str, str]]:
    """Return the properties of the default partition's queues, by lower-case path."""
    named = (found for found in _partitions(document) if str(found.get("name") or "default").lower() == "default")
    tops = _mappings(next(named, {}), "queues")
    has_root = len(tops) == 1 and str(tops[0].get("name")).lower() == "root"
    return dict(_properties(tops[0] if has_root else {"queues": tops}, "root"))


def _partitions(document: Document) -> list[dict[str, Any]]:
    try:
        configs = parse_documents(document.text, document.name)
    except InputError:
        return []
    return [partition for config in configs for partition in _mappings(config, "partitions")]


def _leaves(parent: Mapping[str, Any]) -> Iterator[str]:
    for queue in _mappings(parent, "queues"):
        name = str(queue.get("name"))
        yield from [f"{name}.{leaf}" for leaf in _leaves(queue)] or ([] if queue.get("parent") else [name])


def _properties(queue: Mapping[str, Any], path: str) -> Iterator[tuple[str, Mapping[str, str]]]:
    if isinstance(written := queue.get("properties"), dict):
        yield path, {key: str(value) for key, value in written.items()}
    for child in _mappings(queue, "queues"):
        yield from _properties(child, f"{path}.{str(child.get('name')).lower()}")


def _mappings(parent: Any, key: str) -> list[dict[str, Any]]:
    items = parent.get(key) if isinstance(parent, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
