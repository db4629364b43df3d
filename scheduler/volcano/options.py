"""The flags of Volcano's process that change its decisions."""

import re
from typing import Any

from msgspec import structs

from scheduler.config.controls import Control, Setting
from scheduler.config.reading import FATAL, Change, Reading, Remark

_UNMODELLED = ("feature-gates", "node-selector", "plugins-dir")


def read_options(reading: Reading) -> dict[str, Any]:
    """The fields of `VolcanoConfig` that flags set."""
    flags = reading.flags
    reading.unmodelled += [f"Volcano's flag --{name}={flags[name]:.200}" for name in _UNMODELLED if flags.get(name)]
    if flags.get("priority-class") == "false":
        reading.unmodelled.append("Volcano's flag --priority-class=false")
    percentage = 0 if reading.release.version >= (1, 9) else 100
    note = "0 adapts to the cluster's size. This is a flag of the scheduler's process, so it needs a restart."
    return {
        "scheduler_names": tuple(name.strip() for name in (flags.get("scheduler-name") or "volcano").split(",")),
        "percentage": _number(reading, "percentage-nodes-to-find", percentage, "Percent of nodes to find", 100, note),
        "min_nodes": _number(reading, "minimum-feasible-nodes", 100, "Fewest nodes to find"),
        "min_percentage": _number(reading, "minimum-percentage-nodes-to-find", 5, "Least percent when adapting", 100),
    }


def _number(reading: Reading, name: str, default: int, label: str, high: int | None = None, note: str = "") -> int:
    written, value = reading.flags.get(name), default
    if written is not None and re.fullmatch(r"[-+]?[0-9]{1,9}", written):
        value = int(written)
    elif written is not None:
        reading.remarks.append(Remark(FATAL, "error", f"The flag --{name} must be a whole number, not {written!r:.40}."))
    origin: Any = "default" if written is None else "written"
    reading.settings.append(Setting(key=f"--{name}", used=value, written=written, origin=origin))

    def set_flag(number: int) -> Change:
        def others(flags: dict[str, str]) -> dict[str, str]:
            return {key: each for key, each in flags.items() if key.lstrip("-") != name}

        return lambda setup: structs.replace(setup, flags={**others(dict(setup.flags)), name: str(number)})

    control = Control(
        id=f"flags.{name}",
        kind="number",
        label=label,
        section="Sampling",
        value=value,
        default=default,
        low=0,
        high=high,
        advanced=not note,
        note=note,
    )
    reading.offer(control, set_flag)
    return value
