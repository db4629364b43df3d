"""Volcano's resource-strategy-fit plugin (`resource_strategy_fit.go`, `sra.go` and `proportional.go`)."""

from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from msgspec import Struct, field

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Reads, Scope, Score
from scheduler.model.columns import At, Mask, Nodes, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State

MOST, LEAST = "MostAllocated", "LeastAllocated"

_TYPE_ANNOTATION = "volcano.sh/resource-strategy-scoring-type"
_WEIGHTS_ANNOTATION = "volcano.sh/resource-strategy-weight"
_WEIGHTS: msgspec.json.Decoder[dict[str, int | None] | None] = msgspec.json.Decoder(
    dict[str, Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | None] | None
)

# A scoring type and a weight.
Strategy = tuple[str, int]


class ResourceStrategyFit(Struct, frozen=True):
    """Prefer nodes left fullest in some resources and emptiest in others, and nodes without scarce resources.

    The scheduler reports the two as one score, though each has a weight of its own.
    """

    reads: ClassVar[Reads] = Reads.BASE
    fit_weight: Annotated[int, Slider("Resource strategy", 0, 100)]
    resources: Annotated[Mapping[str, Strategy], Slider("Resource weight", 1, 20)] = field(
        default_factory=lambda: {"cpu": (LEAST, 1), "memory": (LEAST, 1)}
    )
    """A name may end in `*`."""
    scarce_weight: Annotated[int, Slider("Sparing scarce resources", 0, 100)] = 0
    scarce: Annotated[Mapping[str, int], Slider("Scarce resource weight", 0, 20)] = field(default_factory=dict)

    @property
    def weight(self) -> int:
        return self.fit_weight or self.scarce_weight

    def score(self, pod: Template, state: State) -> Score | float:
        if not self.scarce_weight:
            return Score(self._fit(pod, state))
        scarce_scores = self._scarce_scores(pod, state.nodes) * (self.scarce_weight / self.weight)
        if not self.fit_weight:
            return Score(scarce_scores.__getitem__)
        fit = self._fit(pod, state)
        return Score(lambda at: fit(at) + scarce_scores[at])

    def _fit(self, pod: Template, state: State) -> Callable[[At], Any]:
        strategies = self._strategies(pod)
        nodes, total_weight = state.nodes, max(sum(weight for _, weight in strategies.values()), 1)
        # A resource that the node lacks adds 0, yet its weight stays in the mean. So does an unknown type's.
        columns = [
            (state.used[name], float(pod.demand[name]), nodes.allocatable[name], nodes.divisor[name], kind, weight)
            for name, (kind, weight) in strategies.items()
            if weight and kind in (MOST, LEAST)
        ]

        def of(at: At) -> Any:
            total: Any = 0.0
            fits: Any = nodes.everywhere[at]
            for used, amount, allocatable, divisor, kind, weight in columns:
                after, room = used[at] + amount, divisor[at]
                total = total + (after if kind == MOST else allocatable[at] - after) * float(weight) / room
                fits = (after <= room) & fits
            return total / float(total_weight) * MAX_NODE_SCORE * fits

        return of

    def _strategies(self, pod: Template) -> dict[str, Strategy]:
        """Return the strategy of each resource that the pod requests."""
        if kind := pod.annotations.get(_TYPE_ANNOTATION):
            try:
                weights = _WEIGHTS.decode(pod.annotations.get(_WEIGHTS_ANNOTATION, "")) or {}
            except msgspec.DecodeError:
                return {}
            return {name: (kind, weights[name] or 0) for name in pod.demand if name in weights}
        found = {}
        for name in pod.demand:
            patterns = [listed for listed in self.resources if listed.endswith("*") and name.startswith(listed[:-1])]
            key = name if name in self.resources else max(patterns, key=len, default=None)
            if key is not None:
                found[name] = self.resources[key]
        return found

    def _scarce_scores(self, pod: Template, nodes: Nodes) -> Vector:
        total_weight = sum(self.scarce.values())
        if not total_weight:
            return np.zeros(len(nodes))
        present = sum((nodes.allocatable[name] > 0) * float(weight) for name, weight in self.scarce.items())
        suits = np.all([nodes.allocatable[name] > 0 for name in pod.demand], axis=0)
        scores: Vector = (1.0 - present / total_weight) * MAX_NODE_SCORE * suits
        return scores


class Proportional(Struct, frozen=True):
    """Stop pods that request no scarce device from taking the CPU and memory reserved for a node's idle devices."""

    reads: ClassVar[Reads] = Reads.BASE
    reserves: Mapping[str, tuple[float, float]]
    """The cores, and the gigabytes (10^9), to leave for each idle device, by its resource."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        devices = [name for name in self.reserves if name not in ("cpu", "memory")]
        if not any(name in pod.demand for name in devices):
            for name in devices:
                yield self._check(name, pod, state)

    def _check(self, device: str, pod: Template, state: State) -> Check:
        nodes, (cores, gigabytes) = state.nodes, self.reserves[device]
        lacks = nodes.lasting(("lacks", device), lambda: nodes.mask(lambda node: device not in node.allocatable))

        def admits(at: At) -> Mask:
            devices, milli_cpu, memory = (
                nodes.allocatable[name][at] - state.used[name][at] - pod.requests.get(name, 0)
                for name in (device, "cpu", "memory")
            )
            leaves_enough = (milli_cpu >= devices * 1000 * cores) & (memory >= devices * 1000 * gigabytes * 1000 * 1000)
            admitted: Mask = lacks[at] | leaves_enough
            return admitted

        return Check(f"proportional of resource {device} check failed", admits, Scope.NODE)
