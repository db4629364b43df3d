"""Many demands as one matrix, to compare or sum them at once."""

import numpy as np

from scheduler.model.columns import Vector
from scheduler.model.nodes import Resources


class DemandTable:
    """A row for each resource, and a column for each demand."""

    def __init__(self, absent: float) -> None:
        """`absent` stands for a resource that a demand does not list."""
        self.names: dict[str, int] = {}
        self._absent, self._size = absent, 0
        self._matrix = np.full((0, 16), absent)

    @property
    def amounts(self) -> Vector:
        return self._matrix[:, : self._size]

    def append(self, demand: Resources) -> int:
        for name in demand:
            self.names.setdefault(name, len(self.names))
        rows, columns = self._matrix.shape
        if rows < len(self.names) or columns == self._size:
            grown = np.full((len(self.names), 2 * max(self._size, 8)), self._absent)
            grown[:rows, : self._size] = self.amounts
            self._matrix = grown
        for name, amount in demand.items():
            self._matrix[self.names[name], self._size] = amount
        self._size += 1
        return self._size - 1
