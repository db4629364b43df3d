"""Counts of placed pods by topology domain."""

from collections.abc import Mapping

import numpy as np

from scheduler.model.columns import Domains, Mask, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State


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
        self.codes = domains.codes
        self._counts = np.zeros(len(domains.values) + 1)
        self._seen = 0
        self._cost = 0
        self._recount()

    def counts(self) -> Vector:
        """By domain code. The last entry, for nodes without the label, stays 0."""
        journal = self._state.journal
        behind = len(journal) - self._seen
        if behind > self._cost:
            self._recount()
        elif behind:
            for row, template, sign in journal[self._seen :]:
                if template in self._weights and self._within[row]:
                    self._counts[self.codes[row]] += self._weights[template] * sign
            self._seen += behind
        return self._counts

    def _recount(self) -> None:
        self._counts[:] = 0
        # Roughly how many journal entries take as long to read as a recount does.
        self._cost = 32 + len(self._weights)
        for template, weight in self._weights.items():
            if by_row := self._state.template_counts.get(template):
                rows = np.fromiter(by_row, np.intp, len(by_row))
                pods = np.fromiter(by_row.values(), float, len(by_row))
                np.add.at(self._counts, self.codes[rows], pods * weight * self._within[rows])
                self._cost += 32 + len(by_row)
        self._seen = len(self._state.journal)
