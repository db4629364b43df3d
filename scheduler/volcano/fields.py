"""Arguments of Volcano's whose shape is their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scheduler.config.arguments import Argument, Arguments, Documented, Field, Standing, meant_as
from scheduler.config.controls import Slider
from scheduler.config.reading import Mend, Place
from scheduler.config.versions import ALWAYS, Span
from scheduler.errors import InputError
from scheduler.model.durations import parse_duration

_STRATEGY = "lowNodeUtilization"
_LIMITS = ("thresholds", "targetThresholds")


@dataclass(frozen=True, eq=False)
class Passed(Field):
    """A real key that only tunes something unmodelled, which results list by itself where it matters."""

    key: str
    span: Span = ALWAYS
    family: bool = False
    """Whether keys that go on from it after a dot are real too."""

    def documented(self) -> Iterator[Documented]:
        yield Documented(self.key, None, Standing.UNMODELLED, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> None:
        kin = [key for key in arguments.place.entries() if self.family and key.startswith(f"{self.key}.")]
        for key in (self.key, *kin):
            place = arguments.claim(key, span=self.span)
            if place.written and arguments.release in self.span:
                place.record(place.value)
                arguments.keep((key,), place.value)


class Duration(Argument):
    """Text such as `1h30m`. Volcano falls back on the default for any other."""

    def use(self, place: Place, arguments: Arguments, default: Any) -> tuple[Any, str]:
        value, ignored = super().use(place, arguments, default)
        if ignored or value == default:
            return value, ignored
        try:
            parse_duration(value)
        except InputError as error:
            cause = f"`{self.key}` is ignored: {error.cause}."
            place.report("value-ignored", "warning", cause)
            return default, cause
        return value, ""


class Strategies(Field):
    """rescheduling's `strategies`, each with both sets of thresholds filled in, in percent."""

    def documented(self) -> Iterator[Documented]:
        yield Documented("strategies[].name", _STRATEGY)
        for limit in _LIMITS:
            yield from (Documented(f"strategies[].params.{limit}.{name}", 100) for name in ("cpu", "memory"))

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> list[dict[str, Any]]:
        place = arguments.claim("strategies")
        strategies = []
        for item in place.items() or [place[0]]:
            if item.written and item["name"].text != _STRATEGY:
                item["name"].unknown_name("rescheduling strategy", [_STRATEGY])
                continue
            strategies.append({"name": _STRATEGY, "params": {each: _limits(item["params"][each]) for each in _LIMITS}})
        arguments.keep(("strategies",), strategies)
        return strategies


def _limits(place: Place) -> dict[str, int]:
    limits = {"cpu": 100, "memory": 100}
    entries = place.entries()
    for name, each in entries.items():
        if not each.holds(int):
            meant = meant_as(each.value, int)
            mend = None if meant is None else Mend(f"Write {meant}.", each.put(meant))
            each.fatal(f"`{name}` is {each.shown}. Volcano crashes on a threshold that is not a whole number.", mend)
        elif name in limits:
            limits[name] = each.value
        elif name != "pods":
            each.unknown_key(limits, entries)
    for name, limit in limits.items():
        place[name].record(limit)
    return limits
