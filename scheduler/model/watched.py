"""A dict that tells its readers which keys have changed, so that they need not read every entry again."""

from collections.abc import Iterable
from typing import Any, TypeVar

V = TypeVar("V")


class WatchedDict(dict[str, V]):
    """Change it only by assigning to a key, `del`, `pop` and `setdefault`."""

    def __init__(self, entries: Iterable[tuple[str, V]] = ()) -> None:
        super().__init__(entries)
        self._watchers: list[dict[str, None]] = []

    def watch(self) -> dict[str, None]:
        """The present keys, to which each key that is set or removed is added. The caller clears what it has read."""
        self._watchers.append(dict.fromkeys(self))
        return self._watchers[-1]

    def __setitem__(self, key: str, value: V) -> None:
        super().__setitem__(key, value)
        self._note(key)

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self._note(key)

    def pop(self, key: str, *default: Any) -> Any:
        if key in self:
            self._note(key)
        return super().pop(key, *default)

    def setdefault(self, key: str, default: V) -> V:
        if key not in self:
            self[key] = default
        return self[key]

    def _note(self, key: str) -> None:
        for changed in self._watchers:
            changed[key] = None
