"""Volcano's Queue objects as part of a setup: reading them, and the controls that change them."""

from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import Struct, structs

from scheduler.config.controls import Control
from scheduler.config.reader import Change, ConfigCursor, ConfigReader
from scheduler.config.serializer import block
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.formats.objects.volcano import QueueObject
from scheduler.formats.validation import errors_at, parse_as
from scheduler.model.cluster import Queue
from scheduler.model.quantities import format_quantity, parse_resources
from scheduler.schedulers.volcano.config import queue_lint
from scheduler.schedulers.volcano.resolved import VolcanoConfig

_DOCUMENT = "queues.yaml"
_API_VERSION = "scheduling.volcano.sh/v1beta1"
_MAX_WITH_CONTROLS = 200
_SPEC_KEYS = (
    *("weight", "capability", "deserved", "guarantee", "reclaimable", "priority", "parent", "affinity"),
    *("type", "extendClusters", "dequeueStrategy"),
)
# The field of `Queue`, its label, and where it stands in the spec.
_AMOUNTS = (
    ("guarantee", "Guaranteed", ("guarantee", "resource")),
    ("deserved", "Deserved", ("deserved",)),
    ("capability", "Limit", ("capability",)),
)


class _Spec(Struct, frozen=True):
    """A queue's spec. One that only the snapshot has is copied into the setup by the first change to it."""

    name: str
    cursor: ConfigCursor | None
    live: dict[str, Any]

    def line(self, path: tuple[str, ...]) -> int | None:
        return self.cursor.at(path).line if self.cursor else None

    def set(self, path: tuple[str, ...], value: Any) -> Change:
        """The change that sets the value at `path`, or removes it if `value` is None."""
        if self.cursor:
            return self.cursor.at(path).prune(len(path) - 1) if value is None else self.cursor.at(path).put(value)
        manifest = {"apiVersion": _API_VERSION, "kind": "Queue", "metadata": {"name": self.name}}
        return partial(_with_queue, manifest={**manifest, "spec": _changed(self.live, path, value)})


def read_queues(reader: ConfigReader, config: VolcanoConfig) -> tuple[Queue, ...]:
    """Read the setup's own queues, and offer controls for those and for the snapshot's."""
    live = {queue.name: queue for queue in reader.cluster.queues}
    own: dict[str, tuple[Queue, ConfigCursor]] = {}
    for cursor in reader.objects("Queue"):
        queue = _read(cursor, live)
        if queue.name in own:
            cursor.warn("key-repeated", f"The queue {queue.name} is written twice; only the last counts.")
        own[queue.name] = queue, replace(cursor["spec"], label=f"queues[{queue.name}]")
        _record(queue, own[queue.name][1])
    manifests = reader.cluster.manifests.get("Queue", ())
    specs = {manifest["metadata"]["name"]: manifest.get("spec") or {} for manifest in manifests}
    plugins = {plugin.name for plugin in config.plugins}
    queues = live | {name: queue for name, (queue, _) in own.items()}
    for name in sorted(queues, key=lambda name: (name not in own, name))[:_MAX_WITH_CONTROLS]:
        spec = _Spec(name, own[name][1] if name in own else None, specs.get(name, {}))
        _offer_controls(reader, queues[name], spec, plugins)
    queue_lint.lint_queues(reader, config, queues, {name: spec for name, (_, spec) in own.items()})
    return tuple(queue for queue, _ in own.values())


def _read(cursor: ConfigCursor, live: dict[str, Queue]) -> Queue:
    with errors_at(f"line {cursor.line}", cursor.found.layer.file):
        queue = parse_as(cursor.value, QueueObject).build(cursor.reader.cluster.now)
        if not queue.name:
            raise InputError("this Queue has no metadata.name")
    if running := live.get(queue.name):
        # Applying a manifest changes the spec alone.
        return structs.replace(queue, created=running.created, open=running.open, allocated=running.allocated)
    return queue


def _record(queue: Queue, spec: ConfigCursor) -> None:
    spec["weight"].record(queue.weight)
    entries = spec.entries()
    for key, cursor in entries.items():
        if key not in _SPEC_KEYS:
            cursor.unknown_key(_SPEC_KEYS, entries)
        elif key != "weight":
            cursor.record(cursor.value)


def _offer_controls(reader: ConfigReader, queue: Queue, spec: _Spec, plugins: set[str]) -> None:
    control = partial(Control, section="Queues", group=queue.name)
    weighs = "proportion" in plugins
    weight = control(
        id=f"queues.{queue.name}.weight",
        kind="number",
        label="Weight",
        value=queue.weight,
        default=1,
        low=1,
        advanced=not weighs,
        note="" if weighs else "Only `proportion` reads it.",
        line=spec.line(("weight",)),
    )
    reader.offer(weight, partial(_set_weight, spec))
    usual = ["cpu", "memory", *reader.accelerators()]
    for field, label, path in _AMOUNTS:
        amounts = getattr(queue, field)
        unread = field == "deserved" and "capacity" not in plugins
        for resource in dict.fromkeys([*usual, *amounts]):
            amount = control(
                id=f"queues.{queue.name}.{field}.{resource}",
                kind="text",
                label=f"{label} {resource}",
                value=format_quantity(resource, amounts[resource]) if resource in amounts else "",
                default="",
                advanced=unread or resource not in amounts,
                note="Only `capacity` reads it." if unread else "",
                line=spec.line((*path, resource)),
            )
            reader.offer(amount, partial(_set_amount, spec, (*path, resource)))


def _set_weight(spec: _Spec, weight: int) -> Change:
    if weight < 1:
        raise InputError("a queue's weight must be at least 1", place=f"queue {spec.name}")
    return spec.set(("weight",), weight)


def _set_amount(spec: _Spec, path: tuple[str, ...], quantity: str) -> Change:
    with errors_at(f"queue {spec.name}"):
        if quantity and parse_resources({path[-1]: quantity})[path[-1]] < 0:
            raise InputError(f"{quantity} is negative, which a resource cannot be")
    return spec.set(path, quantity or None)


def _changed(mapping: dict[str, Any], path: tuple[str, ...], value: Any) -> dict[str, Any]:
    key, *rest = path
    if rest:
        value = _changed(mapping.get(key) or {}, tuple(rest), value)
    return {name: child for name, child in {**mapping, key: value}.items() if child is not None}


def _with_queue(setup: Setup, manifest: dict[str, Any]) -> Setup:
    text = "".join(f"{line}\n" for line in block(manifest))
    others = [document for document in setup.documents if document.name != _DOCUMENT]
    written = (document.text.rstrip() for document in setup.documents if document.name == _DOCUMENT)
    earlier = [f"{old}\n" for old in written if old]
    return structs.replace(setup, documents=(*others, Document(_DOCUMENT, "---\n".join([*earlier, text]))))
