"""The `rescheduling` plugin's arguments. `controllers/shuffle.py` acts on them."""

from collections.abc import Iterator
from typing import Any

from scheduler.config.arguments import Argument, Arguments, DocRow, Field, intended_value
from scheduler.config.controls import Slider
from scheduler.config.reader import ConfigCure, ConfigCursor
from scheduler.schedulers.volcano.plugins.base import SOURCE, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.fields import Duration
from scheduler.schedulers.volcano.plugins.usage import check_metrics

_STRATEGY = "lowNodeUtilization"
_LIMITS = ("thresholds", "targetThresholds")


class _Strategies(Field):
    """rescheduling's `strategies`, each with both sets of thresholds filled in, in percent."""

    def documented(self) -> Iterator[DocRow]:
        yield DocRow("strategies[].name", _STRATEGY)
        for limit in _LIMITS:
            yield from (DocRow(f"strategies[].params.{limit}.{name}", 100) for name in ("cpu", "memory"))

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> list[dict[str, Any]]:
        cursor = arguments.declare("strategies")
        strategies = []
        for item in cursor.items() or [cursor[0]]:
            if item.written and item["name"].text != _STRATEGY:
                item["name"].unknown_name("rescheduling strategy", [_STRATEGY])
                continue
            strategies.append({"name": _STRATEGY, "params": {key: _limits(item["params"][key]) for key in _LIMITS}})
        arguments.store(("strategies",), strategies)
        return strategies


def _limits(cursor: ConfigCursor) -> dict[str, int]:
    limits = {"cpu": 100, "memory": 100}
    entries = cursor.entries()
    for name, entry in entries.items():
        if not entry.holds(int):
            intended = intended_value(entry.value, int)
            cure = None if intended is None else ConfigCure(f"Write {intended}.", entry.put(intended))
            entry.fatal(f"`{name}` is {entry.shown}. Volcano crashes on a threshold that is not a whole number.", cure)
        elif name in limits:
            limits[name] = entry.value
        elif name != "pods":
            entry.unknown_key(limits, entries)
    for name, limit in limits.items():
        cursor[name].record(limit)
    return limits


RESCHEDULING = VolcanoPlugin(
    SOURCE,
    "Offers the pods of busy nodes to the shuffle action.",
    arguments=(
        Duration("interval", "5m", label="Interval", on_invalid="fatal"),
        Argument("metricsPeriod", "5m", label="Period of the metrics", on_invalid="fatal"),
        _Strategies(),
    ),
    hooks=("Victim",),
    check=check_metrics,
)
