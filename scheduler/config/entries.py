"""The entries of a scheduler's plugin table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Any, get_type_hints

from scheduler.config.arguments import Arguments, Documented, Field, Standing, for_release
from scheduler.config.controls import Slider
from scheduler.config.versions import ALWAYS, Span


class Entry:
    """A filter or scorer, and where one scheduler gets each of its fields.

    A field is given a `Field` to read, a function of the `Release`, or a constant. `when` is given alike, and says
    whether the rule runs at all.
    """

    def __init__(self, rule: type, standing: Standing | None = None, *, when: Any = True, **fields: Any) -> None:
        self.rule, self.standing, self.when, self.fields = rule, standing, when, fields

    def build(self, arguments: Arguments, scorer: str = "", **given: Any) -> Any:
        """The rule, or None if it does not run. Its arguments are read either way, so that none is called unknown."""

        def value(source: Any, slider: Slider | None) -> Any:
            if isinstance(source, Field):
                return arguments.read(source, slider, scorer)
            return for_release(source, arguments.release)

        runs = value(self.when, None)
        marked = sliders(self.rule)
        values = {name: value(source, marked.get(name)) for name, source in self.fields.items() if name not in given}
        return self.rule(**values, **given) if runs else None

    def documented(self) -> Iterator[Documented]:
        for source in (self.when, *self.fields.values()):
            if isinstance(source, Field):
                yield from (row._replace(standing=row.standing or self.standing) for row in source.documented())


@cache
def sliders(rule: type) -> dict[str, Slider]:
    hints = get_type_hints(rule, include_extras=True)
    marks = ((name, mark) for name, hint in hints.items() for mark in getattr(hint, "__metadata__", ()))
    return {name: mark for name, mark in marks if isinstance(mark, Slider)}


@dataclass(frozen=True)
class PluginEntry:
    standing: Standing
    summary: str = ""
    """What it does, in a sentence for its switch."""
    _: KW_ONLY
    span: Span = ALWAYS
    filters: Mapping[str, Entry] = field(default_factory=dict)
    scorers: Mapping[str, Entry] = field(default_factory=dict)
    """By the name that a score is reported under."""
    arguments: tuple[Field, ...] = ()
    """What it reads besides its rules' fields."""
    hooks: tuple[str, ...] = ()
    """Where else it acts than as a filter or scorer: Volcano's flags, or kube-scheduler's extension points."""
    check: Callable[[Arguments, Any], None] | None = None
    """Reports its traps. It is called last, with the resolved config."""

    def build(self, arguments: Arguments) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its filters and its scorers."""
        scorers = {name: entry.build(arguments, name) for name, entry in self.scorers.items()}
        filters = {name: entry.build(arguments) for name, entry in self.filters.items()}
        for each in self.arguments:
            arguments.read(each, None, arguments.plugin)
        return _running(filters), _running(scorers)

    def documented(self) -> list[Documented]:
        rows = [row for entry in (*self.scorers.values(), *self.filters.values()) for row in entry.documented()]
        rows += [row for each in self.arguments for row in each.documented()]
        return list({row.key: row._replace(standing=row.standing or self.standing) for row in rows}.values())


def _running(rules: dict[str, Any]) -> dict[str, Any]:
    return {name: rule for name, rule in rules.items() if rule is not None}
