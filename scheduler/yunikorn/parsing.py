"""queues.yaml as YuniKorn decodes it: strictly, with any scalar passing for text."""

import math
from dataclasses import replace

from scheduler.config.reading import Mend, Place
from scheduler.config.shapes import check_shape, repeated_keys
from scheduler.errors import InputError
from scheduler.model.nodes import Resources
from scheduler.model.quantities import format_quantity, parse_resources
from scheduler.yunikorn.config import Limit, Partition, QueueConfig, Rule
from scheduler.yunikorn.resources import our_name, parse_quantity

_TEXTS = {str: object}
_RESOURCES = {"guaranteed": _TEXTS, "max": _TEXTS}
_LIMIT = {"limit": object, "users": [object], "groups": [object], "maxresources": _TEXTS, "maxapplications": int}
_TEMPLATE = {"maxapplications": int, "properties": _TEXTS, "resources": _RESOURCES}
_QUEUE: dict[str, object] = {"name": object, "parent": bool, "submitacl": object, "adminacl": object, **_TEMPLATE}
_QUEUE |= {"childtemplate": _TEMPLATE, "limits": [_LIMIT], "queues": [_QUEUE]}
_RULE: dict[str, object] = {"name": object, "value": object, "create": bool}
_RULE |= {"parent": _RULE, "filter": {"type": object, "users": [object], "groups": [object]}}
_PARTITION = {
    "name": object,
    "queues": [_QUEUE],
    "placementrules": [_RULE],
    "limits": [_LIMIT],
    "nodesortpolicy": {"type": object, "resourceweights": {str: float}},
    "preemption": {"enabled": bool, "quotapreemptionenabled": bool},
    "usergroupresolver": {"type": object},
}


def parse(config: Place) -> list[Partition]:
    """Every fault is reported as fatal, and what can be read of the rest still is."""
    check_shape(config, {"partitions": [_PARTITION], "checksum": object}, whole_floats=True)
    for place in repeated_keys(config):
        place.fatal(f"mapping key `{place.path[-1]!s:.80}` is already defined.")
    return [_partition(place) for place in config["partitions"].items()]


def _partition(place: Place) -> Partition:
    queues = tuple(map(_queue, place["queues"].items()))
    if not place["queues"].written:
        place.fatal("queue config is not set: a partition needs `queues`.")
    root = (
        queues[0] if len(queues) == 1 and queues[0].name.lower() == "root" else QueueConfig(name="root", queues=queues)
    )
    limits = tuple(map(_limit, place["limits"].items()))
    if limits and root.limits and limits != root.limits:
        place["limits"].fatal("partition limits and root queue limits are not equivalent.")
    weights = place["nodesortpolicy"]["resourceweights"].entries()
    name = _text(place["name"])
    return Partition(
        name="default" if name.lower() in ("", "default") else name,
        root=replace(root, parent=True, limits=root.limits or limits),
        rules=tuple(map(_rule, place["placementrules"].items())),
        node_sort=_text(place["nodesortpolicy"]["type"]) or "fair",
        weights={our_name(key): _weight(each) for key, each in weights.items()},
        preemption=place["preemption"]["enabled"].value is not False,
        quota_preemption=place["preemption"]["quotapreemptionenabled"].value is True,
        resolver=_text(place["usergroupresolver"]["type"]),
        at=place,
    )


def _queue(place: Place) -> QueueConfig:
    template = _queue(place["childtemplate"]) if place["childtemplate"].entries() else None
    if template and not (template.max_applications or template.properties or template.max or template.guaranteed):
        template = None
    return QueueConfig(
        name=_text(place["name"]),
        parent=place["parent"].value is True,
        guaranteed=_resources(place["resources"]["guaranteed"]),
        max=_resources(place["resources"]["max"]),
        max_applications=_count(place["maxapplications"]),
        properties={key: _text(each) for key, each in place["properties"].entries().items()},
        submit_acl=_text(place["submitacl"]),
        admin_acl=_text(place["adminacl"]),
        template=template,
        queues=tuple(map(_queue, place["queues"].items())),
        limits=tuple(map(_limit, place["limits"].items())),
        at=place,
    )


def _limit(place: Place) -> Limit:
    return Limit(
        caption=_text(place["limit"]),
        users=tuple(map(_text, place["users"].items())),
        groups=tuple(map(_text, place["groups"].items())),
        resources=_resources(place["maxresources"]),
        max_applications=_count(place["maxapplications"]),
        at=place,
    )


def _rule(place: Place) -> Rule:
    return Rule(
        name=_text(place["name"]),
        value=_text(place["value"]),
        create=place["create"].value is True,
        parent=_rule(place["parent"]) if place["parent"].holds(dict) else None,
        filter_type=_text(place["filter"]["type"]),
        users=tuple(map(_text, place["filter"]["users"].items())),
        groups=tuple(map(_text, place["filter"]["groups"].items())),
        at=place,
    )


def _text(place: Place) -> str:
    if place.holds(list) or place.holds(dict):
        place.fatal(f"`{place.label:.200}` is {place.shown}, but must be text.")
    return place.text


def _count(place: Place) -> int:
    if not (place.holds(int) or place.holds(float)) or not math.isfinite(place.value):
        return 0
    if place.value < 0:
        place.fatal(f"`maxapplications` is {place.shown}, but cannot be negative.")
    return max(int(place.value), 0)


def _weight(place: Place) -> float:
    if not (place.holds(int) or place.holds(float)):
        return 0.0
    if not math.isfinite(place.value):
        place.fatal(f"the resource weight for {place.path[-1]} is {place.shown}, which leaves nodes in no order.")
        return 0.0
    if place.value < 0:
        place.fatal(f"negative resource weight for {place.path[-1]} is not allowed.")
    return float(place.value)


def _resources(place: Place) -> Resources:
    amounts = {}
    for name, each in place.entries().items():
        try:
            amounts[our_name(name)] = parse_quantity(name, _text(each))
        except InputError as error:
            each.fatal(f"{error.cause}.", _respelling(name, each))
    return amounts


def _respelling(name: str, place: Place) -> Mend | None:
    """Kubernetes takes fractions, as in 0.5 or 1.5Gi, and YuniKorn does not."""
    try:
        amount = parse_resources({our_name(name): place.text})[our_name(name)]
    except InputError:
        return None
    text = format_quantity(our_name(name), amount)
    return Mend(f"Write {text}.", place.put(text)) if amount >= 0 else None
