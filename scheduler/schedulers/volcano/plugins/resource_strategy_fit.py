"""The `resource-strategy-fit` plugin's arguments. Mirrors `resource_strategy_fit.go`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from scheduler.config.arguments import Argument, Arguments, DocRow, Field, Key, resource_label, split_names
from scheduler.config.controls import Slider
from scheduler.config.entries import Entry
from scheduler.config.reader import Change, ConfigCure, ConfigCursor
from scheduler.config.versions import Span
from scheduler.plugins.resourcestrategyfit import LEAST, MOST, Proportional, ResourceStrategyFit, Strategy
from scheduler.schedulers.volcano.plugins.base import RECORDED, SOURCE, VolcanoPlugin
from scheduler.schedulers.volcano.plugins.fields import Derived

_DEFAULTS: dict[str, Strategy] = {"cpu": (LEAST, 1), "memory": (LEAST, 1)}


class _Decoded(Argument):
    """An argument that Volcano decodes into a struct. A wrong type is fatal, but a value out of range falls back."""

    def effective_value(self, cursor: ConfigCursor, arguments: Arguments, default: Any) -> tuple[Any, str]:
        if cursor.node and not cursor.written and type(default) in (int, float) and self.low == 0:
            return type(default)(), ""
        numbers = (int, float)
        suits = type(cursor.value) in (numbers if type(default) in numbers else (type(default),))
        declared = replace(self, truncates=type(default) is int, on_invalid="default" if suits else "fatal")
        return Argument.effective_value(declared, cursor, replace(arguments, quoted_booleans=False), default)


def _key_as_written(arguments: Arguments, under: Key, field: str) -> Key:
    """The key of a struct's field as the config spells it, since decoding ignores case."""
    written = arguments.cursor.at(under).entries()
    matches = (key for key in written if key.lower() == field.lower())
    return (*under, field if field in written else next(matches, field))


def _mapping(arguments: Arguments, key: Key) -> dict[str, ConfigCursor]:
    cursor = arguments.cursor.at(key)
    if not cursor.entries():
        arguments.declare(*key)
    if cursor.written and not cursor.holds(dict):
        title = arguments.reader.full_title
        cursor.fatal(f"`{'.'.join(key)}` is {cursor.shown}, but must be a mapping. {title} stops on it.")
    return cursor.entries()


class _Resources(Field):
    def documented(self) -> Iterator[DocRow]:
        yield DocRow("resources.NAME.type", LEAST)
        yield DocRow("resources.NAME.weight", 1)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, Strategy]:
        written = _mapping(arguments, ("resources",))
        strategies = {} if written else dict(_DEFAULTS)
        for name, cursor in written.items():
            _mapping(arguments, key := ("resources", name))
            label = resource_label(name)
            type_key = _key_as_written(arguments, key, "type")
            kind = _Decoded(type_key, LEAST, choices=(LEAST, MOST), label=f"{label} strategy")
            weight = _Decoded(_key_as_written(arguments, key, "weight"), 1, low=1, label=label)
            strategy = kind.read(arguments, None, scorer), weight.read(arguments, slider, scorer)
            if name == "*" or "*" in name[:-1]:
                cause = f"{cursor.reader.full_title} drops `{name}`: a `*` must stand once, at the end, after a prefix."
                cursor.report_ignored("value-ignored", cause, cursor.cure_drop(f"Remove `{name}`."))
            else:
                strategies[name] = strategy
        prefixes = tuple(name[:-1] for name in strategies if name.endswith("*"))
        for name in (*_DEFAULTS, *arguments.reader.extended_resources()):
            if name not in written and not name.startswith(prefixes):
                _offer_unwritten(arguments, name, slider, scorer)
        return strategies


def _offer_unwritten(arguments: Arguments, name: str, slider: Slider | None, scorer: str) -> None:
    cursor, label = arguments.cursor["resources"], resource_label(name)
    counts = not cursor.entries() and name in _DEFAULTS

    def put(field: str, value: Any) -> Change:
        entry = {"type": LEAST, "weight": 1, field: value}
        if cursor.entries():
            return cursor[name].put(entry)
        # Writing any resource switches the defaults off, so those are written out too.
        return cursor.put({default: {"type": LEAST, "weight": 1} for default in _DEFAULTS} | {name: entry})

    common = {"scorer": scorer, "note": "" if counts else f"`{name}` is not under `resources`, so it does not count."}
    kind, key = LEAST if counts else None, f"resources.{name}"
    choice = {"kind": "choice", "choices": (LEAST, MOST), "value": kind, "default": kind, "advanced": True}
    arguments.offer(f"{key}.type", partial(put, "type"), label=f"{label} strategy", **choice, **common)
    if slider:
        weight = {"kind": "slider", "value": int(counts), "default": int(counts), "low": int(counts)}
        arguments.offer(f"{key}.weight", partial(put, "weight"), label=label, high=slider.high, **weight, **common)


class _Policy(Field):
    """A block with `enable`, a comma-separated `resources`, and a mapping of numbers for those resources."""

    def __init__(self, key: str, label: str, numbers: str, suffixes: tuple[str, ...], default: float) -> None:
        self.key, self.label, self.numbers, self.suffixes, self.default = key, label, numbers, suffixes, default

    def documented(self) -> Iterator[DocRow]:
        yield DocRow(f"{self.key}.enable", False, SOURCE)
        yield DocRow(f"{self.key}.resources", "", SOURCE)
        for suffix in self.suffixes:
            yield DocRow(f"{self.key}.{self.numbers}.NAME{suffix}", self.default, SOURCE)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, tuple[Any, ...]] | None:
        """Each listed resource's numbers, or None if the block is not enabled."""
        _mapping(arguments, block := (self.key,))
        switch = _Decoded(_key_as_written(arguments, block, "enable"), False, label=self.label)
        listed = _Decoded(_key_as_written(arguments, block, "resources"), "", label=f"{self.label}: resources")
        on, names = switch.read(arguments, None, ""), split_names(listed.read(arguments, None, ""))
        written = _mapping(arguments, under := _key_as_written(arguments, block, self.numbers))
        wanted = [name + suffix for name in names for suffix in self.suffixes]
        numbers = {}
        for key in dict.fromkeys([*wanted, *written]):
            number = _Decoded((*under, key), self.default, low=0, label=f"{self.label}: {key}" * (key in wanted))
            numbers[key] = number.read(arguments, None, scorer)
            if key not in wanted:
                cause = f"`{key}` belongs to no resource in `{self.key}.resources`, so it does not count."
                written[key].report_ignored("weight-ignored", cause, written[key].cure_drop())
        return {name: tuple(numbers[name + suffix] for suffix in self.suffixes) for name in names} if on else None


class _ScarceWeight(Field):
    def documented(self) -> Iterator[DocRow]:
        yield DocRow("sra.weight", 0, SOURCE)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> int:
        on = arguments.read(_SRA, None, scorer) is not None
        declared = _Decoded(_key_as_written(arguments, ("sra",), "weight"), 0, low=0)
        weight: int = declared.read(arguments, slider if on else None, scorer)
        if on and not weight:
            cursor = arguments.cursor.at(declared.steps)
            cause = "sra is enabled, but scores nothing without a `weight`."
            cursor.warn("plugin-idle", cause, ConfigCure("Set `sra.weight`.", cursor.put(10)))
        return weight if on else 0


_SRA = _Policy("sra", "Spare scarce resources", "resourceWeight", ("",), 1)
_RESERVES = _Policy("proportional", "Reserve for idle devices", "resourceProportion", (".cpu", ".memory"), 1.0)
_SCARCE = Derived(lambda arguments: {name: weight for name, (weight,) in (arguments.read(_SRA) or {}).items()}, (_SRA,))

RESOURCE_STRATEGY_FIT = VolcanoPlugin(
    RECORDED,
    "Packs some resources and spreads others, and can keep other pods away from scarce ones.",
    span=Span(since=(1, 13)),
    filters={"proportional": Entry(Proportional, when=_RESERVES, reserves=_RESERVES)},
    scorers={
        "resource-strategy-fit": Entry(
            ResourceStrategyFit,
            fit_weight=_Decoded("resourceStrategyFitWeight", 10, low=0),
            resources=_Resources(),
            scarce_weight=_ScarceWeight(),
            scarce=_SCARCE,
        )
    },
)
