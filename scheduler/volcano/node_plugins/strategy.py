"""resource-strategy-fit. It decodes its arguments into structs: a field's case is free, and a wrong type is fatal."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from scheduler.config.arguments import (
    Argument,
    Arguments,
    Documented,
    Field,
    Key,
    Standing,
    resource_label,
    split_names,
)
from scheduler.config.controls import Slider
from scheduler.config.entries import Entry, PluginEntry
from scheduler.config.reading import Change, Mend, Place
from scheduler.config.versions import Span
from scheduler.filters.proportional import Proportional
from scheduler.scorers.strategy import LEAST, MOST, ResourceStrategyFit, Strategy
from scheduler.volcano.node_plugins.context import Derived

_NAME = "resource-strategy-fit"
_DEFAULTS: dict[str, Strategy] = {"cpu": (LEAST, 1), "memory": (LEAST, 1)}


class _Decoded(Argument):
    """A value of the wrong type ends the process, though one that is only out of bounds falls back."""

    def use(self, place: Place, arguments: Arguments, default: Any) -> tuple[Any, str]:
        if place.node and not place.written and type(default) in (int, float) and self.low == 0:
            return type(default)(), ""
        numbers = (int, float)
        suits = type(place.value) in (numbers if type(default) in numbers else (type(default),))
        declared = replace(self, truncates=type(default) is int, unfit="default" if suits else "fatal")
        return Argument.use(declared, place, replace(arguments, quoted_booleans=False), default)


def _spelt(arguments: Arguments, under: Key, field: str) -> Key:
    written = arguments.place.at(under).entries()
    return (*under, field if field in written else next((k for k in written if k.lower() == field.lower()), field))


def _mapping(arguments: Arguments, key: Key) -> dict[str, Place]:
    place = arguments.place.at(key)
    if not place.entries():
        arguments.claim(*key)
    if place.written and not place.holds(dict):
        cause = f"`{'.'.join(key)}` is {place.shown}, but must be a mapping. {arguments.reading.who} stops on it."
        place.fatal(cause)
    return place.entries()


class _Resources(Field):
    def documented(self) -> Iterator[Documented]:
        yield Documented("resources.NAME.type", LEAST)
        yield Documented("resources.NAME.weight", 1)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, Strategy]:
        written = _mapping(arguments, ("resources",))
        strategies = {} if written else dict(_DEFAULTS)
        for name, place in written.items():
            _mapping(arguments, key := ("resources", name))
            label = resource_label(name)
            kind = _Decoded(_spelt(arguments, key, "type"), LEAST, choices=(LEAST, MOST), label=f"{label} strategy")
            weight = _Decoded(_spelt(arguments, key, "weight"), 1, low=1, label=label)
            strategy = kind.read(arguments, None, scorer), weight.read(arguments, slider, scorer)
            if name == "*" or "*" in name[:-1]:
                cause = f"{arguments.reading.who} drops `{name}`: a `*` must stand once, at the end, after a prefix."
                place.report("value-ignored", "warning", cause, Mend(f"Remove `{name}`.", place.drop()))
                place.record(None, cause)
            else:
                strategies[name] = strategy
        prefixes = tuple(name[:-1] for name in strategies if name.endswith("*"))
        for name in (*_DEFAULTS, *arguments.reading.accelerators()):
            if name not in written and not name.startswith(prefixes):
                _offer_unwritten(arguments, name, slider, scorer)
        return strategies


def _offer_unwritten(arguments: Arguments, name: str, slider: Slider | None, scorer: str) -> None:
    place, label = arguments.place["resources"], resource_label(name)
    counts = not place.entries() and name in _DEFAULTS

    def setter(field: str) -> Callable[[Any], Change]:
        def change(value: Any) -> Change:
            entry = {"type": LEAST, "weight": 1, field: value}
            if place.entries():
                return place[name].put(entry)
            # Writing one resource would otherwise end the default for the others.
            return place.put({each: {"type": LEAST, "weight": 1} for each in _DEFAULTS} | {name: entry})

        return change

    common = {"scorer": scorer, "note": "" if counts else f"`{name}` is not under `resources`, so it does not count."}
    kind, key = LEAST if counts else None, f"resources.{name}"
    choice = {"kind": "choice", "choices": (LEAST, MOST), "value": kind, "default": kind, "advanced": True}
    arguments.offer(f"{key}.type", setter("type"), label=f"{label} strategy", **choice, **common)
    if slider:
        weight = {"kind": "slider", "value": int(counts), "default": int(counts), "low": int(counts)}
        arguments.offer(f"{key}.weight", setter("weight"), label=label, high=slider.high, **weight, **common)


class _Policy(Field):
    """A block with `enable`, a comma-separated `resources`, and a mapping of numbers for those resources."""

    def __init__(self, key: str, label: str, numbers: str, suffixes: tuple[str, ...], default: float) -> None:
        self.key, self.label, self.numbers, self.suffixes, self.default = key, label, numbers, suffixes, default

    def documented(self) -> Iterator[Documented]:
        yield Documented(f"{self.key}.enable", False, Standing.SOURCE)
        yield Documented(f"{self.key}.resources", "", Standing.SOURCE)
        for suffix in self.suffixes:
            yield Documented(f"{self.key}.{self.numbers}.NAME{suffix}", self.default, Standing.SOURCE)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, tuple[Any, ...]] | None:
        """Each listed resource's numbers, or None if it is off."""
        _mapping(arguments, block := (self.key,))
        switch = _Decoded(_spelt(arguments, block, "enable"), False, label=self.label)
        listed = _Decoded(_spelt(arguments, block, "resources"), "", label=f"{self.label}: resources")
        on, names = switch.read(arguments, None, ""), split_names(listed.read(arguments, None, ""))
        written = _mapping(arguments, under := _spelt(arguments, block, self.numbers))
        wanted = [name + suffix for name in names for suffix in self.suffixes]
        numbers = {}
        for key in dict.fromkeys([*wanted, *written]):
            number = _Decoded((*under, key), self.default, low=0, label=f"{self.label}: {key}" * (key in wanted))
            numbers[key] = number.read(arguments, None, scorer)
            if key not in wanted:
                cause = f"`{key}` belongs to no resource in `{self.key}.resources`, so it does not count."
                written[key].report("weight-ignored", "warning", cause, Mend("Remove it.", written[key].drop()))
                written[key].record(None, cause)
        return {name: tuple(numbers[name + suffix] for suffix in self.suffixes) for name in names} if on else None


class _ScarceWeight(Field):
    def documented(self) -> Iterator[Documented]:
        yield Documented("sra.weight", 0, Standing.SOURCE)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> int:
        on = arguments.read(_SRA, None, scorer) is not None
        declared = _Decoded(_spelt(arguments, ("sra",), "weight"), 0, low=0)
        weight: int = declared.read(arguments, slider if on else None, scorer)
        if on and not weight:
            place, cause = arguments.place.at(declared.steps), "sra is enabled, but scores nothing without a `weight`."
            place.report("plugin-idle", "warning", cause, Mend("Set `sra.weight`.", place.put(10)))
        return weight if on else 0


def _scarce(arguments: Arguments) -> dict[str, int]:
    return {name: weight for name, (weight,) in (arguments.read(_SRA) or {}).items()}


_SRA = _Policy("sra", "Spare scarce resources", "resourceWeight", ("",), 1)
_RESERVES = _Policy("proportional", "Reserve for idle devices", "resourceProportion", (".cpu", ".memory"), 1.0)

RESOURCE_STRATEGY_FIT = PluginEntry(
    Standing.RECORDED,
    "Packs some resources and spreads others, and can keep other pods away from scarce ones.",
    span=Span(since=(1, 13)),
    filters={"proportional": Entry(Proportional, when=_RESERVES, reserves=_RESERVES)},
    scorers={
        _NAME: Entry(
            ResourceStrategyFit,
            fit_weight=_Decoded("resourceStrategyFitWeight", 10, low=0),
            resources=_Resources(),
            scarce_weight=_ScarceWeight(),
            scarce=Derived(_scarce, (_SRA,)),
        )
    },
)
