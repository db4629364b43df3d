"""A bounded cache of one value for each recently used template."""

from collections.abc import Callable
from typing import Generic, TypeVar

from scheduler.model.pods import Template
from scheduler.model.state import State

T = TypeVar("T")

# Each entry holds a few columns, so the bound is on entries times nodes: some tens of megabytes.
_ROWS_KEPT = 1_000_000
_MOST_ENTRIES = 2_000
_NEWEST_ENTRIES = 4


class TemplateCache(Generic[T]):
    """Most templates' pods are scheduled consecutively, so only a template that recurs later is kept for long."""

    def __init__(self, state: State, make: Callable[[Template], T], *, alike: bool = False) -> None:
        """With `alike`, the templates of one representative share its value."""
        self._state, self._make, self._alike = state, make, alike
        self._last: tuple[Template, T] | None = None
        self._size = min(_MOST_ENTRIES, 8 + _ROWS_KEPT // max(len(state.nodes), 1))
        self._epoch = state.epoch
        self._newest: dict[Template, T] = {}
        self._recurring: dict[Template, T] = {}
        self._seen: set[Template] = set()

    def __call__(self, template: Template) -> T:
        if self._epoch != self._state.epoch:
            self._epoch, self._last, self._newest, self._recurring = self._state.epoch, None, {}, {}
        elif self._last and self._last[0] is template:
            return self._last[1]
        found = self._find(self._state.templates.representative(template) if self._alike else template)
        self._last = template, found
        return found

    def _find(self, template: Template) -> T:
        found = self._newest.get(template)
        if found is None and (found := self._recurring.get(template)) is None:
            entries, size = (self._recurring, self._size) if template in self._seen else (self._newest, _NEWEST_ENTRIES)
            self._seen.add(template)
            if len(entries) >= size:
                del entries[next(iter(entries))]
            found = entries[template] = self._make(template)
        return found
