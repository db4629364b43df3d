import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from scheduler.config.controls import Slider
from scheduler.filters.base import Reach
from scheduler.filters.spread import constraints_of, included_nodes, peers, with_all_keys
from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.nodes import HOSTNAME, ZONE
from scheduler.model.pods import Template
from scheduler.model.selectors import Spread
from scheduler.model.state import State
from scheduler.model.tally import Tally
from scheduler.scorers.base import MAX_NODE_SCORE, Score

SYSTEM_DEFAULTS = (Spread(HOSTNAME, 3, hard=False, selector=None), Spread(ZONE, 5, hard=False, selector=None))


@dataclass(frozen=True)
class SoftSpread:
    """Prefer the domains with the fewest of the pod's peers."""

    weight: Annotated[int, Slider("Topology spread", 0, 100)]
    defaults: tuple[Spread, ...] | None = None
    """The profile's `defaultConstraints`, or None for the system's."""
    counts_hosts: bool = True
    """Some versions of Volcano find no pods when they count by hostname."""

    def score(self, pod: Template, state: State) -> Score | float:
        defaults = SYSTEM_DEFAULTS if self.defaults is None else self.defaults
        soft = [each for each in constraints_of(pod, defaults, state.cluster) if not each.hard]
        if not soft:
            return 0.0
        # Under the system's defaults a node without a key is scored on the other; otherwise it is left out.
        lenient = self.defaults is None and not pod.spread
        scored = state.nodes.everywhere if lenient else with_all_keys(soft, state.nodes)
        terms = [
            (each, self._tally(each, pod, state, scored), state.nodes.domains(each.topology_key).present)
            for each in soft
        ]

        def of(candidates: Rows) -> Vector:
            scores, kept = np.zeros(len(candidates)), scored.take(candidates)
            rows = candidates[kept]
            if len(rows):
                raw: Any = 0.0
                for constraint, tally, present in terms:
                    codes = tally.codes.take(rows)
                    domains = len(rows) if constraint.topology_key == HOSTNAME else np.count_nonzero(np.bincount(codes))
                    term = tally.counts().take(codes) * math.log(domains + 2) + (constraint.max_skew - 1)
                    raw = raw + term * present.take(rows)
                raw = np.floor(raw + 0.5)
                most = raw.max()
                scores[kept] = np.floor(MAX_NODE_SCORE * (most + raw.min() - raw) / most) if most else MAX_NODE_SCORE
            return scores

        return Score(of, Reach.CLUSTER)

    def _tally(self, constraint: Spread, pod: Template, state: State, scored: Mask) -> Tally:
        counted = peers(constraint.selector, pod, state)
        if constraint.topology_key == HOSTNAME:
            return Tally(state, counted if self.counts_hosts else {}, state.nodes.singly)
        within = scored & included_nodes(constraint, pod, state.nodes)
        return Tally(state, counted, state.nodes.domains(constraint.topology_key), within)
