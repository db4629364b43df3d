"""Decodes queues.yaml as YuniKorn does (`common/configs/config.go`), and reads the settings beside it."""

import math
from dataclasses import replace

from scheduler.config.reader import ConfigCure, ConfigCursor, ConfigReader
from scheduler.config.shapes import check_shape, repeated_keys
from scheduler.errors import InputError
from scheduler.model.nodes import Resources
from scheduler.model.quantities import format_quantity, parse_resources
from scheduler.registry import SCHEDULERS
from scheduler.schedulers.yunikorn.config import Limit, PartitionConfig, PlacementRule, QueueConfig
from scheduler.schedulers.yunikorn.metadata import SCHEDULER
from scheduler.schedulers.yunikorn.resources import kubernetes_name, parse_quantity
from scheduler.snapshot.installed_schedulers import Installed, installed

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


def parse(config: ConfigCursor) -> list[PartitionConfig]:
    """Decode strictly, but accept any scalar as text. Report each error as fatal, and return what can be read."""
    check_shape(config, {"partitions": [_PARTITION], "checksum": object})
    for cursor in repeated_keys(config):
        cursor.fatal(f"mapping key `{cursor.path[-1]!s:.80}` is already defined.")
    return [_partition(cursor) for cursor in config["partitions"].items()]


def _partition(cursor: ConfigCursor) -> PartitionConfig:
    queues = tuple(map(_queue, cursor["queues"].items()))
    if not cursor["queues"].written:
        cursor.fatal("queue config is not set: a partition needs `queues`.")
    has_root = len(queues) == 1 and queues[0].name.lower() == "root"
    root = queues[0] if has_root else QueueConfig(name="root", queues=queues)
    limits = tuple(map(_limit, cursor["limits"].items()))
    if limits and root.limits and limits != root.limits:
        cursor["limits"].fatal("partition limits and root queue limits are not equivalent.")
    weights = cursor["nodesortpolicy"]["resourceweights"].entries()
    name = _text(cursor["name"])
    return PartitionConfig(
        name="default" if name.lower() in ("", "default") else name,
        root=replace(root, parent=True, limits=root.limits or limits),
        rules=tuple(map(_rule, cursor["placementrules"].items())),
        node_sort=_text(cursor["nodesortpolicy"]["type"]) or "fair",
        weights={kubernetes_name(key): _weight(weight) for key, weight in weights.items()},
        preemption=cursor["preemption"]["enabled"].value is not False,
        quota_preemption=cursor["preemption"]["quotapreemptionenabled"].value is True,
        resolver=_text(cursor["usergroupresolver"]["type"]),
        at=cursor,
    )


def _queue(cursor: ConfigCursor) -> QueueConfig:
    template = _queue(cursor["childtemplate"]) if cursor["childtemplate"].entries() else None
    if template and not (template.max_applications or template.properties or template.max or template.guaranteed):
        template = None
    return QueueConfig(
        name=_text(cursor["name"]),
        parent=cursor["parent"].value is True,
        guaranteed=_resources(cursor["resources"]["guaranteed"]),
        max=_resources(cursor["resources"]["max"]),
        max_applications=_count(cursor["maxapplications"]),
        properties={key: _text(entry) for key, entry in cursor["properties"].entries().items()},
        submit_acl=_text(cursor["submitacl"]),
        admin_acl=_text(cursor["adminacl"]),
        template=template,
        queues=tuple(map(_queue, cursor["queues"].items())),
        limits=tuple(map(_limit, cursor["limits"].items())),
        at=cursor,
    )


def _limit(cursor: ConfigCursor) -> Limit:
    return Limit(
        caption=_text(cursor["limit"]),
        users=tuple(map(_text, cursor["users"].items())),
        groups=tuple(map(_text, cursor["groups"].items())),
        resources=_resources(cursor["maxresources"]),
        max_applications=_count(cursor["maxapplications"]),
        at=cursor,
    )


def _rule(cursor: ConfigCursor) -> PlacementRule:
    return PlacementRule(
        name=_text(cursor["name"]),
        value=_text(cursor["value"]),
        create=cursor["create"].value is True,
        parent=_rule(cursor["parent"]) if cursor["parent"].holds(dict) else None,
        filter_type=_text(cursor["filter"]["type"]),
        users=tuple(map(_text, cursor["filter"]["users"].items())),
        groups=tuple(map(_text, cursor["filter"]["groups"].items())),
        at=cursor,
    )


def _text(cursor: ConfigCursor) -> str:
    if cursor.holds(list) or cursor.holds(dict):
        cursor.fatal(f"`{cursor.label:.200}` is {cursor.shown}, but must be text.")
    return cursor.text


def _count(cursor: ConfigCursor) -> int:
    if not (cursor.holds(int) or cursor.holds(float)) or not math.isfinite(cursor.value):
        return 0
    if cursor.value < 0:
        cursor.fatal(f"`maxapplications` is {cursor.shown}, but cannot be negative.")
    return max(int(cursor.value), 0)


def _weight(cursor: ConfigCursor) -> float:
    if not (cursor.holds(int) or cursor.holds(float)):
        return 0.0
    if not math.isfinite(cursor.value):
        cursor.fatal(f"the resource weight for {cursor.path[-1]} is {cursor.shown}, which leaves nodes in no order.")
        return 0.0
    if cursor.value < 0:
        cursor.fatal(f"negative resource weight for {cursor.path[-1]} is not allowed.")
    return float(cursor.value)


def _resources(cursor: ConfigCursor) -> Resources:
    amounts = {}
    for name, entry in cursor.entries().items():
        try:
            amounts[kubernetes_name(name)] = parse_quantity(name, _text(entry))
        except InputError as error:
            entry.fatal(f"{error.cause}.", _respelling(name, entry))
    return amounts


def _respelling(name: str, cursor: ConfigCursor) -> ConfigCure | None:
    """Suggest a valid spelling of a quantity such as 0.5 or 1.5Gi, which Kubernetes accepts and YuniKorn does not."""
    try:
        amount = parse_resources({kubernetes_name(name): cursor.text})[kubernetes_name(name)]
    except InputError:
        return None
    text = format_quantity(kubernetes_name(name), amount)
    return cursor.cure_put(text, f"Write {text}.") if amount >= 0 else None


def read_settings(reader: ConfigReader) -> dict[str, str]:
    """Merge the settings. Flags override the setup's documents, which override the cluster's ConfigMaps."""
    found = {key: value for program in installed_yunikorns(reader) for key, value in program.settings.items()}
    for layer in setting_layers(reader):
        found |= {key: cursor.text for key, cursor in layer.entries().items()}
    return found | dict(reader.flags)


def setting_layers(reader: ConfigReader) -> list[ConfigCursor]:
    """Return the mappings in the setup's documents that hold settings, lowest precedence first."""
    maps = reader.objects("ConfigMap")
    holders = [reader.cursor(reader.found.holder)] if reader.found.holder else []
    names = SCHEDULERS[SCHEDULER].config_maps
    return holders + [cursor["data"] for name in names for cursor in maps if cursor["metadata"]["name"].text == name]


def installed_yunikorns(reader: ConfigReader) -> list[Installed]:
    programs = installed(reader.cluster) if reader.cluster.manifests.get("ConfigMap") else ()
    return [program for program in programs if program.name == SCHEDULER]
