"""A bounded cache whose caller says how to make each value."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_MISSING: Any = object()


class Memo:
    """It keeps at least the `size` / 2 values that were last used, and at most `size`."""

    def __init__(self, size: int) -> None:
        self._half = size // 2
        self._recent: dict[Hashable, Any] = {}
        self._older: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, make: Callable[[], T]) -> T:
        found: T = self._recent.get(key, _MISSING)
        if found is _MISSING:
            if (found := self._older.get(key, _MISSING)) is _MISSING:
                found = make()
            if len(self._recent) >= self._half:
                self._recent, self._older = {}, self._recent
            self._recent[key] = found
        return found
