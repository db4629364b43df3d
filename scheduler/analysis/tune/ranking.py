"""The points of a weight search, and which of them are preferred."""

from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import Struct

from scheduler.analysis.tune.goals import Goal
from scheduler.analysis.tune.space import Changes
from scheduler.simulation.metrics import METRICS, over_same_time

# A smaller change is preferred if it gives up less than this part of the margin that matters.
_NEGLIGIBLE = 0.2
_BEYOND_LIMITS = 1e9


class Point(Struct):
    changes: Changes
    figures: list[dict[str, float]] = []
    """The goal's metrics on each of the search's seeds so far. A timed run keeps all, which `over_same_time` needs."""
    held_out: list[dict[str, float]] = []
    """All metrics, on seeds that had no part in any choice."""


class Ranking:
    """Ranks points by their means over the first `seeds` seeds. Points go by number; 0 is the unchanged setup."""

    def __init__(self, goal: Goal, points: Sequence[Point], seeds: int, confirmed: "Ranking | None" = None) -> None:
        """`confirmed` ranks some points on more seeds. It decides whether those are within the limits."""
        self._goal, self._points, self._confirmed = goal, points, confirmed
        ranked = [number for number, point in enumerate(points) if len(point.figures) >= seeds]
        runs = over_same_time([run for number in ranked for run in points[number].figures[:seeds]])
        names = sorted({*goal.objectives, *goal.all_limits})
        self.means = {
            number: {name: fmean(run[name] for run in runs[row * seeds : (row + 1) * seeds]) for name in names}
            for row, number in enumerate(ranked)
        }
        self._today = self.means[0]
        self._worst = {name: self._today[name] if limit is None else limit for name, limit in goal.all_limits.items()}

    def gains(self, number: int) -> list[float]:
        """The point's gain in each objective, in multiples of the metric's margin."""
        return [self._ahead(number, name, self._today[name]) for name in self._goal.objectives]

    def overrun(self, number: int) -> float:
        """By how many margins the point exceeds the limits. A limit of today's value has slack, being an estimate."""
        if self._confirmed and number in self._confirmed.means:
            return self._confirmed.overrun(number)
        slack = {name: _NEGLIGIBLE * (limit is None) + 1e-9 for name, limit in self._goal.all_limits.items()}
        return sum(max(0.0, -self._ahead(number, name, worst) - slack[name]) for name, worst in self._worst.items())

    def scores(self, number: int) -> list[float]:
        """The point's gains, except that a point beyond the limits scores below all points within them."""
        overrun = self.overrun(number)
        return [-_BEYOND_LIMITS - overrun if overrun else gain for gain in self.gains(number)]

    def leaders(self, *, allow_for_ties: bool = False) -> list[int]:
        """The points that are as good as the best. If possible, none gives up one objective for the other.

        With `allow_for_ties`, a lead of less than a margin is taken as luck, if the best point itself varies by seed.
        """
        allowed = [number for number in self.means if not self.overrun(number)]
        left = [number for number in allowed if min(self.gains(number)) >= -_NEGLIGIBLE] or allowed
        for column, name in enumerate(self._goal.objectives if left else ()):
            gains = {number: self.gains(number)[column] for number in left}
            best = max(left, key=gains.__getitem__)
            varies = len({round(run[name], 9) for run in self._points[best].figures}) > 1
            slack = 1 if allow_for_ties and varies else _NEGLIGIBLE
            left = [number for number in left if gains[best] - gains[number] < slack]
        return left

    def front(self, size: Callable[[int], tuple[int, int]]) -> list[int]:
        """The Pareto front of the points within the limits. Of equal points, it keeps the smallest change."""
        allowed = sorted((number for number in self.means if not self.overrun(number)), key=size)
        front: list[int] = []
        for number in sorted(allowed, key=self.gains, reverse=True):
            if not front or self.gains(number)[-1] > self.gains(front[-1])[-1]:
                front.append(number)
        return front

    def _ahead(self, number: int, name: str, mark: float) -> float:
        metric = METRICS[name]
        return round((self.means[number][name] - mark) * metric.sign / metric.margin_at(self._today[name]), 9)
