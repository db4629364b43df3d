"""The parts of a config that Volcano does not apply on a reload (`loadSchedulerConf` in pkg/scheduler/scheduler.go)."""

from typing import Any

from scheduler.config.tree import parse
from scheduler.errors import InputError


def unapplied_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    removed = sorted(_persistent_arguments(old) - _persistent_arguments(new))
    reasons = [f"Volcano keeps the removed {name} in force until it restarts." for name in removed]
    before, after = (_mapping(config.get("metrics")).get("interval", "30s") for config in (old, new))
    return reasons + (["Volcano reads the interval of its metrics only when it starts."] if before != after else [])


def config_values(text: str) -> dict[str, Any]:
    """A config as plain values. Empty if it is no YAML mapping, as the live config may not be."""
    try:
        roots = parse(text)
    except InputError:
        return {}
    return _mapping(roots[0].plain()) if roots else {}


def plugins_of(config: dict[str, Any]) -> list[dict[str, Any]]:
    return [plugin for tier in _mappings(config.get("tiers")) for plugin in _mappings(tier.get("plugins"))]


def _persistent_arguments(config: dict[str, Any]) -> set[str]:
    """The arguments that Volcano reads into variables that a reload does not reset."""
    return {
        f"argument {key} of {action.get('name')}"
        for action in _mappings(config.get("configurations"))
        for key in _mapping(action.get("arguments"))
    } | {
        f"switch {key}"
        for plugin in plugins_of(config)
        for key, value in _mapping(plugin.get("arguments")).items()
        if plugin.get("name") == "deviceshare" and key.endswith("Enable") and value is not None
    }


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
