"""Which changes a running scheduler does not take up by itself."""

from collections.abc import Iterator
from typing import Any

from scheduler.config.tree import parse
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.snapshot.installed import Installed
from scheduler.snapshot.kinds import KUBE, VOLCANO

_FALSE = ("0", "f", "F", "false", "False", "FALSE")


def reasons(running: Installed, pods: list[Manifest], old: str, new: str) -> list[str]:
    if old == new:
        return []
    if running.name == KUBE:
        return ["kube-scheduler reads its config only when it starts."]
    if running.name == VOLCANO:
        if any(_mounts_by_sub_path(pod, running.config_map) for pod in pods):
            return ["Volcano's pod mounts its config with subPath, and such a file never follows its ConfigMap."]
        return _removed("Volcano", _volcano_values(plain(old)), _volcano_values(plain(new)))
    if running.settings.get("service.enableConfigHotRefresh") in _FALSE:
        return ["YuniKorn's service.enableConfigHotRefresh is false."]
    before, after = (dict(_queue_properties(plain(text).get("partitions"), "")) for text in (old, new))
    kept = [queue for queue in before if queue in after]
    return _removed(
        "YuniKorn", *({f"{key} of {queue}" for queue in kept for key in side[queue]} for side in (before, after))
    )


def plain(config: str) -> dict[str, Any]:
    """A config's values. The live one may be anything at all."""
    try:
        roots = parse(config)
    except InputError:
        return {}
    return _mapping(roots[0].plain()) if roots else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def volcano_plugins(config: dict[str, Any]) -> list[dict[str, Any]]:
    return [plugin for tier in mappings(config.get("tiers")) for plugin in mappings(tier.get("plugins"))]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _removed(who: str, before: set[str], after: set[str]) -> list[str]:
    return [f"{who} keeps the removed {name} in force until it restarts." for name in sorted(before - after)]


def _volcano_values(config: dict[str, Any]) -> set[str]:
    """The arguments that Volcano reads into variables that outlast a reload."""
    values = {
        f"argument {key} of {action.get('name')}"
        for action in mappings(config.get("configurations"))
        for key in _mapping(action.get("arguments"))
    }
    return values | {
        f"switch {key}"
        for plugin in volcano_plugins(config)
        for key, value in _mapping(plugin.get("arguments")).items()
        if plugin.get("name") == "deviceshare" and key.endswith("Enable") and value is not None
    }


def _queue_properties(queues: Any, parent: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for queue in mappings(queues):
        path = f"{parent}.{queue.get('name')}".lstrip(".").lower()
        yield path, _mapping(queue.get("properties"))
        yield from _queue_properties(queue.get("queues"), path)


def _mounts_by_sub_path(pod: Manifest, config_map: str) -> bool:
    spec = pod.get("spec", {})
    name = config_map.partition("/")[2]
    volumes = {each["name"] for each in spec.get("volumes", ()) if each.get("configMap", {}).get("name") == name}
    mounts = (mount for container in spec.get("containers", ()) for mount in container.get("volumeMounts", ()))
    return any(mount["name"] in volumes and mount.get("subPath") for mount in mounts)
