"""What a reload leaves as it was in the running scheduler, although the new config no longer says it."""

from collections.abc import Iterator, Mapping
from typing import Any

from scheduler.config.reading import Mend, Reading
from scheduler.errors import InputError
from scheduler.snapshot.decoding import parse_documents
from scheduler.snapshot.installed import installed
from scheduler.yunikorn import properties as keys
from scheduler.yunikorn.config import Partition
from scheduler.yunikorn.metadata import SCHEDULER
from scheduler.yunikorn.queues import Queue


def check(partition: Partition) -> None:
    """A reload applies the properties that are there, and resets none that has gone."""
    reading = partition.place.reading
    version, running = reading.release.version, _running_properties(reading)
    for queue in Queue(partition.root, None, version).walk() if running else ():
        at, before = queue.config.at, running.get(queue.path, {})
        handed = {key for each in queue.lineage for key in each.config.properties}
        for key in (key for key in keys.PROPERTIES if key in before and key not in handed):
            default = keys.PROPERTIES[key].default
            if at and default and keys.value_of(key, before, version) != keys.value_of(key, {}, version):
                cause = (
                    f"The cluster's config gives {queue.path} `{key}: {before[key]:.40}`. Deleting a property does "
                    "not undo it: it holds until the scheduler restarts."
                )
                mend = Mend(f"Set it to its default, {default}.", at["properties"][key].put(default))
                at.report("property-lingers", "warning", cause, mend)


def _running_properties(reading: Reading) -> dict[str, Mapping[str, str]]:
    """By path, as the snapshot's own config writes them."""
    programs = installed(reading.cluster) if reading.cluster.manifests.get("ConfigMap") else ()
    text = next((each.config for each in programs if each.name == SCHEDULER and each.config), "")
    try:
        documents = parse_documents(text, "queues.yaml") if text else []
    except InputError:
        return {}
    partitions = [each for document in documents for each in _listed(document, "partitions")]
    default = next((each for each in partitions if str(each.get("name") or "default").lower() == "default"), {})
    tops = _listed(default, "queues")
    rooted = len(tops) == 1 and str(tops[0].get("name")).lower() == "root"
    return dict(_walk(tops[0] if rooted else {"queues": tops}, "root"))


def _walk(queue: Mapping[str, Any], path: str) -> Iterator[tuple[str, Mapping[str, str]]]:
    if isinstance(written := queue.get("properties"), dict):
        yield path, {key: str(value) for key, value in written.items()}
    for child in _listed(queue, "queues"):
        yield from _walk(child, f"{path}.{str(child.get('name')).lower()}")


def _listed(holder: Any, key: str) -> list[dict[str, Any]]:
    items = holder.get(key) if isinstance(holder, dict) else None
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []
