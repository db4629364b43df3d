"""One template's checks and scores on every node, kept current as pods come and go."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scheduler.filters.base import Check, Filter, Reach
from scheduler.model.columns import ALL, At, Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.scorers.base import Score, Scorer

# By plugin, then by filter. kube-scheduler's plugins have one filter each; Volcano's `predicates` has many.
Filters = Mapping[str, Mapping[str, Filter]]
Checks = dict[str, list[list[Check]]]


class Fit:
    """Which nodes admit a template. Only the nodes that changed are checked again."""

    def __init__(self, pod: Template, state: State, filters: Filters) -> None:
        self._state = state
        self.checks: Checks = {
            plugin: [list(each.checks(pod, state)) for each in members.values()] for plugin, members in filters.items()
        }
        self.all = [check for members in self.checks.values() for checks in members for check in checks]
        self._local = [each.admits for each in self.all if each.reach is Reach.NODE]
        self._wide = [each.admits for each in self.all if each.reach is Reach.CLUSTER]
        self.fixed = state.nodes.everywhere
        for check in self.all:
            if check.reach is Reach.FIXED:
                self.fixed = self.fixed & check.admits(ALL)
        self._mask = self.fixed.copy()
        self._seen: int | None = None

    def mask(self) -> Mask:
        """The feasible nodes. It is good until the state next changes, and not to be written to."""
        journal = self._state.journal
        if self._seen != len(journal):
            at = _changed(self._state, self._seen)
            self._seen = len(journal)
            admitted = self.fixed[at]
            for admits in self._local:
                admitted = admitted & admits(at)
            self._mask[at] = admitted
        mask = self._mask
        for admits in self._wide:
            mask = mask & admits(ALL)
        return mask

    def admits(self, row: int) -> bool:
        """Check one node, and leave the others' answers to catch up later."""
        return bool(self.fixed[row]) and all(each(row) for each in self._local) and all(f(row) for f in self._wide)


class Scores:
    """What nodes score for a template. Scores that depend on one node alone are kept, summed."""

    def __init__(self, pod: Template, state: State, scorers: Mapping[str, Scorer]) -> None:
        self._state = state
        self.formulas = {name: scorer.score(pod, state) for name, scorer in scorers.items()}
        self._weights = {name: float(scorer.weight) for name, scorer in scorers.items() if scorer.weight}
        self._constant = 0.0
        self._local, self._wide = [], []
        for name, weight in self._weights.items():
            formula = self.formulas[name]
            if not isinstance(formula, Score):
                self._constant += formula * weight
            elif formula.reach is Reach.CLUSTER:
                self._wide.append((formula.of, weight))
            else:
                self._local.append((formula.of, weight))
        self._sums = np.empty(len(state.nodes))
        self._seen: int | None = None

    def totals(self, rows: Rows) -> Vector:
        journal = self._state.journal
        if self._seen != len(journal):
            at = _changed(self._state, self._seen)
            self._seen = len(journal)
            total: Any = self._constant
            for of, weight in self._local:
                total = of(at) * weight + total
            self._sums[at] = total
        totals = self._sums.take(rows)
        for of, weight in self._wide:
            totals += of(rows) * weight
        return totals

    def by_scorer(self, rows: Rows) -> dict[str, Vector]:
        """Each weighted score, worked out afresh."""
        return {
            name: weight * (formula.of(rows) if isinstance(formula, Score) else np.full(len(rows), formula))
            for name, weight in self._weights.items()
            for formula in [self.formulas[name]]
        }


def _changed(state: State, seen: int | None) -> At:
    """The rows that the journal has touched since `seen`, or all of them if that is as cheap."""
    journal = state.journal
    behind = len(journal) - (seen or 0)
    if seen is None or behind > 8 + len(state.residents) // 8:
        return ALL
    if behind == 1:
        return journal[-1][0]
    rows = {entry[0] for entry in journal[seen:]}
    return rows.pop() if len(rows) == 1 else np.fromiter(rows, np.intp, len(rows))
