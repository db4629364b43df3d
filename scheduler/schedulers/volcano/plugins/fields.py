"""Kinds of argument that several of Volcano's plugins and actions share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from scheduler.config.arguments import Argument, Arguments, DocRow, Field, SupportLevel
from scheduler.config.controls import Slider
from scheduler.config.reader import ConfigCursor
from scheduler.config.versions import ALWAYS, Span
from scheduler.errors import InputError
from scheduler.model.durations import parse_duration


@dataclass(frozen=True, eq=False)
class IgnoredArgument(Field):
    """A valid key that only tunes something unmodelled. Results list that feature itself where it matters."""

    key: str
    span: Span = ALWAYS
    family: bool = False
    """Whether keys of the form `key.anything` are valid too."""

    def documented(self) -> Iterator[DocRow]:
        yield DocRow(self.key, None, SupportLevel.UNMODELLED, self.span)

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> None:
        subkeys = [key for key in arguments.cursor.entries() if self.family and key.startswith(f"{self.key}.")]
        for key in (self.key, *subkeys):
            cursor = arguments.declare(key, span=self.span)
            if cursor.written and arguments.release in self.span:
                cursor.record(cursor.value)
                arguments.store((key,), cursor.value)


class Duration(Argument):
    """A duration such as `1h30m`. Volcano falls back on the default if it cannot parse it."""

    def effective_value(self, cursor: ConfigCursor, arguments: Arguments, default: Any) -> tuple[Any, str]:
        value, ignored = super().effective_value(cursor, arguments, default)
        if ignored or value == default:
            return value, ignored
        try:
            parse_duration(value)
        except InputError as error:
            cause = f"`{self.key}` is ignored: {error.cause}."
            cursor.warn("value-ignored", cause)
            return default, cause
        return value, ""


@dataclass(frozen=True, eq=False)
class Derived(Field):
    """A value computed from the config. `fields` are the arguments that it reads, for the docs."""

    derive: Callable[[Arguments], Any]
    fields: tuple[Field, ...] = ()

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        return self.derive(arguments)

    def documented(self) -> Iterator[DocRow]:
        return (row for field in self.fields for row in field.documented())


def plugin_cursors(root: ConfigCursor, plugin: str) -> list[ConfigCursor]:
    """Every entry of the tiers that lists this plugin."""
    return [cursor for tier in root["tiers"].items() for cursor in tier["plugins"].named(plugin)]


def predicate_enabled(arguments: Arguments) -> bool:
    """Some plugins compute their scores while they filter, and score 0 if `enablePredicate` is off."""
    cursors = plugin_cursors(arguments.reader.config, arguments.plugin)
    return any(cursor["enablePredicate"].value not in (False, "false") for cursor in cursors)
