"""Simulated time: a heap of timers. The time between two timers is skipped."""

import heapq
from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import count
from math import floor, inf

Action = Callable[[], object]


@dataclass(eq=False, slots=True)
class Timer:
    action: Action | None

    def cancel(self) -> None:
        self.action = None


class Clock:
    """Times are seconds from the run's start. Timers that are due together run in the order in which they were set."""

    def __init__(self) -> None:
        self.now = 0.0
        self.changes = 0
        """A count of the changes to the cluster."""
        self._heap: list[tuple[float, int, Timer]] = []
        self._order = count()
        self._asleep: list[Callable[[], None]] = []

    def at(self, time: float, action: Action) -> Timer:
        timer = Timer(action)
        heapq.heappush(self._heap, (max(round(time, 6), self.now), next(self._order), timer))
        return timer

    def after(self, seconds: float, action: Action) -> Timer:
        return self.at(self.now + seconds, action)

    def every(self, period: float, action: Action, *, first: float = 0.0) -> Timer:
        """Run the action `first` seconds from now and then once a period, until the timer is cancelled.

        If a call changes nothing and returns nothing true, later calls are skipped until the cluster next changes.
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
        """Whether every pending timer is among these."""
        return all(timer.action is None or timer in timers for _, _, timer in self._heap)

    def run_next(self) -> None:
        self.now = self.next
        action = heapq.heappop(self._heap)[2].action
        assert action
        action()
