"""What a plugin's rules depend on outside its own arguments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from scheduler.config.arguments import Arguments, Documented, Field
from scheduler.config.controls import Slider
from scheduler.config.reading import Place


@dataclass(frozen=True, eq=False)
class Derived(Field):
    """A value that is worked out from the config, by way of the fields listed."""

    derive: Callable[[Arguments], Any]
    fields: tuple[Field, ...] = ()

    def read(self, arguments: Arguments, slider: Slider | None, scorer: str) -> Any:
        return self.derive(arguments)

    def documented(self) -> Iterator[Documented]:
        for each in self.fields:
            yield from each.documented()


def listings(arguments: Arguments, plugin: str) -> list[Place]:
    """Where the tiers list a plugin."""
    tiers = arguments.reading.config["tiers"].items()
    return [each for tier in tiers for each in tier["plugins"].named(plugin)]


def filters_run(arguments: Arguments) -> bool:
    return any(each["enablePredicate"].value not in (False, "false") for each in listings(arguments, arguments.plugin))


# Some scores are worked out while their plugin filters, and are 0 if it does not.
FILTERED = Derived(filters_run)
