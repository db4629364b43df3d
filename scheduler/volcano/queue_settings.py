"""Volcano's Queue objects as part of a setup: reading them, and the controls that change them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import structs

from scheduler.config.controls import Control
from scheduler.config.reading import Change, Place, Reading
from scheduler.config.rendering import block
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError
from scheduler.model.cluster import Queue
from scheduler.model.quantities import format_quantity, parse_resources
from scheduler.snapshot.builders.volcano import QueueObject
from scheduler.snapshot.validation import typed, within
from scheduler.volcano import queue_traps
from scheduler.volcano.tiers import VolcanoConfig

_DOCUMENT = "queues.yaml"
_API_VERSION = "scheduling.volcano.sh/v1beta1"
_MOST_WITH_CONTROLS = 200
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


@dataclass(frozen=True)
class _Spec:
    """A queue's spec. One that only the snapshot has is copied into the setup by the first change to it."""

    name: str
    place: Place | None
    live: dict[str, Any]

    def line(self, path: tuple[str, ...]) -> int | None:
        return self.place.at(path).line if self.place else None

    def set(self, path: tuple[str, ...], value: Any) -> Change:
        """With None, remove it."""
        if self.place:
            return self.place.at(path).prune(len(path) - 1) if value is None else self.place.at(path).put(value)
        manifest = {"apiVersion": _API_VERSION, "kind": "Queue", "metadata": {"name": self.name}}
        return partial(_with_queue, manifest={**manifest, "spec": _changed(self.live, path, value)})


def read_queues(reading: Reading, config: VolcanoConfig) -> tuple[Queue, ...]:
    """The setup's own queues. Controls are offered for the snapshot's too."""
    live = {queue.name: queue for queue in reading.cluster.queues}
    own: dict[str, tuple[Queue, Place]] = {}
    for place in reading.objects("Queue"):
        queue = _read(place, live)
        if queue.name in own:
            place.report("key-repeated", "warning", f"The queue {queue.name} is written twice; only the last counts.")
        own[queue.name] = queue, replace(place["spec"], label=f"queues[{queue.name}]")
        _record(queue, own[queue.name][1])
    specs = {each["metadata"]["name"]: each.get("spec") or {} for each in reading.cluster.manifests.get("Queue", ())}
    plugins = {plugin.name for tier in config.tiers for plugin in tier}
    queues = live | {name: queue for name, (queue, _) in own.items()}
    for name in sorted(queues, key=lambda name: (name not in own, name))[:_MOST_WITH_CONTROLS]:
        spec = _Spec(name, own[name][1] if name in own else None, specs.get(name, {}))
        for control, setter in _controls(reading, queues[name], spec, plugins):
            reading.offer(control, setter)
    queue_traps.report(reading, config, queues, {name: spec for name, (_, spec) in own.items()})
    return tuple(queue for queue, _ in own.values())


def _read(place: Place, live: dict[str, Queue]) -> Queue:
    with within(f"line {place.line}", place.found.layer.file):
        queue = typed(place.value, QueueObject).build(place.reading.cluster.now)
        if not queue.name:
            raise InputError("this Queue has no metadata.name")
    if running := live.get(queue.name):
        # Applying a manifest changes the spec alone.
        return structs.replace(queue, created=running.created, open=running.open, allocated=running.allocated)
    return queue


def _record(queue: Queue, spec: Place) -> None:
    spec["weight"].record(queue.weight)
    entries = spec.entries()
    for key, place in entries.items():
        if key not in _SPEC_KEYS:
            place.unknown_key(_SPEC_KEYS, entries)
        elif key != "weight":
            place.record(place.value)


def _controls(
    reading: Reading, queue: Queue, spec: _Spec, plugins: set[str]
) -> Iterator[tuple[Control, Callable[[Any], Change]]]:
    control = partial(Control, section="Queues", group=queue.name)
    weighs = "proportion" in plugins
    yield (
        control(
            id=f"queues.{queue.name}.weight",
            kind="number",
            label="Weight",
            value=queue.weight,
            default=1,
            low=1,
            advanced=not weighs,
            note="" if weighs else "Only `proportion` reads it.",
            line=spec.line(("weight",)),
        ),
        partial(_set_weight, spec),
    )
    usual = ["cpu", "memory", *reading.accelerators()]
    for field, label, path in _AMOUNTS:
        amounts = getattr(queue, field)
        unread = field == "deserved" and "capacity" not in plugins
        for resource in dict.fromkeys([*usual, *amounts]):
            yield (
                control(
                    id=f"queues.{queue.name}.{field}.{resource}",
                    kind="text",
                    label=f"{label} {resource}",
                    value=format_quantity(resource, amounts[resource]) if resource in amounts else "",
                    default="",
                    advanced=unread or resource not in amounts,
                    note="Only `capacity` reads it." if unread else "",
                    line=spec.line((*path, resource)),
                ),
                partial(_set_amount, spec, (*path, resource)),
            )


def _set_weight(spec: _Spec, weight: int) -> Change:
    if weight < 1:
        raise InputError("a queue's weight must be at least 1", place=f"queue {spec.name}")
    return spec.set(("weight",), weight)


def _set_amount(spec: _Spec, path: tuple[str, ...], quantity: str) -> Change:
    with within(f"queue {spec.name}"):
        if quantity and parse_resources({path[-1]: quantity})[path[-1]] < 0:
            raise InputError(f"{quantity} is negative, which a resource cannot be")
    return spec.set(path, quantity or None)


def _changed(mapping: dict[str, Any], path: tuple[str, ...], value: Any) -> dict[str, Any]:
    key, *rest = path
    if rest:
        value = _changed(mapping.get(key) or {}, tuple(rest), value)
    return {name: each for name, each in {**mapping, key: value}.items() if each is not None}


def _with_queue(setup: Setup, manifest: dict[str, Any]) -> Setup:
    text = "".join(f"{line}\n" for line in block(manifest))
    others = [each for each in setup.documents if each.name != _DOCUMENT]
    earlier = [f"{each.text.rstrip()}\n" for each in setup.documents if each.name == _DOCUMENT and each.text.strip()]
    return structs.replace(setup, documents=(*others, Document(_DOCUMENT, "---\n".join([*earlier, text]))))
