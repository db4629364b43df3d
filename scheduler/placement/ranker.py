"""A set of filters and scorers at work on one state."""

from collections.abc import Mapping

from scheduler.model.columns import Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.placement.cache import TemplateCache
from scheduler.placement.view import Filters, Fit, Scores
from scheduler.scorers.base import Score, Scorer


class Ranker:
    def __init__(self, state: State, filters: Filters, scorers: Mapping[str, Scorer]) -> None:
        self._scorers = scorers
        self.idle = set(scorers)
        """Scorers that have yet to tell two candidates apart. One with weight 0 is watched too."""
        self.fit = TemplateCache(state, lambda pod: Fit(pod, state, filters))
        self.scores = TemplateCache(state, lambda pod: Scores(pod, state, self._wanted()))

    def totals(self, pod: Template, rows: Rows) -> Vector:
        scores = self.scores(pod)
        for name in tuple(self.idle):
            formula = scores.formulas[name]
            if isinstance(formula, Score) and (found := formula.of(rows)).min() != found.max():
                self.idle.remove(name)
        return scores.totals(rows)

    def active(self) -> set[str]:
        return set(self._scorers) - self.idle

    def _wanted(self) -> dict[str, Scorer]:
        return {name: scorer for name, scorer in self._scorers.items() if scorer.weight or name in self.idle}
