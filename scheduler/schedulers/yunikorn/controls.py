"""The controls that YuniKorn's config offers, and its rows in the effective config."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from scheduler.config.arguments import resource_label
from scheduler.config.controls import Control
from scheduler.config.reader import Change, ConfigCursor, combine
from scheduler.errors import InputError
from scheduler.model.durations import format_duration
from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn import properties as keys
from scheduler.schedulers.yunikorn import resources
from scheduler.schedulers.yunikorn.config import DEFAULT_WEIGHTS, SCORER, PartitionConfig, QueueConfig
from scheduler.schedulers.yunikorn.versions import MAX_APPLICATIONS, PREEMPTION

NODE_SORT = "nodesortpolicy.type"
WEIGHT = "nodesortpolicy.resourceweights."
_AMOUNT = re.compile(r"\s*([^\s=:]+)\s*[=:]\s*(\S.*?)\s*")


def offer(partition: PartitionConfig) -> None:
    cursor = partition.cursor
    cursor["nodesortpolicy"]["type"].offer(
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
    for name in dict.fromkeys([*DEFAULT_WEIGHTS, *partition.weights, *cursor.reader.extended_resources()]):
        if name != resources.INERT_CPU:
            _offer_weight(partition, name)
    if cursor.reader.release.version >= PREEMPTION:
        cursor["preemption"]["enabled"].offer(
            id="preemption.enabled",
            kind="switch",
            label="Preemption between queues",
            section="Preemption",
            value=partition.preemption,
            default=True,
            note="A queue below its guarantee may evict pods of queues that are above theirs.",
        )
    _offer_queue(partition.root, "root", {})


def set_weights(partition: PartitionConfig, weights: Mapping[str, float]) -> Change:
    """Writing any weight replaces both defaults, so the defaults are written out along with the first weight."""
    cursor = partition.cursor["nodesortpolicy"]["resourceweights"]
    wanted = {**({} if partition.weights else DEFAULT_WEIGHTS), **weights}
    return combine(*(cursor[resources.yunikorn_name(name)].put(_int_if_whole(wanted[name])) for name in wanted))


def _int_if_whole(weight: float) -> float:
    return int(weight) if weight == int(weight) else weight


def _offer_weight(partition: PartitionConfig, name: str) -> None:
    partition.cursor["nodesortpolicy"]["resourceweights"][resources.yunikorn_name(name)].offer(
        lambda weight: set_weights(partition, {name: weight}),
        id=WEIGHT + resources.yunikorn_name(name),
        kind="slider",
        label=resource_label(name),
        section="Weights",
        group="nodesortpolicy",
        value=_int_if_whole((partition.weights or DEFAULT_WEIGHTS).get(name, 0)),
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
        _offer_queue(child, f"{path}.{child.name.lower()}", keys.inheritable({**inherited, **queue.properties}))


def _offer_settings(queue: QueueConfig, path: str, inherited: Mapping[str, str]) -> None:
    cursor, version = queue.cursor, queue.cursor.reader.release.version

    def common(key: str) -> dict[str, Any]:
        return {"id": f"queue.{path}.{key}", "section": "Queues", "group": path}

    for key, amounts in (("guaranteed", queue.guaranteed), ("max", queue.max)) if path != "root" else ():
        at, text = cursor["resources"][key], resources.format_pairs(resources.unless_zero(amounts))
        setter = partial(_set_amounts, at, amounts)
        note = "As in vcore=8, memory=32Gi, nvidia.com/gpu=2. Empty is none."
        at.offer(setter, kind="text", label=key.title(), value=text, default="", note=note, **common(key))
    if version >= MAX_APPLICATIONS:
        shown = {"label": "Most running applications", "note": "0 is no limit.", **common("maxapplications")}
        cursor["maxapplications"].offer(kind="number", value=queue.max_applications, default=0, low=0, **shown)
    for key, known in keys.PROPERTIES.items():
        if version < known.since or key == keys.QUOTA_DELAY:
            continue
        at, value = cursor["properties"][key], keys.value_of(key, {**inherited, **queue.properties}, version)
        kind: Any = "choice" if known.choices else "number" if isinstance(value, int) else "text"
        value = format_duration(value) if kind == "text" else value
        control = Control(
            **common(key),
            kind=kind,
            label=known.label,
            value=value,
            default=0 if kind == "number" else known.default,
            choices=known.choices,
            advanced=key not in (keys.SORT_POLICY, keys.BACKOFF_ASKS) or not queue.leaf,
            note="Inherited." if key in inherited and key not in queue.properties else "",
            line=at.line,
        )
        cursor.reader.offer(control, partial(_set_property, at, key))
        if at.written and known.parse(at.text) is not None:
            at.record(value)


def _set_property(cursor: ConfigCursor, key: str, value: object) -> Change:
    if value == "":
        return cursor.prune(1)
    known = keys.PROPERTIES[key]
    if known.parse(str(value)) is None:
        raise InputError(f"YuniKorn would not use {value!r:.60}; its default is {known.default}", place=key)
    return cursor.put(str(value))


def _set_amounts(cursor: ConfigCursor, before: Resources, text: str) -> Change:
    wanted = {}
    for part in filter(str.strip, text.split(",")):
        if not (found := _AMOUNT.fullmatch(part)):
            raise InputError(f"expected amounts such as vcore=8, memory=32Gi, got {part!r:.60}", place=cursor.label)
        wanted["vcore" if found[1] == "cpu" else found[1]] = found[2]
    if not wanted:
        return cursor.prune(1)
    amounts = {name: resources.parse_quantity(name, quantity) for name, quantity in wanted.items()}
    changed = [name for name, amount in amounts.items() if amount != before.get(resources.kubernetes_name(name))]
    gone = [entry.drop() for name, entry in cursor.entries().items() if name not in wanted]
    return combine(*(cursor[name].put(wanted[name]) for name in changed), *gone)
