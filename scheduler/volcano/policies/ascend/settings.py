"""The plugin's settings, which stand apart from it in the `configurations` entry `init-params`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scheduler.volcano.tiers import VolcanoConfig

PREFIX = "volcano-npu_"

_VERSION = re.compile(rf"{PREFIX}v([0-9]{{1,4}})\.([0-9]{{1,4}})")
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}")


def whole(written: object) -> int | None:
    return int(str(written)) if _WHOLE.fullmatch(str(written)) else None


@dataclass(frozen=True, kw_only=True)
class Settings:
    grace_seconds: int = 900
    super_pod_size: int = 48
    reserve_nodes: int = 2
    prefers_previous: bool = False
    forces_enqueue: bool = True

    @classmethod
    def of(cls, config: VolcanoConfig) -> "Settings | None":
        """None without the plugin. A value that is out of range gives way to the default, and 0 is out of range."""
        name = next((plugin.name for tier in config.tiers for plugin in tier if plugin.name.startswith(PREFIX)), None)
        if name is None:
            return None
        # `prefer-previous-node` came with v26.1.0.
        is_older = (version := _VERSION.match(name)) is not None and (int(version[1]), int(version[2])) < (26, 1)
        written = config.configurations.get("init-params", {})
        grace, size, reserve = (
            max(whole(written.get(key)) or 0, 0) for key in ("grace-over-time", "super-pod-size", "reserve-nodes")
        )
        size, reserve = size or cls.super_pod_size, reserve or cls.reserve_nodes
        if reserve >= size:
            reserve = cls.reserve_nodes if size > cls.reserve_nodes else 0
        return cls(
            grace_seconds=grace if 2 <= grace <= 3600 else cls.grace_seconds,
            super_pod_size=size,
            reserve_nodes=reserve,
            prefers_previous=not is_older and _is_true(written, "prefer-previous-node", cls.prefers_previous),
            forces_enqueue=_is_true(written, "forceEnqueue", cls.forces_enqueue),
        )


def _is_true(written: Mapping[str, Any], key: str, default: bool) -> bool:
    return written[key] is True or written[key] == "true" if key in written else default
