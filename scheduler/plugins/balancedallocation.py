"""Kubernetes' NodeResourcesBalancedAllocation plugin (`noderesources/balanced_allocation.go`)."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.dra.extended import as_scored
from scheduler.framework.interface import MAX_NODE_SCORE, Reads, Score
from scheduler.model.columns import At, Nodes, Numbers, Vector
from scheduler.model.pods import Template
from scheduler.model.requests import total_requests
from scheduler.model.state import State
from scheduler.plugins.noderesources import scored_resources

_UNCHANGED = 0.75 * MAX_NODE_SCORE


class BalancedAllocation(Struct, frozen=True):
    """Prefer the nodes whose resources the pod would leave most equally full."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Balanced resources", 0, 100)]
    resources: Sequence[str] = ("cpu", "memory")
    skips_unrequested: bool = True
    """Whether a pod that asks for none of them scores 0 everywhere, as it does from Kubernetes 1.33."""
    pod_level: bool = True
    """Whether the incoming pod's pod-level requests count. Volcano before 1.16 leaves that off."""
    scores_change: bool = False
    """Whether the score is the change in balance, from 50 to 100 with 75 for none, as it is from Kubernetes 1.36."""
    counts_devices: bool = False
    """Whether DRA devices stand for the extended resources that they back. Volcano leaves that off."""

    def score(self, pod: Template, state: State) -> Score | float:
        asked = pod.requests
        if pod.pod_requests and not self.pod_level:
            asked = total_requests(pod.containers, pod.init_containers, {}, pod.overhead)
        if self.skips_unrequested and not any(name in asked for name in self.resources):
            return 0.0
        names = scored_resources(self.resources, asked)
        if len(names) < 2:
            return _UNCHANGED if self.scores_change else MAX_NODE_SCORE
        if self.counts_devices and state.cluster.dra.classes:
            state = as_scored(pod, state, names, evaluates_selectors=False)

        def formula(numbers: Numbers) -> Callable[[At], Any]:
            column, floor, minimum, nodes = numbers.column, numbers.floor, numbers.minimum, state.nodes
            columns = [
                (column(state.requested[name]), float(asked.get(name, 0)), column(nodes.divisor[name]))
                for name in names
            ]
            deviation = nodes.lasting(("deviation", numbers, *names), lambda: _deviation(numbers, nodes, names))

            def balance(at: At) -> Any:
                fills = [minimum((used[at] + amount) / divisor[at], 1.0) for used, amount, divisor in columns]
                return floor((1.0 - deviation(fills, at)) * MAX_NODE_SCORE)

            def change(at: At) -> Any:
                after, before = [], []
                for used, amount, divisor in columns:
                    requested, room = used[at], divisor[at]
                    after.append(minimum((requested + amount) / room, 1.0))
                    before.append(minimum(requested / room, 1.0))
                with_pod = floor((1.0 - deviation(after, at)) * MAX_NODE_SCORE)
                without_pod = floor((1.0 - deviation(before, at)) * MAX_NODE_SCORE)
                return floor((with_pod - without_pod) * 0.5) + _UNCHANGED

            return change if self.scores_change else balance

        return Score.of_formula(formula)


def _deviation(numbers: Numbers, nodes: Nodes, names: Sequence[str]) -> Callable[[list[Any], At], Any]:
    """Return a function for the standard deviation of the used fractions of the resources that a node has.

    For two resources, upstream takes half their difference. That differs only by rounding, but truncating the score can
    turn the difference into a whole point.
    """
    has: Vector = np.array([nodes.allocatable[name] > 0 for name in names], float)
    column, count = numbers.column, has.sum(axis=0)
    half = column((count == 2) / 2.0)
    if len(names) == 2:
        return lambda fills, at: abs(fills[0] - fills[1]) * half[at]
    signs = list(map(column, has * np.where(has.cumsum(axis=0) == 1, 1.0, -1.0)))
    present, many, divisor = list(map(column, has)), column((count > 2) * 1.0), column(np.maximum(count, 1.0))

    def deviation(fills: list[Any], at: At) -> Any:
        mean = sum(fills) / divisor[at]
        squares = sum((fill - mean) * (fill - mean) * counted[at] for fill, counted in zip(fills, present, strict=True))
        difference = sum(fill * sign[at] for fill, sign in zip(fills, signs, strict=True))
        return numbers.sqrt(squares / divisor[at]) * many[at] + abs(difference) * half[at]

    return deviation
