"""Keeping something for each of the templates in recent use."""

from collections.abc import Callable
from typing import Generic, TypeVar

from scheduler.model.pods import Template
from scheduler.model.state import State

T = TypeVar("T")

# Each entry holds a few columns, so the bound is on entries times nodes: some tens of megabytes.
_ROWS_KEPT = 1_000_000
_MOST_ENTRIES = 2_000


class TemplateCache(Generic[T]):
    def __init__(self, state: State, make: Callable[[Template], T]) -> None:
        self._state, self._make = state, make
        self._size = min(_MOST_ENTRIES, 8 + _ROWS_KEPT // max(len(state.nodes), 1))
        self._epoch = state.epoch
        self._entries: dict[Template, T] = {}

    def __call__(self, template: Template) -> T:
        if self._epoch != self._state.epoch:
            self._epoch, self._entries = self._state.epoch, {}
        entries = self._entries
        found = entries.get(template)
        if found is None:
            if len(entries) >= self._size:
                del entries[next(iter(entries))]
            found = entries[template] = self._make(template)
        return found
