"""Counts of placed pods by topology domain."""

from collections.abc import Callable, Hashable, Mapping

import numpy as np

from scheduler.model.columns import At, Domains, Mask, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

# Below this many nodes, a loop counts a template's pods faster than NumPy does.
_FEW_ROWS = 24


class Tally:
    """The summed weights of some templates' placed pods in each domain, valid for one epoch of the state.

    Pods on nodes outside `within`, or without the domains' label, do not count.
    """

    def __init__(
        self, state: State, weights: Mapping[Template, int], domains: Domains, within: Mask | None = None
    ) -> None:
        self._state = state
        self._weights = weights
        self._within = domains.present if within is None else domains.present & within
        self.domains, self.codes = domains, domains.codes
        self._recount()

    @classmethod
    def shared(
        cls,
        state: State,
        counted: Hashable,
        weights: Callable[[], Mapping[Template, int]],
        domains: Domains,
        within: Mask | None = None,
    ) -> "Tally":
        """The one tally for all who count the same pods. `counted` must tell one `weights` from any other."""
        if within is state.nodes.everywhere:
            within = None
        key = counted, domains, None if within is None else within.tobytes()
        return state.memo(key, lambda: cls(state, weights(), domains, within))

    def counts(self) -> Vector:
        """By domain code. The last entry, for nodes without the label, stays 0."""
        journal = self._state.journal
        if behind := len(journal) - self._seen:
            if behind > self._cost:
                self._recount()
            else:
                weights = self._weights
                for row, template, sign in journal[self._seen :]:
                    if template in weights and self._within[row]:
                        self._counts[self.codes[row]] += weights[template] * sign
                        self._pods += sign
                self._seen += behind
        return self._counts

    def by_node(self, at: At) -> Vector:
        """The count in each node's domain. It is read-only."""
        counts = self.counts()
        return counts[:-1][at] if self.domains.are_nodes else counts.take(self.codes[at])

    def is_empty(self) -> bool:
        """Whether no pod counts."""
        self.counts()
        return not self._pods

    def _recount(self) -> None:
        self._counts = counts = np.zeros(len(self.domains.values) + 1)
        self._pods, self._seen = 0, len(self._state.journal)
        # Roughly how many journal entries take as long to read as a recount does.
        self._cost = 32 + 2 * len(self._weights)
        placed, codes, within = self._state.template_counts, self.codes, self._within
        for template, weight in self._weights.items():
            if not (by_row := placed.get(template)):
                continue
            self._cost += 6 * min(len(by_row), _FEW_ROWS) + len(by_row)
            if len(by_row) < _FEW_ROWS:
                for row, pods in by_row.items():
                    if within[row]:
                        counts[codes[row]] += pods * weight
                        self._pods += pods
            else:
                rows = np.fromiter(by_row, np.intp, len(by_row))
                counted = np.fromiter(by_row.values(), float, len(by_row)) * within[rows]
                np.add.at(counts, codes[rows], counted * weight)
                self._pods += int(counted.sum())
