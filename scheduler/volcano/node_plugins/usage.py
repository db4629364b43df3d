"""usage, which was rewritten in 1.8.2."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from scheduler.config.arguments import Argument, Arguments, Documented, Field, Standing
from scheduler.config.controls import Slider
from scheduler.config.entries import Entry, PluginEntry
from scheduler.config.reading import Mend, Place
from scheduler.config.versions import Release, Span
from scheduler.filters.usage import UsageThresholds
from scheduler.scorers.usage import LeastLoaded
from scheduler.volcano.node_plugins.context import Derived

_NEW = Span(since=(1, 8, 2), always_in="cce")
_OLD = Span(before=(1, 8, 2), flavour="upstream")
_KEYS, _OLD_KEYS = ("cpu", "mem"), ("CPUUsageAvg.5m", "MEMUsageAvg.5m")
_SOURCES = ("prometheus", "prometheus_adaptor", "elasticsearch")


class _WholePercent(Argument):
    def use(self, place: Place, arguments: Arguments, default: Any) -> tuple[Any, str]:
        if place.node and not place.written:
            cause = f"`{'.'.join(self.steps)}` has no value. {arguments.reading.who} uses 0 instead."
            place.report("weight-ignored", "warning", cause, Mend(f"Write {default}.", place.put(default)))
            return 0, cause
        return super().use(place, arguments, default)


class _AnyPercent(Argument):
    def use(self, place: Place, arguments: Arguments, default: Any) -> tuple[Any, str]:
        with suppress(ValueError):
            return float(place.value if place.holds(str) else ""), ""
        return super().use(place, arguments, default)


@dataclass(frozen=True, eq=False)
class _Threshold(Field):
    key: str
    old_key: str

    def _forms(self) -> tuple[Argument, Argument]:
        return (
            _WholePercent(("thresholds", self.key), 80, span=_NEW, unfit="zero"),
            _AnyPercent(("thresholds", self.old_key), 100.0, span=_OLD, unfit="zero", standing=Standing.SOURCE),
        )

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        new, old = self._forms()
        used, other = (new, old) if arguments.release in _NEW else (old, new)
        arguments.claim(*other.steps, span=other.span)
        return used.read(arguments, slider, scorer)

    def documented(self) -> Iterator[Documented]:
        for each in self._forms():
            yield from each.documented()


def _has_metrics(arguments: Arguments) -> bool:
    metrics = arguments.reading.config["metrics"]
    kind, address = metrics["type"].text, metrics["address"].text
    if arguments.release in _OLD:
        return bool(address)
    return kind in _SOURCES and bool(address or kind == "prometheus_adaptor")


def check_metrics(arguments: Arguments, config: Any) -> None:
    """For any plugin that goes by nodes' load."""
    if _has_metrics(arguments):
        return
    who, metrics = arguments.reading.who, arguments.reading.config["metrics"]
    cause = f"{arguments.plugin} does nothing, because {who} collects no metrics: the top-level `metrics` needs "
    cause += "an `address`." if arguments.release in _OLD else f"a `type` ({', '.join(_SOURCES)})"
    mend = Mend("Give the address of your Prometheus in `metrics.address`.")
    if arguments.release in _NEW:
        cause += " and, for any but prometheus_adaptor, an `address`."
        if metrics["type"].text not in _SOURCES:
            kind = "prometheus" if metrics["address"].text else "prometheus_adaptor"
            mend = Mend(f"Set `metrics.type` to `{kind}`, if the cluster runs it.", metrics["type"].put(kind))
    metrics.report("plugin-idle", "warning", cause, mend)


def threshold_keys(release: Release) -> tuple[str, str]:
    """For CPU and for memory."""
    return _KEYS if release in _NEW else _OLD_KEYS


def _check(arguments: Arguments, config: Any) -> None:
    who, thresholds = arguments.reading.who, arguments.place["thresholds"]
    check_metrics(arguments, config)
    if thresholds.written and not thresholds.holds(dict):
        thresholds.report("value-ignored", "warning", f"`thresholds` must be a mapping, so {who} uses its defaults.")
    if not arguments.read(_CPU) + arguments.read(_MEMORY):
        cause = "`cpu.weight` and `memory.weight` add up to 0, so no node that has metrics gets a score at all."
        place = arguments.place["cpu.weight"]
        place.report("weight-ignored", "error", cause, Mend("Give one a weight.", place.put(1)))
        arguments.reading.unmodelled.append("usage's weights add up to 0: Volcano's scores are then not numbers")


_CPU = Argument("cpu.weight", 1, span=_NEW)
_MEMORY = Argument("memory.weight", lambda release: int(release in _NEW), span=_NEW)
_FED = Derived(_has_metrics)

USAGE = PluginEntry(
    Standing.RECORDED,
    "Prefers the nodes with the least real load, and keeps pods off those above a threshold.",
    filters={
        "usage": Entry(
            UsageThresholds,
            when=_FED,
            cpu=_Threshold(_KEYS[0], _OLD_KEYS[0]),
            memory=_Threshold(_KEYS[1], _OLD_KEYS[1]),
        )
    },
    scorers={
        "usage": Entry(
            LeastLoaded,
            when=_FED,
            weight=Argument("usage.weight", lambda release: 5 if release in _NEW else 1),
            cpu=_CPU,
            memory=_MEMORY,
        )
    },
    check=_check,
)
