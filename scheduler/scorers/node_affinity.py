from dataclasses import dataclass
from typing import Annotated

import numpy as np

from scheduler.config.controls import Slider
from scheduler.filters.base import Reach
from scheduler.model.pods import Template
from scheduler.model.selectors import NodeTerm
from scheduler.model.state import State
from scheduler.scorers.base import Score, share_of_best


@dataclass(frozen=True)
class PreferredNodeAffinity:
    """Prefer the nodes that match most, by weight, of the pod's preferred node affinity."""

    weight: Annotated[int, Slider("Node affinity", 0, 100)]
    added: tuple[tuple[int, NodeTerm], ...] = ()
    """The profile's `addedAffinity`."""
    normalised: bool = True
    """Volcano before 1.15.1 uses the raw sum."""

    def score(self, pod: Template, state: State) -> Score | float:
        nodes, terms = state.nodes, self.added + pod.node_affinity.preferred
        if not terms:
            return 0.0
        raw = nodes.memo(terms, lambda: np.sum([nodes.matching(term) * float(each) for each, term in terms], axis=0))
        if not self.normalised:
            return Score(raw.__getitem__, Reach.FIXED)
        return Score(lambda rows: share_of_best(raw[rows]), Reach.CLUSTER)
