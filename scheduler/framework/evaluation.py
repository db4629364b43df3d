"""Templates' filter results and scores on every node, updated incrementally as pods move."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from scheduler.framework.interface import Check, Filter, Reads, Scope, Score, Scorer, reads
from scheduler.framework.template_cache import TemplateCache
from scheduler.model.columns import ALL, At, Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

# By plugin, then by filter. kube-scheduler's plugins have one filter each; Volcano's `predicates` has many.
Filters = Mapping[str, Mapping[str, Filter]]
Checks = dict[str, list[list[Check]]]

_FIXED, _NODE, _CLUSTER = Scope.FIXED, Scope.NODE, Scope.CLUSTER
_FEW_STEPS, _LONG_RUN = 32, 3


class Fit:
    """Which nodes admit a template. Only the nodes that changed are checked again."""

    def __init__(self, pod: Template, state: State, filters: Filters) -> None:
        self.checks: Checks = {
            plugin: [list(rule.checks(pod, state)) for rule in rules.values()] for plugin, rules in filters.items()
        }
        self._begin(state, self.all)

    @cached_property
    def all(self) -> list[Check]:
        return [check for members in self.checks.values() for checks in members for check in checks]

    def mask(self) -> Mask:
        """The feasible nodes. The mask is read-only, and valid until the state next changes."""
        mask = self._local_mask()
        for admits in self._wide:
            mask = mask & admits(ALL)
        for admits in self._aborting:
            mask = mask & admits(ALL)[mask].all()
        return mask

    def rows(self) -> Rows:
        """The rows of `mask`."""
        if self._wide or self._aborting:
            return self.mask().nonzero()[0]
        mask = self._local_mask()
        if self._rows is None:
            self._rows = mask.nonzero()[0]
        return self._rows

    def admits(self, row: int) -> bool:
        """Check one node without updating the cached mask."""
        return self._passes(row, self._varying)

    def _begin(self, state: State, checks: Iterable[Check], base: "Fit | None" = None) -> None:
        self._state = state
        self.fixed: Mask = base.fixed if base else state.nodes.everywhere
        """The nodes that pass the checks that no placement changes."""
        self._local: list[Callable[[At], Mask]] = [*base._local] if base else []
        self._wide: list[Callable[[At], Mask]] = [*base._wide] if base else []
        self._aborting: list[Callable[[At], Mask]] = [*base._aborting] if base else []
        for check in checks:
            if check.scope is _FIXED:
                self.fixed = self.fixed & check.admits(ALL)
            else:
                kind = self._local if check.scope is _NODE else self._aborting if check.aborts else self._wide
                kind.append(check.admits)
        self._varying = self._local + self._wide + self._aborting
        self._mask = self.fixed
        self._rows: Rows | None = None
        self._seen: int | None = None

    def _passes(self, row: int, checks: Iterable[Callable[[At], Mask]]) -> bool:
        if not self.fixed[row]:
            return False
        for admits in checks:  # noqa: SIM110  A generator would take as long as the checks do.
            if not admits(row):
                return False
        return True

    def _local_mask(self) -> Mask:
        journal = self._state.journal
        if self._seen != len(journal):
            at, self._seen = _changed(journal, self._seen, 4 + len(self.fixed) // 200), len(journal)
            if at is ALL:
                self._mask, self._rows = self._check_all(), None
            elif type(at) is np.ndarray:
                self._mask[at], self._rows = _admitted(self.fixed[at], self._local, at), None
            elif (admitted := self._passes(at, self._local)) is not bool(self._mask[at]):
                self._mask[at], self._rows = admitted, None
        return self._mask

    def _check_all(self) -> Mask:
        return _admitted(self.fixed.copy(), self._local, ALL)


class _ExtendedFit(Fit):
    """The fit of a template's base, with the checks of the filters that read more."""

    def __init__(self, state: State, base: Fit, own: Sequence[tuple[str, int, list[Check]]]) -> None:
        """`own` has each such filter's plugin, its place in the plugin, and its checks."""
        self._base, self._own = base, own
        self._begin(state, [check for _, _, checks in own for check in checks], base)

    @cached_property
    def checks(self) -> Checks:  # type: ignore[override]
        found = {plugin: list(members) for plugin, members in self._base.checks.items()}
        for plugin, place, checks in self._own:
            found[plugin][place] = checks
        return found

    def _check_all(self) -> Mask:
        return _admitted(self._base._local_mask() & self.fixed, self._local[len(self._base._local) :], ALL)


def _admitted(mask: Mask, checks: Iterable[Callable[[At], Mask]], at: At) -> Mask:
    for admits in checks:
        mask &= admits(at)
    return mask


class _NoChecks:
    def checks(self, pod: Template, state: State) -> Iterable[Check]:
        return ()


class Fits(TemplateCache[Fit]):
    """Each template's `Fit`. Templates with one base share the work of the filters that read no more than that."""

    def __init__(self, state: State, filters: Filters) -> None:
        self._filters = filters
        rules = [(plugin, *entry) for plugin, members in filters.items() for entry in enumerate(members.values())]
        self._with_claims = [entry for entry in rules if reads(entry[2]) is not Reads.BASE]
        self._without_claims = [entry for entry in self._with_claims if reads(entry[2]) is not Reads.CLAIMS]
        of_base = {
            plugin: {name: rule if reads(rule) is Reads.BASE else _NoChecks() for name, rule in members.items()}
            for plugin, members in filters.items()
        }
        self._of_base = TemplateCache(state, lambda base: Fit(base, state, of_base))
        super().__init__(state, self._fit, alike=all(reads(entry[2]) is not Reads.ANYTHING for entry in rules))

    def _fit(self, pod: Template) -> Fit:
        state = self._state
        if state.templates.may_use_dra(pod):
            return Fit(pod, state, self._filters)
        base, rules = self._of_base(pod.base), self._with_claims if pod.claims or pod.storage else self._without_claims
        own = [(plugin, place, checks) for plugin, place, rule in rules if (checks := list(rule.checks(pod, state)))]
        return _ExtendedFit(state, base, own) if own else base


class _Sums:
    """Each node's weighted sum of some scores that depend on that node alone."""

    def __init__(self, state: State, constant: float, formulas: Sequence[tuple[Callable[[At], Vector], float]]) -> None:
        self._state, self._constant, self._formulas = state, constant, formulas
        self._sums = np.empty(len(state.nodes))
        self._most_behind = 8 + len(state.nodes) // 8
        self._seen: int | None = None

    def take(self, rows: Rows, *, once: bool) -> Vector:
        """With `once`, the sums are not likely to be wanted again soon, so they catch up only if that is cheap."""
        journal = self._state.journal
        if self._seen == len(journal):
            return self._sums.take(rows)
        if once and 2 * len(rows) < len(self._sums) and (self._seen is None or len(journal) - self._seen > _FEW_STEPS):
            return self._of_sample(rows)
        at, self._seen = _changed(journal, self._seen, self._most_behind), len(journal)
        self._sums[at] = self._of(at)
        return self._sums.take(rows)

    def _of(self, at: At) -> Any:
        total: Any = self._constant
        for of, weight in self._formulas:
            total = (of(at) if weight == 1.0 else of(at) * weight) + total
        return total

    def _of_sample(self, rows: Rows) -> Vector:
        if not self._formulas:
            return np.full(len(rows), self._constant)
        first, last = int(rows.min()), int(rows.max())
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
            if scorer.weight:
                (self._wide if formula.scope is _CLUSTER else local).append((formula.of, float(scorer.weight)))
        if local or constant or not base:
            self._sums.append(_Sums(state, constant, local))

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
            for own in [self.formulas[name]]
        }


def _changed(journal: list[tuple[int, Template, int]], seen: int | None, most: int) -> At:
    """The rows that the journal has touched since `seen`. After more than `most` steps, all rows are as cheap."""
    if seen is None or (behind := len(journal) - seen) > most:
        return ALL
    if behind == 1:
        return journal[-1][0]
    rows = {entry[0] for entry in journal[seen:]}
    return rows.pop() if len(rows) == 1 else np.fromiter(rows, np.intp, len(rows))


class Ranker:
    """A set of filters and scorers, with their cached results for one state."""

    def __init__(self, state: State, filters: Filters, scorers: Mapping[str, Scorer]) -> None:
        self._state, self._scorers = state, scorers
        self.idle = set(scorers)
        """The scorers that have so far given all candidates the same score. Those with weight 0 are tracked too."""
        self.fit = Fits(state, filters)
        alike = all(reads(scorer) is not Reads.ANYTHING for scorer in scorers.values())
        self.scores: TemplateCache[Scores] = TemplateCache(state, self._scores, alike=alike)
        self._of_base = TemplateCache(state, lambda base: Scores(base, state, self._reading_base))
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
        self._reading_base = {name: scorer for name, scorer in self._wanted.items() if reads(scorer) is Reads.BASE}
        self._reading_more = {name: scorer for name, scorer in self._wanted.items() if name not in self._reading_base}

    def _scores(self, pod: Template) -> Scores:
        if self._state.templates.may_use_dra(pod):
            return Scores(pod, self._state, self._wanted)
        return Scores(pod, self._state, self._wanted, self._reading_more, self._of_base(pod.base))
