"""The flags of Volcano's process that change its decisions."""

import re
from typing import Any

from msgspec import structs

from scheduler.config.arguments import Argument, Standing, for_release
from scheduler.config.controls import Control, Setting
from scheduler.config.entries import PluginEntry
from scheduler.config.feature_gates import read_gates
from scheduler.config.reading import FATAL, Change, Reading, Remark
from scheduler.errors import InputError

PRIORITY_CLASS_OFF = "Volcano's flag --priority-class=false"

# Volcano's own feature gates that change where pods go, with the values that do.
_DECIDING_GATES = frozenset(
    {
        ("AllAlpha", False),
        ("AllAlpha", True),
        ("PodDisruptionBudgetsSupport", False),
        ("PriorityClass", False),
        ("ResourceTopology", False),
        ("SchedulingGatesQueueAdmission", True),
    }
)
_UNMODELLED = ("feature-gates", "node-selector", "plugins-dir")
_NAMES = Argument("scheduler-name", "volcano")
_PERCENTAGE = Argument(
    "percentage-nodes-to-find",
    lambda release: 0 if release.version >= (1, 9) else 100,
    label="Percent of nodes to find",
    high=100,
    note="0 adapts to the cluster's size. This is a flag of the scheduler's process, so it needs a restart.",
)
_MIN_NODES = Argument("minimum-feasible-nodes", 100, label="Fewest nodes to find")
_MIN_PERCENTAGE = Argument("minimum-percentage-nodes-to-find", 5, label="Least percent when adapting", high=100)

OPTIONS = PluginEntry(
    Standing.SOURCE,
    arguments=(
        _NAMES,
        _PERCENTAGE,
        _MIN_NODES,
        _MIN_PERCENTAGE,
        Argument("priority-class", True, standing=Standing.UNMODELLED),
        Argument("scheduler-sharding-mode", "none", standing=Standing.UNMODELLED),
        *(Argument(name, "", standing=Standing.UNMODELLED) for name in _UNMODELLED),
    ),
)


def read_options(reading: Reading) -> dict[str, Any]:
    """The fields of `VolcanoConfig` that flags set."""
    flags = reading.flags
    for name in filter(flags.get, _UNMODELLED):
        # A plugin from `--plugins-dir` acts only if the config lists it, and is marked then.
        decides = name == "node-selector" or (
            name == "feature-gates" and not _DECIDING_GATES.isdisjoint(read_gates(flags[name]))
        )
        (reading.unmodelled if decides else reading.assumed).append(f"Volcano's flag --{name}={flags[name]:.200}")
    if flags.get("priority-class") == "false":
        reading.assumed.append(PRIORITY_CLASS_OFF)
    if flags.get("scheduler-sharding-mode", "none") != "none":
        reading.unmodelled.append("Volcano's flag --scheduler-sharding-mode")
    names = flags.get(str(_NAMES.key)) or _NAMES.default
    return {
        "scheduler_names": tuple(name.strip() for name in names.split(",")),
        "percentage": _number(reading, _PERCENTAGE),
        "min_nodes": _number(reading, _MIN_NODES),
        "min_percentage": _number(reading, _MIN_PERCENTAGE),
    }


def _number(reading: Reading, flag: Argument) -> int:
    name, default = str(flag.key), int(for_release(flag.default, reading.release))
    written, value = reading.flags.get(name), default
    if written is not None and re.fullmatch(r"[-+]?[0-9]{1,9}", written):
        value = int(written)
    elif written is not None:
        reading.remarks.append(
            Remark(FATAL, "error", f"The flag --{name} must be a whole number, not {written!r:.40}.")
        )
    origin: Any = "default" if written is None else "written"
    reading.settings.append(Setting(key=f"--{name}", used=value, written=written, origin=origin))

    def set_flag(number: int) -> Change:
        if not 0 <= number <= (flag.high or number):
            raise InputError(
                f"it must be from 0 to {flag.high}" if flag.high else "it cannot be negative", place=f"--{name}"
            )

        def others(flags: dict[str, str]) -> dict[str, str]:
            return {key: each for key, each in flags.items() if key.lstrip("-") != name}

        return lambda setup: structs.replace(setup, flags={**others(dict(setup.flags)), name: str(number)})

    control = Control(
        id=f"flags.{name}",
        kind="number",
        label=flag.label,
        section="Sampling",
        value=value,
        default=default,
        low=0,
        high=flag.high,
        advanced=not flag.note,
        note=flag.note,
    )
    reading.offer(control, set_flag)
    return value
