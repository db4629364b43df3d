"""Which nodes admit each template, updated incrementally as pods move."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from scheduler.framework.interface import Check, Filter, Reads, Scope, reads
from scheduler.framework.template_cache import SharingCache
from scheduler.model.columns import ALL, At, Mask, Rows
from scheduler.model.pods import Template
from scheduler.model.state import State

# By plugin, then by filter. kube-scheduler's plugins have one filter each; Volcano's `predicates` has many.
Filters = Mapping[str, Mapping[str, Filter]]
Checks = dict[str, list[list[Check]]]

_FIXED, _NODE = Scope.FIXED, Scope.NODE
FEW_STEPS = 8
"""Up to this many steps of the journal, it is quicker to work out each changed node by itself."""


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
            if self._seen is None or len(journal) - self._seen > FEW_STEPS:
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
