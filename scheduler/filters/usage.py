"""Real load: the thresholds, and the reading of metrics that the score shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from scheduler.config.controls import Slider
from scheduler.filters.base import Check, fixed
from scheduler.model.arrivals import arrivals
from scheduler.model.cluster import Unmodelled
from scheduler.model.columns import Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class UsageThresholds:
    """Keep pods off nodes whose real load is above a threshold. A node without metrics passes."""

    cpu: Annotated[float, Slider("CPU load threshold (%)", 1, 100)] = 80
    memory: Annotated[float, Slider("Memory load threshold (%)", 1, 100)] = 80

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        cpu, memory = percent_loads(state.nodes)
        yield fixed("the CPU load of the node exceeds the upper limit.", ~(cpu > self.cpu))
        yield fixed("the memory load of the node exceeds the upper limit.", ~(memory > self.memory))

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        return missing_metrics(state)


def percent_loads(nodes: Nodes) -> Vector:
    """A row for cpu and one for memory, with NaN for a node without metrics."""

    def loads() -> Vector:
        shares = [(each.usage.cpu, each.usage.memory) if each.usage else (np.nan, np.nan) for each in nodes.list]
        # Unrounded, a load of 0.55 would be just above a threshold of 55.
        return np.round(100 * np.array(shares, float).reshape(-1, 2).T, 10)

    return nodes.memo("percent loads", loads)


def missing_metrics(state: State) -> Iterator[Unmodelled]:
    if names := [node.name for node in state.nodes.list if node.usage is None]:
        shown = ", ".join(names[:_NAMES_SHOWN]) + (" and others" if len(names) > _NAMES_SHOWN else "")
        yield Unmodelled(
            f"usage: {len(names)} of {len(state.nodes)} nodes have no metrics ({shown}). They pass the thresholds "
            "and score 0, as in Volcano, but the real scheduler may have metrics for them",
            tuple(pod.key for pod in arrivals(state) if not pod.node),
        )
