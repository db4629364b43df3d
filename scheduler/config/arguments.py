"""Arguments as data. One declaration gives an argument's reading, default, control, findings and row in the docs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from typing import Any, Literal, NamedTuple

from scheduler import limits
from scheduler.config.controls import Control, Slider
from scheduler.config.reading import Change, Mend, Place, Reading, closest, together
from scheduler.config.rendering import inline
from scheduler.config.tree import typed
from scheduler.config.versions import ALWAYS, Release, Span

Key = tuple[str, ...]

_GO_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_GO_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)
KINDS = {int: "a whole number without quotes", float: "a number without quotes", bool: "true or false", str: "text"}
KINDS |= {list: "a list", dict: "a mapping"}


class Standing(Enum):
    RECORDED = "held against recordings"
    SOURCE = "read from source"
    VENDOR = "from a vendor's documents"
    UNMODELLED = "not modelled"


class Documented(NamedTuple):
    key: str
    default: Any = None
    """A value, or a function of the release."""
    standing: Standing | None = None
    """None is its plugin's."""
    span: Span = ALWAYS


def for_release(value: Any, release: Release) -> Any:
    """Wherever a table takes a value, it takes a function of the release too."""
    return value(release) if callable(value) else value


@dataclass
class Arguments:
    """One plugin's arguments while they are read."""

    place: Place
    plugin: str
    _: KW_ONLY
    id_prefix: str = ""
    group: str = ""
    strict: bool = False
    """Whether an unknown key stops the scheduler."""
    whole_floats: bool = False
    """Whether 10.0 passes for 10, as it does once YAML has been turned into JSON."""
    quoted_booleans: bool = False
    values: dict[str, Any] = field(default_factory=dict)
    """What the scheduler will use, in the config's own shape."""
    known: dict[Key, Span] = field(default_factory=dict)
    _read: dict["Field", Any] = field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        return self.place.reading

    @property
    def release(self) -> Release:
        return self.reading.release

    def read(self, declared: "Field", slider: Slider | None = None, scorer: str = "") -> Any:
        """A field that several rules share is read, and reported on, once."""
        if declared not in self._read:
            self._read[declared] = declared.read(self, slider, scorer)
        return self._read[declared]

    def claim(self, *key: str, span: Span = ALWAYS) -> Place:
        """The place of a key that the plugin reads, with all that is under it."""
        if key not in self.known or self.release in span:
            self.known[key] = span
        return self.place.at(key)

    def keep(self, key: Key, value: Any) -> None:
        values = self.values
        for step in key[:-1]:
            values = values.setdefault(step, {})
        values[key[-1]] = value

    def offer(self, key: str, setter: Callable[[Any], Change], **control: Any) -> None:
        """Offer a control, whose id is the key with the plugin's name before it."""
        name = key if key.startswith(f"{self.plugin}.") else f"{self.plugin}.{key}"
        control.setdefault("section", "Weights" if control["kind"] == "slider" and control.get("scorer") else "Plugins")
        self.reading.offer(Control(id=self.id_prefix + name, group=self.group or self.plugin, **control), setter)

    def report_unread(self, under: Key = ()) -> None:
        depth = len(under)
        below = {key: span for key, span in self.known.items() if key[:depth] == under and len(key) > depth}
        read = {key[depth] for key, span in below.items() if self.release in span}
        parent = self.place.at(under)
        entries = parent.entries()
        if parent.written and not parent.holds(dict):
            cause = f"`{parent.path[-1]}` of {self.plugin} must be a mapping, not {parent.shown}."
            if self.strict or not under:
                parent.fatal(cause)
            else:
                parent.report("value-ignored", "warning", cause)
        for name, place in entries.items():
            key = (*under, name)
            if name in read:
                if key not in below:
                    self.report_unread(key)
            elif key in below and not self.strict:
                cause = f"{self.reading.who} does not read `{name}`, which exists {below[key]}."
                place.report("unknown-key", "warning", cause, Mend(f"Remove `{name}`.", place.drop()))
                place.record(None, cause)
            else:
                place.unknown_key(sorted(read), entries, fatal=self.strict)


class Field(ABC):
    """Something that a plugin reads from its arguments. Subclass it for a shape that `Argument` cannot state."""

    @abstractmethod
    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        """The value for the rule's field. `slider` is that field's annotation, and `scorer` its score's name."""

    @abstractmethod
    def documented(self) -> Iterator[Documented]: ...


@dataclass(frozen=True, eq=False)
class Argument(Field):
    """One value, whose type is its default's."""

    key: str | Key
    """Several steps for a nested one: `("thresholds", "cpu")`."""
    default: Any
    _: KW_ONLY
    span: Span = ALWAYS
    standing: Standing | None = None
    """If it is not the plugin's. An unmodelled argument is listed in results when it is not at its default."""
    decisive: bool = True
    """Whether an unmodelled one withholds verdicts in every run. If not, its scheduler says in which."""
    label: str = ""
    """Gives a control to an argument whose field has no `Slider`."""
    slider: Slider | None = None
    """For an argument that no rule's field annotates."""
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    unfit: Literal["default", "zero", "fatal"] = "default"
    """What the scheduler makes of a value of the wrong type, or outside `low`, `high` or `choices`."""
    truncates: bool = False
    """Whether a fraction is cut to a whole number."""
    convert: Callable[[Any], Any] | None = None
    """From the config's value to the field's."""
    note: str = ""

    @property
    def steps(self) -> Key:
        return (self.key,) if isinstance(self.key, str) else self.key

    def documented(self) -> Iterator[Documented]:
        yield Documented(".".join(self.steps), self.default, self.standing, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        place = arguments.claim(*self.steps, span=self.span)
        value = default = for_release(self.default, arguments.release)
        if arguments.release in self.span:
            value, ignored = self.use(place, arguments, default)
            place.record(value, ignored)
            if self.standing is not Standing.UNMODELLED:
                self._offer(place, arguments, slider or self.slider, scorer, value, ignored)
            elif value != default:
                listed = arguments.reading.unmodelled if self.decisive else arguments.reading.assumed
                listed.append(argument_feature(arguments.plugin, ".".join(self.steps)))
        arguments.keep(self.steps, value)
        return self.convert(value) if self.convert else value

    def use(self, place: Place, arguments: Arguments, default: Any) -> tuple[Any, str]:
        """The value that the scheduler uses and, if that is not the one written, why; which is also reported."""
        if not place.written:
            return default, ""
        kind, name = type(default), ".".join(self.steps)
        value = _as_kind(place.value, kind, arguments)
        fault = f"must be {KINDS[kind]}" if value is None else self._out_of_bounds(value)
        if not fault:
            return value, ""
        meant = meant_as(place.value, kind) if value is None else value
        mend = None
        if meant is not None and (meant := self._nearest(meant)) is not None:
            mend = Mend(f"Write `{name}: {inline(meant, in_flow=False)}`.", place.put(meant))
        cause = f"`{name}` is {place.shown}, but {fault}"
        if self.truncates and place.holds(float) and math.isfinite(place.value):
            used = int(place.value)
            if used == place.value and not self._out_of_bounds(used):
                return used, ""
            used = default if self._out_of_bounds(used) else used
        elif self.unfit == "fatal" or (self.truncates and value is None):
            place.fatal(f"{cause}. {arguments.reading.who} stops on it.", mend)
            return default, cause
        else:
            used = kind() if self.unfit == "zero" else default
        cause += f". {arguments.reading.who} uses {inline(used)} instead."
        place.report("weight-ignored" if kind in (int, float) else "value-ignored", "warning", cause, mend)
        return used, cause

    def _nearest(self, value: Any) -> Any:
        """The value within bounds that is nearest to it, if one is near."""
        if not self._out_of_bounds(value):
            return value
        if self.choices:
            return closest(value, self.choices) or None
        return self.low if self.low is not None and value < self.low else self.high

    def _out_of_bounds(self, value: Any) -> str:
        if self.choices and value not in self.choices:
            return f"must be one of {', '.join(filter(None, self.choices))}"
        if self.low is not None and value < self.low:
            return f"must be at least {self.low}"
        return f"must be at most {self.high}" if self.high is not None and value > self.high else ""

    def _offer(
        self, place: Place, arguments: Arguments, slider: Slider | None, scorer: str, value: Any, why: str
    ) -> None:
        if not slider and not self.label:
            return
        kind = {bool: "switch", str: "choice" if self.choices else "text"}.get(type(value), "number")
        arguments.offer(
            ".".join(self.steps),
            place.put,
            kind="slider" if slider else kind,
            label=self.label or (slider.label if slider else ""),
            value=value,
            default=for_release(self.default, arguments.release),
            low=slider.low if slider else self.low,
            high=slider.high if slider else self.high,
            choices=self.choices,
            scorer=scorer,
            advanced=not slider,
            note=why or self.note,
            line=place.line,
        )


def argument_feature(plugin: str, key: str) -> str:
    """How a result names an argument that is not modelled."""
    return f"{plugin}'s argument {key}"


def _as_kind(value: Any, kind: type, arguments: Arguments) -> Any:
    """The value as the scheduler takes it for that type, or None if it does not."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if type(value) is kind:
        return value
    if kind is float and type(value) is int:
        return float(value)
    if kind is int and type(value) is float and arguments.whole_floats and value.is_integer():
        return int(value)
    if kind is bool and isinstance(value, str) and arguments.quoted_booleans:
        return _GO_BOOLEANS.get(value)
    return None


def meant_as(value: Any, kind: type) -> Any:
    """What a value of the wrong type was surely meant to be, if that is plain."""
    if kind is str:
        return ", ".join(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else None
    if isinstance(value, str):
        value = typed(value.strip())
    if kind in (int, float) and type(value) in (int, float) and math.isfinite(value):
        return math.floor(value + 0.5) or int(value > 0) if kind is int else value
    return value if type(value) is kind else None


def resource_label(resource: str) -> str:
    return {"cpu": "CPU", "memory": "Memory"}.get(resource, resource)


def split_names(text: str) -> list[str]:
    limits.LISTED_NAMES.check(text.count(",") + 1)
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


@dataclass(frozen=True, eq=False)
class PerResource(Field):
    """Weights as `PREFIX.cpu`, `PREFIX.memory`, and `PREFIX.resources.NAME` for the names in `PREFIX.resources`."""

    prefix: str
    default: Mapping[str, int]
    span: Span = ALWAYS
    slider: Slider | None = None
    standing: Standing | None = None

    def documented(self) -> Iterator[Documented]:
        for name, weight in self.default.items():
            yield Documented(f"{self.prefix}.{name}", weight, self.standing, self.span)
        yield Documented(f"{self.prefix}.resources", "", self.standing, self.span)
        yield Documented(f"{self.prefix}.resources.NAME", 1, self.standing, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, int]:
        slider, key = slider or self.slider, f"{self.prefix}.resources"

        def weight(key: str, name: str, default: int) -> int:
            argument = Argument(key, default, span=self.span, low=0, label=resource_label(name))
            return int(argument.read(arguments, slider, scorer))

        weights = {name: weight(f"{self.prefix}.{name}", name, default) for name, default in self.default.items()}
        listed = split_names(Argument(key, "", span=self.span).read(arguments, None, ""))
        weights |= {name: weight(f"{key}.{name}", name, 1) for name in listed if name not in weights}
        if arguments.release in self.span:
            written = [each.removeprefix(f"{key}.") for each in arguments.place.entries() if each.startswith(f"{key}.")]
            for name in dict.fromkeys([*written, *arguments.reading.accelerators()]):
                if name not in weights:
                    self._unlisted(arguments, name, listed, slider, scorer)
        return weights

    def _unlisted(
        self, arguments: Arguments, name: str, listed: Sequence[str], slider: Slider | None, scorer: str
    ) -> None:
        key = f"{self.prefix}.resources"
        names, place = arguments.place[key], arguments.claim(f"{key}.{name}")
        meant = listed or split_names(meant_as(names.value, str) or "")
        enlist = names.put(", ".join(dict.fromkeys([*meant, name])))
        note = f"`{name}` is not in the text of `{key}`, so it does not count."
        if place.written:
            place.report("weight-ignored", "warning", note, Mend(f"List `{name}` in `{key}`.", enlist))
            place.record(0, note)
        if slider:
            arguments.offer(
                f"{key}.{name}",
                lambda value: together(enlist, place.put(value)),
                kind="slider",
                label=name,
                value=0,
                default=0,
                low=0,
                high=slider.high,
                scorer=scorer,
                note=note,
                line=place.line,
            )
