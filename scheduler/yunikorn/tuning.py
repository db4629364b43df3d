"""The controls that YuniKorn's config offers, and its rows in the effective config."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

from scheduler.config.arguments import resource_label
from scheduler.config.controls import Control
from scheduler.config.reading import Change, Place, together
from scheduler.errors import InputError
from scheduler.model.durations import format_duration
from scheduler.model.nodes import Resources
from scheduler.yunikorn import properties as keys
from scheduler.yunikorn.config import DEFAULT_WEIGHTS, MAX_APPLICATIONS, PREEMPTION, SCORER, Partition, QueueConfig
from scheduler.yunikorn.resources import INERT_CPU, our_name, parse_quantity, spelled, their_name, unless_zero

NODE_SORT = "nodesortpolicy.type"
WEIGHT = "nodesortpolicy.resourceweights."
_AMOUNT = re.compile(r"\s*([^\s=:]+)\s*[=:]\s*(\S.*?)\s*")


def offer(partition: Partition) -> None:
    place = partition.place
    sort = place["nodesortpolicy"]["type"]
    _offer(
        sort,
        id=NODE_SORT,
        kind="choice",
        label="Node sort policy",
        section="Weights",
        group="nodesortpolicy",
        value=partition.node_sort,
        default="fair",
        choices=("fair", "binpacking"),
        note="Fair tries the emptiest node first, and bin packing the fullest.",
    )
    _offer_weights(partition)
    if place.reading.release.version >= PREEMPTION:
        _offer(
            place["preemption"]["enabled"],
            id="preemption.enabled",
            kind="switch",
            label="Preemption between queues",
            section="Preemption",
            value=partition.preemption,
            default=True,
            note="A queue below its guarantee may evict pods of queues that are above theirs.",
        )
    _offer_queue(partition.root, "root", {})


def set_weights(partition: Partition, weights: Mapping[str, float]) -> Change:
    """Naming any weight replaces both defaults, so they are written out with the first."""
    place = partition.place["nodesortpolicy"]["resourceweights"]
    wanted = {**({} if partition.weights else DEFAULT_WEIGHTS), **weights}
    return together(*(place[their_name(name)].put(_plain(weight)) for name, weight in wanted.items()))


def _plain(weight: float) -> float:
    return int(weight) if weight == int(weight) else weight


def _offer(place: Place, setter: Any = None, **control: Any) -> None:
    place.reading.offer(Control(line=place.line, **control), setter or place.put)
    place.record(control["value"])


def _offer_weights(partition: Partition) -> None:
    weights = partition.weights or DEFAULT_WEIGHTS
    for name in dict.fromkeys([*DEFAULT_WEIGHTS, *weights, *partition.place.reading.accelerators()]):
        if name != INERT_CPU:
            _offer(
                partition.place["nodesortpolicy"]["resourceweights"][their_name(name)],
                lambda value, name=name: set_weights(partition, {name: value}),
                id=WEIGHT + their_name(name),
                kind="slider",
                label=resource_label(name),
                section="Weights",
                group="nodesortpolicy",
                value=_plain(weights.get(name, 0)),
                default=int(DEFAULT_WEIGHTS.get(name, 0)),
                low=0,
                high=20,
                scorer=SCORER,
            )


def _offer_queue(queue: QueueConfig, path: str, inherited: Mapping[str, str]) -> None:
    if queue.at:
        _offer_settings(queue, path, inherited)
    if queue.template:
        _offer_settings(queue.template, f"{path}.childtemplate", {})
    for child in queue.queues:
        _offer_queue(child, f"{path}.{child.name.lower()}", keys.handed_down({**inherited, **queue.properties}))


def _offer_settings(queue: QueueConfig, path: str, inherited: Mapping[str, str]) -> None:
    place, version = queue.place, queue.place.reading.release.version
    common = {"section": "Queues", "group": path}
    for key, amounts in (("guaranteed", queue.guaranteed), ("max", queue.max)) if path != "root" else ():
        at = place["resources"][key]
        _offer(
            at,
            lambda text, at=at, amounts=amounts: _set_amounts(at, amounts, text),
            id=f"queue.{path}.{key}",
            kind="text",
            label=key.title(),
            value=spelled(unless_zero(amounts)),
            default="",
            note="As in vcore=8, memory=32Gi, nvidia.com/gpu=2. Empty is none.",
            **common,
        )
    if version >= MAX_APPLICATIONS:
        _offer(
            place["maxapplications"],
            id=f"queue.{path}.maxapplications",
            kind="number",
            label="Most running applications",
            value=queue.max_applications,
            default=0,
            low=0,
            note="0 is no limit.",
            **common,
        )
    for key, known in keys.PROPERTIES.items():
        if version < known.since or key == keys.QUOTA_DELAY:
            continue
        at, value = place["properties"][key], keys.value_of(key, {**inherited, **queue.properties}, version)
        kind: Literal["choice", "number", "text"] = (
            "choice" if known.choices else "number" if isinstance(value, int) else "text"
        )
        value = format_duration(value) if kind == "text" else value
        control = Control(
            id=f"queue.{path}.{key}",
            kind=kind,
            label=known.label,
            section="Queues",
            group=path,
            value=value,
            default=0 if kind == "number" else known.default,
            choices=known.choices,
            advanced=key not in (keys.SORT_POLICY, keys.BACKOFF_ASKS) or not queue.leaf,
            note="Inherited." if key in inherited and key not in queue.properties else "",
            line=at.line,
        )
        place.reading.offer(control, partial(_set_property, at, key))
        if at.written and known.parse(at.text) is not None:
            at.record(value)


def _set_property(place: Place, key: str, value: object) -> Change:
    if value == "":
        return place.prune(1)
    if keys.PROPERTIES[key].parse(str(value)) is None:
        raise InputError(
            f"YuniKorn would not use {value!r:.60}; its default is {keys.PROPERTIES[key].default}", place=key
        )
    return place.put(str(value))


def _set_amounts(place: Place, before: Resources, text: str) -> Change:
    wanted = {}
    for part in filter(str.strip, text.split(",")):
        if not (found := _AMOUNT.fullmatch(part)):
            raise InputError(f"expected amounts such as vcore=8, memory=32Gi, got {part!r:.60}", place=place.label)
        wanted["vcore" if found[1] == "cpu" else found[1]] = found[2]
    if not wanted:
        return place.prune(1)
    changed = [name for name, each in wanted.items() if parse_quantity(name, each) != before.get(our_name(name))]
    gone = [each.drop() for name, each in place.entries().items() if name not in wanted]
    return together(*(place[name].put(wanted[name]) for name in changed), *gone)
