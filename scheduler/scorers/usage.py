from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from scheduler.config.controls import Slider
from scheduler.filters.base import Reach
from scheduler.filters.usage import missing_metrics, percent_loads
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.scorers.base import MAX_NODE_SCORE, Score


@dataclass(frozen=True)
class LeastLoaded:
    """Prefer the nodes with the least real load, which placements do not change. One without metrics scores 0."""

    weight: Annotated[int, Slider("Real load", 0, 200)]
    cpu: Annotated[int, Slider("CPU load weight", 0, 200)] = 1
    memory: Annotated[int, Slider("Memory load weight", 0, 200)] = 1

    def score(self, pod: Template, state: State) -> Score | float:
        if not self.cpu + self.memory:
            return 0.0

        def scores() -> Score:
            cpu, memory = (100 - percent_loads(state.nodes)) / 100
            mean = (cpu * self.cpu + memory * self.memory) / (self.cpu + self.memory)
            return Score(np.nan_to_num(mean * MAX_NODE_SCORE).__getitem__, Reach.FIXED)

        return state.nodes.memo(("least loaded", self.cpu, self.memory), scores)

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        return missing_metrics(state)
