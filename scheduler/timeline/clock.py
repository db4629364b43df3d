"""Simulated time: a heap of things to do, with the time between them skipped."""

import heapq
from collections.abc import Callable, Container
from itertools import count
from math import floor, inf


class Timer:
    __slots__ = ("action",)

    def __init__(self, action: Callable[[], object]) -> None:
        self.action: Callable[[], object] | None = action

    def cancel(self) -> None:
        self.action = None


class Clock:
    """Times are seconds from the start. Timers of one time run in the order in which they were set."""

    def __init__(self) -> None:
        self.now = 0.0
        self.changes = 0
        """Rises with each change to the cluster."""
        self._heap: list[tuple[float, int, Timer]] = []
        self._order = count()
        self._asleep: list[Callable[[], None]] = []

    def at(self, time: float, action: Callable[[], object]) -> Timer:
        timer = Timer(action)
        heapq.heappush(self._heap, (max(round(time, 6), self.now), next(self._order), timer))
        return timer

    def after(self, seconds: float, action: Callable[[], object]) -> Timer:
        return self.at(self.now + seconds, action)

    def every(self, period: float, action: Callable[[], object], *, first: float = 0.0) -> Timer:
        """Run it `first` seconds from now, and then each period, until the timer is cancelled.

        A turn that changes nothing and returns nothing true would only repeat itself, so turns are then skipped until
        the cluster next changes.
        """
        timer, origin = Timer(action), self.now + first

        def set_next() -> None:
            if timer.action:
                self.at(origin + period * (floor(round((self.now - origin) / period, 9)) + 1), turn)

        def turn() -> None:
            before = self.changes
            if timer.action and (timer.action() or self.changes != before):
                set_next()
            else:
                self._asleep.append(set_next)

        self.at(origin, turn)
        return timer

    def changed(self) -> None:
        self.changes += 1
        while self._asleep:
            self._asleep.pop(0)()

    @property
    def next(self) -> float:
        """When the first timer is due, or infinity."""
        while self._heap and self._heap[0][2].action is None:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else inf

    def has_only(self, timers: Container[Timer]) -> bool:
        """Whether no other timer is set."""
        return all(timer.action is None or timer in timers for _, _, timer in self._heap)

    def run_next(self) -> None:
        self.now = self.next
        action = heapq.heappop(self._heap)[2].action
        assert action
        action()
