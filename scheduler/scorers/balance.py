from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from scheduler.config.controls import Slider
from scheduler.model.columns import At, Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.requests import total_requests
from scheduler.model.state import State
from scheduler.scorers.allocation import scored_resources
from scheduler.scorers.base import MAX_NODE_SCORE, Score


@dataclass(frozen=True)
class BalancedAllocation:
    """Prefer the nodes whose resources the pod would leave most equally full."""

    weight: Annotated[int, Slider("Balanced resources", 0, 100)]
    resources: Sequence[str] = ("cpu", "memory")
    skips_unrequested: bool = True
    """Whether a pod that asks for none of them scores 0 everywhere, as it does from Kubernetes 1.33."""
    pod_level: bool = True
    """Whether the incoming pod's pod-level requests count. Volcano leaves that off."""

    def score(self, pod: Template, state: State) -> Score | float:
        asked = pod.requests
        if pod.pod_requests and not self.pod_level:
            asked = total_requests(pod.containers, pod.init_containers, {}, pod.overhead)
        if self.skips_unrequested and not any(name in asked for name in self.resources):
            return 0.0
        names = scored_resources(self.resources, asked)
        if len(names) < 2:
            return MAX_NODE_SCORE
        columns = [(state.requested[name], float(asked.get(name, 0)), state.nodes.divisor[name]) for name in names]
        deviation = state.nodes.memo(("deviation", *names), lambda: _deviation(state.nodes, names))

        def of(at: At) -> Any:
            fills = [np.minimum((taken[at] + amount) / divisor[at], 1.0) for taken, amount, divisor in columns]
            return np.floor((1.0 - deviation(fills, at)) * MAX_NODE_SCORE)

        return Score(of)


def _deviation(nodes: Nodes, names: Sequence[str]) -> Callable[[list[Any], At], Any]:
    """The spread of the fills of the resources that a node has.

    For two, the scheduler takes half their difference. That is the standard deviation but for rounding, which the
    truncation of the score can turn into a whole point.
    """
    has: Vector = np.array([nodes.allocatable[name] > 0 for name in names], float)
    count = has.sum(axis=0)
    half = (count == 2) / 2.0
    if len(names) == 2:
        return lambda fills, at: abs(fills[0] - fills[1]) * half[at]
    signs = list(has * np.where(has.cumsum(axis=0) == 1, 1.0, -1.0))
    present, many, divisor = list(has), (count > 2) * 1.0, np.maximum(count, 1.0)

    def deviation(fills: list[Any], at: At) -> Any:
        mean = sum(fills) / divisor[at]
        squares = sum((fill - mean) * (fill - mean) * each[at] for fill, each in zip(fills, present, strict=True))
        difference = sum(fill * sign[at] for fill, sign in zip(fills, signs, strict=True))
        return np.sqrt(squares / divisor[at]) * many[at] + abs(difference) * half[at]

    return deviation
