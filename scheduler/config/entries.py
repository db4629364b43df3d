"""The entries of a scheduler's plugin table."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Any, get_type_hints

from scheduler.config.arguments import Arguments, DocRow, Field, SupportLevel, for_release
from scheduler.config.controls import Slider
from scheduler.config.versions import ALWAYS, Span


class Entry:
    """A filter or scorer class, and the source of each of its fields in one scheduler.

    A source is a `Field` to read, a function of the `Release`, or a constant. `when` takes the same forms, and says
    whether the filter or scorer runs at all.
    """

    def __init__(self, rule: type, *, when: Any = True, **fields: Any) -> None:
        self.rule, self.when, self.fields = rule, when, fields

    def build(self, arguments: Arguments, scorer: str = "", **given: Any) -> Any:
        """Return the instance, or None if it does not run. Arguments are read anyway, so none is reported unknown."""

        def value(source: Any, slider: Slider | None) -> Any:
            if isinstance(source, Field):
                return arguments.read(source, slider, scorer)
            return for_release(source, arguments.release)

        runs = value(self.when, None)
        marked = sliders(self.rule)
        values = {name: value(source, marked.get(name)) for name, source in self.fields.items() if name not in given}
        return self.rule(**values, **given) if runs else None


@cache
def sliders(rule: type) -> dict[str, Slider]:
    hints = get_type_hints(rule, include_extras=True)
    marks = ((name, mark) for name, hint in hints.items() for mark in getattr(hint, "__metadata__", ()))
    return {name: mark for name, mark in marks if isinstance(mark, Slider)}


@dataclass(frozen=True)
class PluginEntry:
    support: SupportLevel
    summary: str = ""
    """One sentence, shown beside the plugin's switch."""
    _: KW_ONLY
    span: Span = ALWAYS
    filters: Mapping[str, Entry] = field(default_factory=dict)
    scorers: Mapping[str, Entry] = field(default_factory=dict)
    """By the name that a score is reported under."""
    arguments: tuple[Field, ...] = ()
    """The arguments that it reads besides the fields of its filters and scorers."""
    hooks: tuple[str, ...] = ()
    """Where else the plugin acts: the names of its scheduler's other hooks or extension points."""
    check: Callable[[Arguments, Any], None] | None = None
    """Lints the plugin's arguments. It is called last, with the resolved config."""

    def build(self, arguments: Arguments) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the plugin's filters and its scorers, without those that do not run."""
        scorers = {name: built for name, entry in self.scorers.items() if (built := entry.build(arguments, name))}
        filters = {name: built for name, entry in self.filters.items() if (built := entry.build(arguments))}
        for argument in self.arguments:
            arguments.read(argument, None, arguments.plugin)
        return filters, scorers

    def documented(self) -> list[DocRow]:
        entries = (*self.scorers.values(), *self.filters.values())
        sources = [*(source for entry in entries for source in (entry.when, *entry.fields.values())), *self.arguments]
        rows = (row for source in sources if isinstance(source, Field) for row in source.documented())
        return list({row.key: row._replace(support=row.support or self.support) for row in rows}.values())
