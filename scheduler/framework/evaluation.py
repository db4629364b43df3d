"""Templates' filter results and scores on every node, updated incrementally as pods move."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from scheduler.framework.interface import Check, Filter, Reads, Scope, Score, Scorer, reads
from scheduler.framework.template_cache import SharingCache
from scheduler.model.columns import ALL, At, Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

# By plugin, then by filter. kube-scheduler's plugins have one filter each; Volcano's `predicates` has many.
Filters = Mapping[str, Mapping[str, Filter]]
Checks = dict[str, list[list[Check]]]

_FIXED, _NODE, _CLUSTER = Scope.FIXED, Scope.NODE, Scope.CLUSTER
# Up to this many steps of the journal, it is quicker to work out each changed node by itself.
_FEW_STEPS = 8
_LONG_RUN = 3


class Fit:
    """Which nodes admit a template. Only the nodes that changed are checked again."""

    _rows: Rows | None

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
        self._rows = None
        self._seen: int | None = None

    def _passes(self, row: int, checks: Iterable[Callable[[At], Mask]]) -> bool:
        if not self.fixed.item(row):
            return False
        for admits in checks:  # noqa: SIM110  A generator would take as long as the checks do.
            if not admits(row):
                return False
        return True

    def _local_mask(self) -> Mask:
        journal = self._state.journal
        if self._seen != len(journal):
            if self._seen is None or len(journal) - self._seen > _FEW_STEPS:
                self._mask, self._rows = self._check_all(), None
            else:
                for row, _, _ in journal[self._seen :]:
                    if (admitted := self._passes(row, self._local)) is not self._mask.item(row):
                        self._mask[row], self._rows = admitted, None
            self._seen = len(journal)
        return self._mask

    def _check_all(self) -> Mask:
        return _admitted(self.fixed.copy(), self._local)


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
        return _admitted(self._base._local_mask() & self.fixed, self._local[len(self._base._local) :])


class _PinnedFit(_ExtendedFit):
    """Another fit on a few nodes, such as the one that has a pod's local volume. It costs the same in any cluster."""

    def __init__(self, state: State, base: Fit, own: Sequence[tuple[str, int, list[Check]]], only: list[int]) -> None:
        self._state, self._base, self._own, self._only = state, base, own, only

    @cached_property
    def fixed(self) -> Mask:  # type: ignore[override]
        return self._base.fixed & self._state.nodes.at_rows(self._only)

    def mask(self) -> Mask:
        return self._state.nodes.at_rows(self.rows())

    def rows(self) -> Rows:
        return np.array(list(filter(self._base.admits, self._only)), np.intp)

    def admits(self, row: int) -> bool:
        return row in self._only and self._base.admits(row)


def _admitted(mask: Mask, checks: Iterable[Callable[[At], Mask]]) -> Mask:
    for admits in checks:
        mask &= admits(ALL)
    return mask


class _NoChecks:
    def checks(self, pod: Template, state: State) -> Iterable[Check]:
        return ()


class Fits:
    """Each template's `Fit`. Templates share the work of the filters that cannot tell them apart."""

    def __init__(self, state: State, filters: Filters) -> None:
        self._state, self._filters = state, filters
        self._rules: dict[Reads, list[tuple[str, int, Filter]]] = {kind: [] for kind in Reads}
        for plugin, members in filters.items():
            for place, rule in enumerate(members.values()):
                self._rules[reads(rule)].append((plugin, place, rule))
        of_base = {
            plugin: {name: rule if reads(rule) is Reads.BASE else _NoChecks() for name, rule in members.items()}
            for plugin, members in filters.items()
        }
        self._cache = SharingCache(
            state,
            {kind for kind, rules in self._rules.items() if rules},
            alone=lambda pod: Fit(pod, state, filters),
            of_base=lambda base: Fit(base, state, of_base),
            extended=self._extended,
        )

    def __call__(self, pod: Template) -> Fit:
        return self._cache.get(pod)

    def _extended(self, fit: Fit, pod: Template, kind: Reads) -> Fit:
        state, rules = self._state, self._rules[kind]
        own = [(plugin, place, checks) for plugin, place, rule in rules if (checks := list(rule.checks(pod, state)))]
        only = own[0][2][0].only if len(own) == 1 and len(own[0][2]) == 1 else None
        # Nothing extends a fit with claims. A check that aborts goes by all the nodes that get as far as it.
        if only is not None and kind is Reads.CLAIMS and not fit._aborting:
            return _PinnedFit(state, fit, own, only)
        return _ExtendedFit(state, fit, own) if own else fit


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
        if sums is not None and behind <= _FEW_STEPS:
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
            if scorer.weight and formula.scope is _CLUSTER:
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
