"""Which changes a running scheduler does not take up by itself."""

from typing import Any

from console.live.targets import yunikorn_reload
from scheduler.config.tree import parse
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.snapshot.installed import Installed
from scheduler.snapshot.kinds import KUBE, VOLCANO

_FALSE = ("0", "f", "F", "false", "False", "FALSE")
REASONS_SHOWN = 10


def reasons(running: Installed, pods: list[Manifest], old: str, new: str, *, is_rollback: bool) -> list[str]:
    if old == new:
        return []
    if running.name == KUBE:
        return ["kube-scheduler reads its config only when it starts."]
    if running.name == VOLCANO:
        if any(_mounts_by_sub_path(pod, running.config_map) for pod in pods):
            return ["Volcano's pod mounts its config with subPath, and such a file never follows its ConfigMap."]
        return _volcano(plain(old), plain(new))
    if running.settings.get("service.enableConfigHotRefresh") in _FALSE:
        return ["YuniKorn's service.enableConfigHotRefresh is false."]
    found = yunikorn_reload.unapplied(old, new, running.version, is_rollback=is_rollback)
    rest = len(found) - REASONS_SHOWN
    return found[:REASONS_SHOWN] + ([f"There are {rest} more reasons like these."] if rest > 0 else [])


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


def _volcano(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    removed = sorted(_volcano_values(old) - _volcano_values(new))
    found = [f"Volcano keeps the removed {name} in force until it restarts." for name in removed]
    before, after = (_mapping(config.get("metrics")).get("interval", "30s") for config in (old, new))
    return found + (["Volcano reads the interval of its metrics only when it starts."] if before != after else [])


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


def _mounts_by_sub_path(pod: Manifest, config_map: str) -> bool:
    spec = pod.get("spec", {})
    name = config_map.partition("/")[2]
    volumes = {each["name"] for each in spec.get("volumes", ()) if each.get("configMap", {}).get("name") == name}
    mounts = (mount for container in spec.get("containers", ()) for mount in container.get("volumeMounts", ()))
    return any(mount["name"] in volumes and mount.get("subPath") for mount in mounts)
