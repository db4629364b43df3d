"""Node sampling: above 100 nodes, a scheduler stops filtering once it has found enough feasible ones."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import Rows


class Sampler(Struct):
    """Searches the nodes round-robin: each search begins where the last one stopped."""

    start: int = 0
    sampled: bool = False
    """Whether any search has left feasible nodes out."""
    visited: int = 0
    """How many nodes the last search checked."""

    def take(self, feasible: Rows, wanted: int, nodes: int) -> Rows:
        found = len(feasible)
        if found <= wanted:
            self.visited = nodes
            return feasible
        self.sampled = True
        first = int(feasible.searchsorted(self.start))
        end = first + wanted
        stop = int(feasible[end % found])
        self.visited, self.start = (stop - self.start) % nodes, stop
        return feasible[first:end] if end <= found else np.concatenate((feasible[first:], feasible[: end - found]))

    def unmodelled(self) -> list[Unmodelled]:
        feature = (
            "Node sampling is approximate: the scheduler scored only some of the feasible nodes, "
            "and which it finds first depends on its threads and on when it started."
        )
        return [Unmodelled(feature)] if self.sampled else []


@lru_cache
def nodes_to_find(nodes: int, percentage: int, min_nodes: int = 100, min_percentage: int = 5) -> int:
    """Upstream's `numFeasibleNodesToFind`. A percentage of 0 is adaptive: it falls from 50 as the cluster grows."""
    if percentage <= 0:
        percentage = max(min_percentage, 50 - nodes // 125)
    return min(nodes, max(min_nodes, nodes * percentage // 100))
