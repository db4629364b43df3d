"""Plugin arguments. One declaration gives an argument's parsing, default, control, findings and row in the docs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from typing import Any, ClassVar, Literal, NamedTuple

from scheduler import limits
from scheduler.config.controls import Control, Slider
from scheduler.config.reader import Change, ConfigCure, ConfigCursor, ConfigReader, closest_match, combine
from scheduler.config.serializer import inline
from scheduler.config.versions import ALWAYS, Release, Span
from scheduler.formats.yaml_scalars import parse_plain_scalar

OUT_OF_TREE = "the out-of-tree plugin"

Key = tuple[str, ...]

_GO_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_GO_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)
TYPE_NAMES = {int: "a whole number without quotes", float: "a number without quotes", bool: "true or false"}
TYPE_NAMES |= {str: "text", list: "a list", dict: "a mapping"}


class SupportLevel(Enum):
    """The evidence behind a modelled feature."""

    RECORDED = "held against recordings"
    SOURCE = "read from source"
    VENDOR = "from a vendor's documents"
    UNMODELLED = "not modelled"


class DocRow(NamedTuple):
    """One argument's row in docs/modelled.md."""

    key: str
    default: Any = None
    """A value, or a function of the release."""
    support: SupportLevel | None = None
    """None means the plugin's own level."""
    span: Span = ALWAYS


def for_release(value: Any, release: Release) -> Any:
    """Evaluate a value from a plugin table, which may be a constant or a function of the release."""
    return value(release) if callable(value) else value


@dataclass
class Arguments:
    """One plugin's arguments while they are read."""

    cursor: ConfigCursor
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
    """The values that the scheduler will use, nested as in the config."""
    known: dict[Key, Span] = field(default_factory=dict)
    _read: dict["Field", Any] = field(default_factory=dict)

    @property
    def reader(self) -> ConfigReader:
        return self.cursor.reader

    @property
    def release(self) -> Release:
        return self.reader.release

    def read(self, declared: "Field", slider: Slider | None = None, scorer: str = "") -> Any:
        """Return a field's value. A field that several filters or scorers share is read, and reported on, once."""
        if declared not in self._read:
            self._read[declared] = declared.read(self, slider, scorer)
        return self._read[declared]

    def declare(self, *key: str, span: Span = ALWAYS) -> ConfigCursor:
        """Mark a key, and everything under it, as read by the plugin. Return its cursor."""
        if key not in self.known or self.release in span:
            self.known[key] = span
        return self.cursor.at(key)

    def store(self, key: Key, value: Any) -> None:
        values = self.values
        for step in key[:-1]:
            values = values.setdefault(step, {})
        values[key[-1]] = value

    def offer(self, key: str, setter: Callable[[Any], Change], **control: Any) -> None:
        """Offer a control whose id is the key, prefixed with the plugin's name."""
        name = key if key.startswith(f"{self.plugin}.") else f"{self.plugin}.{key}"
        control.setdefault("section", "Weights" if control["kind"] == "slider" and control.get("scorer") else "Plugins")
        self.reader.offer(Control(id=self.id_prefix + name, group=self.group or self.plugin, **control), setter)

    def report_unread(self, under: Key = ()) -> None:
        depth = len(under)
        below = {key: span for key, span in self.known.items() if key[:depth] == under and len(key) > depth}
        read = {key[depth] for key, span in below.items() if self.release in span}
        parent = self.cursor.at(under)
        entries = parent.entries()
        if parent.written and not parent.holds(dict):
            cause = f"`{parent.path[-1]}` of {self.plugin} must be a mapping, not {parent.shown}."
            if self.strict or not under:
                parent.fatal(cause)
            else:
                parent.warn("value-ignored", cause)
        for name, cursor in entries.items():
            key = (*under, name)
            if name in read:
                if key not in below:
                    self.report_unread(key)
            elif key in below and not self.strict:
                cause = f"{self.reader.full_title} does not read `{name}`, which exists {below[key]}."
                cursor.report_ignored("unknown-key", cause, cursor.cure_drop(f"Remove `{name}`."))
            else:
                cursor.unknown_key(sorted(read), entries, fatal=self.strict)


class Field(ABC):
    """Something that a plugin reads from its arguments. Subclass it for a shape that `Argument` cannot express."""

    doc_rows: ClassVar[tuple[DocRow, ...]]

    @abstractmethod
    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        """Return the value of a filter's or scorer's field. `slider` annotates the field; `scorer` names the score."""

    def documented(self) -> Iterator[DocRow]:
        return iter(self.doc_rows)


@dataclass(frozen=True, eq=False)
class Argument(Field):
    """A single value, which must have the type of its default."""

    key: str | Key
    """A tuple for a nested key: `("thresholds", "cpu")`."""
    default: Any
    _: KW_ONLY
    span: Span = ALWAYS
    support: SupportLevel | None = None
    """Overrides the plugin's level. Results list an unmodelled argument that is not at its default."""
    decisive: bool = True
    """Whether an unmodelled argument withholds verdicts in every run. If not, its scheduler decides in which runs."""
    label: str = ""
    """Gives a control to an argument whose field has no `Slider`."""
    slider: Slider | None = None
    """For an argument that no field of a filter or scorer annotates."""
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    on_invalid: Literal["default", "zero", "fatal"] = "default"
    """What the scheduler does with a value of the wrong type, or outside `low`, `high` or `choices`."""
    truncates: bool = False
    """Whether a fraction is cut to a whole number."""
    note: str = ""

    @property
    def steps(self) -> Key:
        return (self.key,) if isinstance(self.key, str) else self.key

    def documented(self) -> Iterator[DocRow]:
        yield DocRow(".".join(self.steps), self.default, self.support, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        cursor = arguments.declare(*self.steps, span=self.span)
        value = default = for_release(self.default, arguments.release)
        if arguments.release in self.span:
            value, ignored = self.effective_value(cursor, arguments, default)
            cursor.record(value, ignored)
            if self.support is not SupportLevel.UNMODELLED:
                if (slider := slider or self.slider) or self.label:
                    note = ignored or self.note
                    self.offer(arguments, value, cursor.put, slider, scorer=scorer, note=note, line=cursor.line)
            elif value != default:
                listed = arguments.reader.unmodelled if self.decisive else arguments.reader.assumed
                listed.append(argument_feature(arguments.plugin, ".".join(self.steps)))
        arguments.store(self.steps, value)
        return value

    def effective_value(self, cursor: ConfigCursor, arguments: Arguments, default: Any) -> tuple[Any, str]:
        """Return the value that the scheduler uses and, if it ignores the written one, the reason. Report that too."""
        if not cursor.written:
            return default, ""
        kind, name = type(default), ".".join(self.steps)
        value = _decode_as(cursor.value, kind, arguments)
        problem = f"must be {TYPE_NAMES[kind]}" if value is None else self._out_of_bounds(value)
        if not problem:
            return value, ""
        intended = intended_value(cursor.value, kind) if value is None else value
        cure = None
        if intended is not None and (intended := self._nearest(intended)) is not None:
            cure = cursor.cure_put(intended, f"Write `{name}: {inline(intended, in_flow=False)}`.")
        cause = f"`{name}` is {cursor.shown}, but {problem}"
        if self.truncates and cursor.holds(float) and math.isfinite(cursor.value):
            used = int(cursor.value)
            if used == cursor.value and not self._out_of_bounds(used):
                return used, ""
            used = default if self._out_of_bounds(used) else used
        elif self.on_invalid == "fatal" or (self.truncates and value is None):
            cursor.fatal(f"{cause}. {arguments.reader.full_title} stops on it.", cure)
            return default, cause
        else:
            used = kind() if self.on_invalid == "zero" else default
        cause += f". {arguments.reader.full_title} uses {inline(used)} instead."
        cursor.warn("weight-ignored" if kind in (int, float) else "value-ignored", cause, cure)
        return used, cause

    def _nearest(self, value: Any) -> Any:
        """Return the nearest valid value, or None if no choice resembles this one."""
        if not self._out_of_bounds(value):
            return value
        if self.choices:
            return closest_match(value, self.choices) or None
        return self.low if self.low is not None and value < self.low else self.high

    def _out_of_bounds(self, value: Any) -> str:
        if self.choices and value not in self.choices:
            return f"must be one of {', '.join(filter(None, self.choices))}"
        if self.low is not None and value < self.low:
            return f"must be at least {self.low}"
        return f"must be at most {self.high}" if self.high is not None and value > self.high else ""

    def offer(
        self, arguments: Arguments, value: Any, setter: Callable[[Any], Change], slider: Slider | None, **control: Any
    ) -> None:
        """Offer a control whose kind follows from the value's type. `control` adds or overrides its fields."""
        kind = {bool: "switch", str: "choice" if self.choices else "text"}.get(type(value), "number")
        derived = {
            "kind": "slider" if slider else kind,
            "label": self.label or (slider.label if slider else ""),
            "default": for_release(self.default, arguments.release),
            "low": slider.low if slider else self.low,
            "high": slider.high if slider else self.high,
            "advanced": not slider,
        }
        arguments.offer(".".join(self.steps), setter, value=value, choices=self.choices, **derived | control)


def argument_feature(plugin: str, key: str) -> str:
    """How a result names an argument that is not modelled."""
    return f"{plugin}'s argument {key}"


def _decode_as(value: Any, kind: type, arguments: Arguments) -> Any:
    """Convert a value as the scheduler's decoder does. Return None if it would reject the value."""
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


def intended_value(value: Any, kind: type) -> Any:
    """Return what a value of the wrong type obviously means, such as 10 for "10", or else None."""
    if kind is str:
        return ", ".join(value) if isinstance(value, list) and all(isinstance(item, str) for item in value) else None
    if isinstance(value, str):
        value = parse_plain_scalar(value.strip())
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
    support: SupportLevel | None = None

    def documented(self) -> Iterator[DocRow]:
        for name, weight in self.default.items():
            yield DocRow(f"{self.prefix}.{name}", weight, self.support, self.span)
        yield DocRow(f"{self.prefix}.resources", "", self.support, self.span)
        yield DocRow(f"{self.prefix}.resources.NAME", 1, self.support, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> dict[str, int]:
        slider, key = slider or self.slider, f"{self.prefix}.resources"

        def weight(key: str, name: str, default: int) -> int:
            argument = Argument(key, default, span=self.span, low=0, label=resource_label(name))
            return int(argument.read(arguments, slider, scorer))

        weights = {name: weight(f"{self.prefix}.{name}", name, default) for name, default in self.default.items()}
        listed = split_names(Argument(key, "", span=self.span).read(arguments, None, ""))
        weights |= {name: weight(f"{key}.{name}", name, 1) for name in listed if name not in weights}
        if arguments.release in self.span:
            written = [arg.removeprefix(f"{key}.") for arg in arguments.cursor.entries() if arg.startswith(f"{key}.")]
            for name in dict.fromkeys([*written, *arguments.reader.extended_resources()]):
                if name not in weights:
                    self._read_unlisted(arguments, name, listed, slider, scorer)
        return weights

    def _read_unlisted(
        self, arguments: Arguments, name: str, listed: Sequence[str], slider: Slider | None, scorer: str
    ) -> None:
        key = f"{self.prefix}.resources"
        names, cursor = arguments.cursor[key], arguments.declare(f"{key}.{name}")
        intended = listed or split_names(intended_value(names.value, str) or "")
        enlist = names.put(", ".join(dict.fromkeys([*intended, name])))
        note = f"`{name}` is not in the text of `{key}`, so it does not count."
        if cursor.written:
            cursor.report_ignored("weight-ignored", note, ConfigCure(f"List `{name}` in `{key}`.", enlist), used=0)

        def set_weight(value: int) -> Change:
            return combine(enlist, cursor.put(value))

        if slider:
            argument, slider = Argument(f"{key}.{name}", 0), Slider(name, 0, slider.high)
            argument.offer(arguments, 0, set_weight, slider, scorer=scorer, note=note, line=cursor.line)
