"""Kubernetes' NodeResourcesFit plugin (`noderesources/fit.go` and `resource_allocation.go`)."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Struct, field

from scheduler.config.controls import Slider
from scheduler.dra.extended import as_scored, is_backed
from scheduler.dra.features import Features
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Filter, Reads, Scope, Score
from scheduler.model.columns import ARRAYS, At, Columns, Mask, Numbers, Vector
from scheduler.model.nodes import Resources
from scheduler.model.pods import Template
from scheduler.model.requests import non_zero_requests
from scheduler.model.state import State

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")

Shape = tuple[tuple[int, int], ...]


class NodeResourcesFit(Struct, frozen=True):
    """Reject nodes that lack room for any of the pod's requests."""

    reads: ClassVar[Reads] = Reads.BASE
    only_room: ClassVar[bool] = True
    ignored: frozenset[str] = frozenset()
    ignored_groups: frozenset[str] = frozenset()
    oversize_unresolvable: bool = True
    """Whether preemption passes over a node that is too small even when empty, as it does from Kubernetes 1.34."""
    dra: Features | None = None

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        yield Check("Too many pods", has_room(state, state.requested, "pods", 1), Scope.NODE, True, adds_up=True)
        for resource, amount in pod.requests.items():
            if not self._ignores(resource):
                yield self._check(state, resource, amount)

    def _check(self, state: State, resource: str, amount: int) -> Check:
        allocatable, admits = state.nodes.allocatable[resource], has_room(state, state.requested, resource, amount)
        if self.dra and state.cluster.dra.classes and is_backed(resource, state, self.dra):
            # A node that does not offer the resource is left to DynamicResources.
            admits = partial(lambda fits, at: fits(at) | (allocatable[at] == 0), admits)
        too_small = (lambda at: allocatable[at] < amount) if self.oversize_unresolvable else None
        return Check(f"Insufficient {resource}", admits, Scope.NODE, resolvable=True, incurable=too_small, adds_up=True)

    def _ignores(self, resource: str) -> bool:
        extended = "/" in resource and "kubernetes.io/" not in resource
        return extended and (resource in self.ignored or resource.partition("/")[0] in self.ignored_groups)


def checks_only_room(rule: Filter) -> bool:
    """Whether the filter only compares a pod's requests with what a node has free. Its class's `only_room` says so."""
    return getattr(rule, "only_room", False)


def has_room(state: State, taken: Columns, resource: str, amount: int) -> Callable[[At], Mask]:
    column, allocatable, asked = taken[resource], state.nodes.allocatable[resource], float(amount)
    return lambda at: column[at] + asked <= allocatable[at]


def scored_resources(listed: Iterable[str], asked: Resources) -> list[str]:
    """An extended resource counts only for a pod that asks for it."""
    return [name for name in listed if name in _ALWAYS_SCORED or name in asked]


class AllocationScorer(Struct, frozen=True):
    """Score nodes by how full the pod would leave them. Volcano's nodeorder uses LeastAllocated and MostAllocated."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("Resource allocation", 0, 100)]
    strategy: str = "LeastAllocated"
    """Or `MostAllocated`, or `RequestedToCapacityRatio`."""
    resources: Annotated[Mapping[str, int], Slider("Resource weight", 1, 100)] = field(
        default_factory=lambda: {"cpu": 1, "memory": 1}
    )
    shape: Shape = ()
    """Points of utilization (0 to 100) and score (0 to 10)."""

    def score(self, pod: Template, state: State) -> Score | float:
        # Unlike the pods already placed, the incoming one is scored without its pod-level requests.
        asked = pod.non_zero
        if pod.pod_requests:
            asked = non_zero_requests(pod.containers, pod.init_containers, {}, pod.overhead)
        if state.cluster.dra.classes:
            state = as_scored(pod, state, self.resources)
        weights = {name: float(self.resources[name]) for name in scored_resources(self.resources, asked)}
        if not weights:
            return 0.0
        if self.strategy == "RequestedToCapacityRatio":
            ratios = [(self._ratio(state, name, asked.get(name, 0)), weight) for name, weight in weights.items()]
            return Score(lambda at: _mean_of_positive([(ratio(at), weight) for ratio, weight in ratios]))

        nodes, part_of = state.nodes, _most_allocated if self.strategy == "MostAllocated" else _least_allocated
        present = nodes.lasting(
            ("weight present", *weights.items()),
            lambda: np.maximum(sum((nodes.allocatable[name] > 0) * weight for name, weight in weights.items()), 1.0),
        )

        def formula(numbers: Numbers) -> Callable[[At], Any]:
            parts = [(part_of(numbers, state, name, asked.get(name, 0)), weight) for name, weight in weights.items()]
            floor, total_weight = numbers.floor, numbers.column(present)

            def of(at: At) -> Any:
                total: Any = None
                for part, weight in parts:
                    score = part(at) if weight == 1.0 else part(at) * weight
                    total = score if total is None else total + score
                return floor(total / total_weight[at])

            return of

        return Score.of_formula(formula)

    def _ratio(self, state: State, resource: str, amount: int) -> Callable[[At], Any]:
        curve = state.nodes.lasting(("curve", self.shape), lambda: score_curve(self.shape))
        utilization, allocatable = _most_allocated(ARRAYS, state, resource, amount), state.nodes.allocatable[resource]
        return lambda at: curve[utilization(at).astype(np.intp)] * (allocatable[at] > 0)


def _least_allocated(numbers: Numbers, state: State, resource: str, amount: int) -> Callable[[At], Any]:
    """One resource's score, which is 0 on a node that lacks it."""
    taken, allocatable, divisor = map(numbers.column, _columns(state, resource))
    floor, maximum, asked = numbers.floor, numbers.maximum, float(amount)
    return lambda at: floor(maximum(allocatable[at] - taken[at] - asked, 0.0) * MAX_NODE_SCORE / divisor[at])


def _most_allocated(numbers: Numbers, state: State, resource: str, amount: int) -> Callable[[At], Any]:
    taken, allocatable, divisor = map(numbers.column, _columns(state, resource))
    floor, minimum, asked = numbers.floor, numbers.minimum, float(amount)
    return lambda at: floor(minimum(taken[at] + asked, allocatable[at]) * MAX_NODE_SCORE / divisor[at])


def _columns(state: State, resource: str) -> tuple[Vector, Vector, Vector]:
    taken = (state.non_zero if resource in ("cpu", "memory") else state.requested)[resource]
    return taken, state.nodes.allocatable[resource], state.nodes.divisor[resource]


def score_curve(shape: Shape) -> Vector:
    """The score at each whole percent of utilization."""
    curve = np.full(101, shape[-1][1] * 10.0)
    curve[: shape[0][0] + 1] = shape[0][1] * 10.0
    for (x0, y0), (x1, y1) in pairwise(shape):
        curve[x0 : x1 + 1] = y0 * 10 + np.trunc((y1 - y0) * 10 * np.arange(x1 - x0 + 1) / (x1 - x0))
    return curve


def _mean_of_positive(parts: list[tuple[Any, float]]) -> Any:
    """Return the weighted mean, leaving out each resource that scores 0 together with its weight."""
    total_weight = sum((score > 0) * weight for score, weight in parts)
    return np.floor(sum(score * weight for score, weight in parts) / np.maximum(total_weight, 1.0) + 0.5)
