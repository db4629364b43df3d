from dataclasses import dataclass
from typing import Annotated

from scheduler.config.controls import Slider
from scheduler.filters.base import Reach
from scheduler.model.cells import Cells, named_policy
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.scorers.base import MAX_NODE_SCORE, Score, share_of_best


@dataclass(frozen=True)
class FewestCells:
    """Prefer, for a pod that names a topology policy, the nodes on which its CPUs span the fewest NUMA cells."""

    weight: Annotated[int, Slider("NUMA affinity", 0, 100)]

    def score(self, pod: Template, state: State) -> Score | float:
        cells = state.ledger(Cells)
        if not named_policy(pod):
            return 0.0
        ask = cells.ask(pod)
        if ask is None:
            return MAX_NODE_SCORE
        return Score(lambda rows: MAX_NODE_SCORE - share_of_best(cells.offers(ask).score[rows]), Reach.CLUSTER)
