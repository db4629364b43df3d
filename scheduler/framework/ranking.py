"""Each template's scores on the nodes, updated incrementally as pods move."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from scheduler.framework.fits import FEW_STEPS, Filters, Fits
from scheduler.framework.interface import Reads, Scope, Score, Scorer, reads
from scheduler.framework.template_cache import SharingCache
from scheduler.model.columns import ALL, At, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

_LONG_RUN = 3


class _Sums:
    """Each node's weighted sum of some scores that depend on that node alone."""

    def __init__(self, state: State, constant: float, formulas: Sequence[tuple[Score, float]]) -> None:
        self._state, self._constant, self._formulas = state, constant, formulas
        self._for_one_row: list[tuple[Callable[[int], float], float]] = []
        self._sums: Vector | None = None
        self._seen = 0

    def take(self, rows: Rows, *, once: bool) -> Vector:
        """With `once`, the sums are not likely to be wanted again soon, so they catch up only if that is cheap."""
        journal, sums, size = self._state.journal, self._sums, len(self._state.pods_on_node)
        behind = len(journal) - self._seen
        if sums is not None and behind <= FEW_STEPS:
            for row, _, _ in journal[self._seen :]:
                sums[row] = self._of_row(row)
        elif once and 2 * len(rows) < size and self._formulas:
            return self._of_sample(rows)
        elif sums is None or behind > size // 8:
            sums = self._sums = np.empty(size)
            sums[:] = self._of(ALL)
        else:
            changed = _changed(journal, self._seen)
            sums[changed] = self._of(changed)
        self._seen += behind
        return sums.take(rows)

    def _of(self, at: At) -> Any:
        total: Any = self._constant
        for formula, weight in self._formulas:
            total = (formula.of(at) if weight == 1.0 else formula.of(at) * weight) + total
        return total

    def _of_row(self, row: int) -> float:
        if not self._for_one_row:
            self._for_one_row = [(formula.for_one_row(), weight) for formula, weight in self._formulas]
        total = self._constant
        for of, weight in self._for_one_row:
            total = of(row) * weight + total
        return total

    def _of_sample(self, rows: Rows) -> Vector:
        first, last = rows.item(rows.argmin()), rows.item(rows.argmax())
        # A formula reads a slice of its columns much faster than a list of rows.
        sums: Vector = (
            self._of(rows) if last - first > 2 * len(rows) else self._of(slice(first, last + 1))[rows - first]
        )
        return sums


class Scores:
    """The nodes' scores for a template. The sum of the scores that depend on one node alone is cached."""

    def __init__(
        self,
        pod: Template,
        state: State,
        scorers: Mapping[str, Scorer],
        only: Mapping[str, Scorer] | None = None,
        base: "Scores | None" = None,
    ) -> None:
        """With `only`, just those of the scorers are asked. `base` has the formulas of the others."""
        self._scorers = scorers
        self.formulas: dict[str, Score | float] = dict(base.formulas) if base else {}
        self._sums: list[_Sums] = [*base._sums] if base else []
        self._wide: list[tuple[Callable[[At], Vector], float]] = [*base._wide] if base else []
        self.varying: list[tuple[str, Score]] = [*base.varying] if base else []
        """The formulas that may tell nodes apart, less those that `Ranker` has seen to."""
        constant, local = 0.0, []
        for name, scorer in (scorers if only is None else only).items():
            formula = self.formulas[name] = scorer.score(pod, state)
            if not isinstance(formula, Score):
                constant += formula * scorer.weight
                continue
            self.varying.append((name, formula))
            if scorer.weight and formula.scope is Scope.CLUSTER:
                self._wide.append((formula.of, float(scorer.weight)))
            elif scorer.weight:
                local.append((formula, float(scorer.weight)))
        if local or constant or not base:
            self._sums.append(_Sums(state, constant, local))

    def adds_to(self, base: "Scores") -> bool:
        """Whether any of its own scorers gives a score other than 0."""
        return any(self.formulas[name] for name in self.formulas.keys() - base.formulas.keys())

    def totals(self, rows: Rows, *, once: bool = False) -> Vector:
        """`once` says that the next pods are not likely to be like this one."""
        totals = self._sums[0].take(rows, once=once)
        for sums in self._sums[1:]:
            totals += sums.take(rows, once=once)
        for of, weight in self._wide:
            totals += of(rows) * weight
        return totals

    def by_scorer(self, rows: Rows) -> dict[str, Vector]:
        """Each scorer's weighted score, bypassing the cache."""
        return {
            name: float(scorer.weight) * (own.of(rows) if isinstance(own, Score) else np.full(len(rows), own))
            for name, scorer in self._scorers.items()
            if scorer.weight
            for own in [self.formulas.get(name, 0.0)]
        }


def _changed(journal: list[tuple[int, Template, int]], seen: int) -> Rows:
    rows = {entry[0] for entry in journal[seen:]}
    return np.fromiter(rows, np.intp, len(rows))


class Ranker:
    """A set of filters and scorers, with their cached results for one state."""

    def __init__(self, state: State, filters: Filters, scorers: Mapping[str, Scorer]) -> None:
        self._state, self._scorers = state, scorers
        self.idle = set(scorers)
        """The scorers that have so far given all candidates the same score. Those with weight 0 are tracked too."""
        self.fit = Fits(state, filters)
        self.scores = SharingCache(
            state,
            set(map(reads, scorers.values())),
            alone=lambda pod: Scores(pod, state, self._wanted),
            of_base=lambda base: Scores(base, state, self._wanted, self._reading[Reads.BASE]),
            extended=self._extended,
        ).get
        self._latest: Scores | None = None
        self._run = self._last_run = _LONG_RUN
        self._choose_scorers()

    def totals(self, pod: Template, rows: Rows) -> Vector:
        scores = self.scores(pod)
        if scores.varying:
            scores.varying = [
                entry for entry in scores.varying if entry[0] in self.idle and self._is_idle(*entry, rows)
            ]
        # The last run of like pods is the best guess at how long this one will be.
        if scores is self._latest:
            self._run += 1
        else:
            self._latest, self._run, self._last_run = scores, 1, self._run
        return scores.totals(rows, once=max(self._run, self._last_run) < _LONG_RUN)

    def active(self) -> set[str]:
        return set(self._scorers) - self.idle

    def _is_idle(self, name: str, formula: Score, rows: Rows) -> bool:
        found = formula.of(rows)
        if not np.count_nonzero(found != found[0]):
            return True
        self.idle.remove(name)
        self._choose_scorers()
        return False

    def _choose_scorers(self) -> None:
        self._wanted = {name: scorer for name, scorer in self._scorers.items() if scorer.weight or name in self.idle}
        self._reading: dict[Reads, dict[str, Scorer]] = {kind: {} for kind in Reads}
        for name, scorer in self._wanted.items():
            self._reading[reads(scorer)][name] = scorer

    def _extended(self, scores: Scores, pod: Template, kind: Reads) -> Scores:
        extended = Scores(pod, self._state, self._wanted, self._reading[kind], scores)
        return extended if extended.adds_to(scores) else scores
