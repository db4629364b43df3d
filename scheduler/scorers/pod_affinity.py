from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from scheduler.config.controls import Slider
from scheduler.filters.base import Reach
from scheduler.model.columns import Rows
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.tally import Tally
from scheduler.scorers.base import MAX_NODE_SCORE, Score


@dataclass(frozen=True)
class PreferredPodAffinity:
    """Prefer the domains with pods that this pod likes or that like it, and without those that it dislikes."""

    weight: Annotated[int, Slider("Pod affinity", 0, 100)]
    hard_weight: Annotated[int, Slider("Pull of placed pods' required affinity", 0, 100)] = 1
    own_terms_needed: bool = False
    """`ignorePreferredTermsOfExistingPods`."""
    unlabelled_too: bool = False
    """As in the filter."""
    listed_only: bool = False
    """Volcano scores a pod with no preferred terms only against nodes that began the cycle with affinity terms."""

    def score(self, pod: Template, state: State) -> Score | float:
        if self.own_terms_needed and not pod.preferred:
            return 0.0
        pulls: dict[str, Counter[Template]] = defaultdict(Counter)
        for term in pod.preferred:
            for other in state.templates.picked_by(term, unlabelled_too=self.unlabelled_too):
                pulls[term.topology_key][other] += term.weight
        for holder, role, term in state.templates.terms_picking(pod):
            if pull := {"preferred": term.weight, "affinity": self.hard_weight}.get(role):
                pulls[term.topology_key][holder] += pull
        if not pulls:
            return 0.0
        within = state.listed_affinity if self.listed_only and not pod.preferred else None
        tallies = [Tally(state, weights, state.nodes.domains(key), within) for key, weights in pulls.items()]

        def of(rows: Rows) -> Any:
            raw: Any = sum(tally.counts().take(tally.codes.take(rows)) for tally in tallies)
            above = raw - raw.min()
            # Dividing first is the scheduler's order, and makes 29 of 100 score 28.
            return np.floor(MAX_NODE_SCORE * (above / (above.max() or 1.0)))

        return Score(of, Reach.CLUSTER)
