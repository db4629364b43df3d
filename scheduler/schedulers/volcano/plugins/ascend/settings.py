"""The NPU plugin's settings, which it reads from the entry `init-params` of `configurations`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scheduler.config.arguments import Argument
from scheduler.config.entries import PluginEntry
from scheduler.model.ascend import SUPER_POD_SIZE
from scheduler.schedulers.volcano.plugins.base import SOURCE
from scheduler.schedulers.volcano.resolved import VolcanoConfig

NPU_PREFIX = "volcano-npu_"

_VERSION = re.compile(rf"{NPU_PREFIX}v([0-9]{{1,4}})\.([0-9]{{1,4}})")
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}")


def parse_int(written: object) -> int | None:
    return int(str(written)) if _WHOLE.fullmatch(str(written)) else None


@dataclass(frozen=True, kw_only=True)
class NpuSettings:
    grace_seconds: int = 900
    super_pod_size: int = SUPER_POD_SIZE
    reserve_nodes: int = 2
    prefers_previous: bool = False
    forces_enqueue: bool = True

    @classmethod
    def of(cls, config: VolcanoConfig) -> "NpuSettings | None":
        """None if the plugin is not listed. A value out of range, which includes 0, falls back on the default."""
        name = next((plugin.name for plugin in config.plugins if plugin.name.startswith(NPU_PREFIX)), None)
        if name is None:
            return None
        # `prefer-previous-node` came with v26.1.0.
        is_older = (version := _VERSION.match(name)) is not None and (int(version[1]), int(version[2])) < (26, 1)
        written = config.configurations.get("init-params", {})
        grace, size, reserve = (
            max(parse_int(written.get(key)) or 0, 0) for key in ("grace-over-time", "super-pod-size", "reserve-nodes")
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


_DEFAULTS = {
    "grace-over-time": NpuSettings.grace_seconds,
    "super-pod-size": NpuSettings.super_pod_size,
    "reserve-nodes": NpuSettings.reserve_nodes,
    "prefer-previous-node": NpuSettings.prefers_previous,
    "forceEnqueue": NpuSettings.forces_enqueue,
}
NPU_PARAMETERS = PluginEntry(SOURCE, arguments=tuple(Argument(key, default) for key, default in _DEFAULTS.items()))


def _is_true(written: Mapping[str, Any], key: str, default: bool) -> bool:
    return written[key] is True or written[key] == "true" if key in written else default
