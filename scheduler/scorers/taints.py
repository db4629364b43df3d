from dataclasses import dataclass
from typing import Annotated

import numpy as np

from scheduler.config.controls import Slider
from scheduler.filters.base import Reach
from scheduler.model.columns import Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.scorers.base import MAX_NODE_SCORE, Score, share_of_best


@dataclass(frozen=True)
class PreferUntainted:
    """Prefer the nodes with the fewest PreferNoSchedule taints that the pod does not tolerate."""

    weight: Annotated[int, Slider("Taint toleration", 0, 100)]

    def score(self, pod: Template, state: State) -> Score | float:
        counts = state.nodes.memo(("soft taints", pod.tolerations), lambda: _untolerated(pod, state.nodes))
        if counts is None:
            return MAX_NODE_SCORE
        return Score(lambda rows: MAX_NODE_SCORE - share_of_best(counts[rows]), Reach.CLUSTER)


def _untolerated(pod: Template, nodes: Nodes) -> Vector | None:
    counts = np.zeros(len(nodes))
    for taints, rows in nodes.taint_sets.items():
        counts[rows] = sum(each.effect == "PreferNoSchedule" and not pod.tolerates(each) for each in taints)
    return counts if counts.any() else None
