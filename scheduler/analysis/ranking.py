"""The points of a weight search, and which of them are preferred."""

from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import Struct

from scheduler.analysis.goals import Goal
from scheduler.analysis.space import Changes
from scheduler.simulation.metrics import METRICS, over_same_time

# A smaller change is preferred if it gives up less than this part of the margin that matters.
_NEGLIGIBLE = 0.2
_BEYOND_LIMITS = 1e9


class Point(Struct):
    changes: Changes
    figures: list[dict[str, float]] = []
    """The goal's metrics, on each of the search's seeds so far. A timed run keeps all, to be extended in time."""
    held_out: list[dict[str, float]] = []
    """All metrics, on seeds that had no part in any choice."""


class Ranking:
    """Points by their means over the first `seeds` seeds. They go by number, and number 0 is the setup as it is."""

    def __init__(self, goal: Goal, points: Sequence[Point], seeds: int) -> None:
        self._goal, self._points = goal, points
        ranked = [number for number, point in enumerate(points) if len(point.figures) >= seeds]
        runs = over_same_time([run for number in ranked for run in points[number].figures[:seeds]])
        names = sorted({*goal.objectives, *goal.all_limits})
        self.means = {
            number: {name: fmean(run[name] for run in runs[row * seeds : (row + 1) * seeds]) for name in names}
            for row, number in enumerate(ranked)
        }
        self._today = self.means[0]
        self._worst = {name: self._today[name] if each is None else each for name, each in goal.all_limits.items()}

    def gains(self, number: int) -> list[float]:
        """In each objective, counted in margins."""
        return [self._ahead(number, name, self._today[name]) for name in self._goal.objectives]

    def overrun(self, number: int) -> float:
        """By how many margins it is beyond the limits. Today's value is itself only an estimate, so it has slack."""
        slack = {name: _NEGLIGIBLE * (each is None) + 1e-9 for name, each in self._goal.all_limits.items()}
        return sum(max(0.0, -self._ahead(number, name, worst) - slack[name]) for name, worst in self._worst.items())

    def scores(self, number: int) -> list[float]:
        """Its gains, but that any point beyond the limits is behind all within them."""
        overrun = self.overrun(number)
        return [-_BEYOND_LIMITS - overrun if overrun else gain for gain in self.gains(number)]

    def leaders(self, *, allow_for_ties: bool = False) -> list[int]:
        """Those as good as the best. Where there is a choice, none gives up one objective for the other.

        With `allow_for_ties`, a lead of under a margin is put down to luck, if the best itself varies by seed.
        """
        allowed = [number for number in self.means if not self.overrun(number)]
        left = [number for number in allowed if min(self.gains(number)) >= -_NEGLIGIBLE] or allowed
        for column, name in enumerate(self._goal.objectives if left else ()):
            gains = {number: self.gains(number)[column] for number in left}
            best = max(left, key=gains.__getitem__)
            varies = len({round(each[name], 9) for each in self._points[best].figures}) > 1
            slack = 1 if allow_for_ties and varies else _NEGLIGIBLE
            left = [number for number in left if gains[best] - gains[number] < slack]
        return left

    def best_first(self) -> list[int]:
        return sorted(self.means, key=self.scores, reverse=True)

    def front(self, size: Callable[[int], tuple[int, int]]) -> list[int]:
        """Those within the limits that no other beats in every objective. Of equals, the smallest change."""
        allowed = sorted((number for number in self.means if not self.overrun(number)), key=size)
        front: list[int] = []
        for number in sorted(allowed, key=self.gains, reverse=True):
            if not front or self.gains(number)[-1] > self.gains(front[-1])[-1]:
                front.append(number)
        return front

    def _ahead(self, number: int, name: str, mark: float) -> float:
        metric = METRICS[name]
        return round((self.means[number][name] - mark) * metric.sign / metric.margin_at(self._today[name]), 9)
