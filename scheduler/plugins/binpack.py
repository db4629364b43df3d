"""Volcano's binpack plugin (`binpack/binpack.go`)."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar

from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Reads, Score
from scheduler.model.columns import At, Numbers
from scheduler.model.pods import Template
from scheduler.model.state import State


class Binpack(Struct, frozen=True):
    """Prefer the nodes that the pod would leave fullest."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Bin packing", 0, 100)]
    resources: Annotated[Mapping[str, int], Slider("Resource weight", 0, 20)]

    def score(self, pod: Template, state: State) -> Score | float:
        weights = {name: float(weight) for name, weight in self.resources.items() if weight and name in pod.demand}
        if not weights:
            return 0.0
        # A resource that the node lacks adds 0, yet its weight stays in the mean.
        total_weight, divisors = sum(weights.values()), state.nodes.divisor

        def formula(numbers: Numbers) -> Callable[[At], Any]:
            columns = [
                (numbers.column(state.used[name]), float(pod.demand[name]), numbers.column(divisors[name]), weight)
                for name, weight in weights.items()
            ]

            def of(at: At) -> Any:
                fill: Any = None
                fits: Any = None
                for used, amount, divisor, weight in columns:
                    after, room = used[at] + amount, divisor[at]
                    part = (after if weight == 1.0 else after * weight) / room
                    fill, fits = (part, after <= room) if fill is None else (fill + part, (after <= room) & fits)
                return fill / total_weight * MAX_NODE_SCORE * fits

            return of

        return Score.of_formula(formula)
