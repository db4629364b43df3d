"""What the pods of each priority ask of each node."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from scheduler.model.columns import Mask, Vector
from scheduler.model.log import Op
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.model.volume_bindings import uses_claims

WITH_VOLUMES = "pods with volumes"
"""Counted like a resource."""


class DemandByPriority:
    """Its sums have a row for each resource that is asked about, and a column for each node."""

    def __init__(self, nodes: int) -> None:
        self._priorities: list[int] = []
        self._resources: dict[str, int] = {}
        self._amounts = np.zeros((0, 0, nodes))
        """By priority, from the lowest, then by resource and node."""
        self._charges: dict[Template, list[tuple[int, int, float]]] = {}

    def add(self, pod: Template, row: int, count: int) -> None:
        for level, resource, amount in self._charges.get(pod) or self._charge(pod):
            self._amounts[level, resource, row] += amount * count

    def below(self, priority: float, resources: Sequence[str]) -> Vector:
        return self._sum(slice(bisect_left(self._priorities, priority)), resources)

    def at_least(self, priority: float, resources: Sequence[str]) -> Vector:
        return self._sum(slice(bisect_left(self._priorities, priority), None), resources)

    def _sum(self, levels: slice, resources: Sequence[str]) -> Vector:
        indexes = list(map(self._index, resources))
        total: Vector = self._amounts[levels].take(indexes, 1).sum(0)
        return total

    def _index(self, resource: str) -> int:
        if resource not in self._resources:
            self._amounts = np.insert(self._amounts, len(self._resources), 0.0, 1)
            self._resources[resource] = len(self._resources)
        return self._resources[resource]

    def _charge(self, pod: Template) -> list[tuple[int, int, float]]:
        level = bisect_left(self._priorities, pod.priority)
        if self._priorities[level : level + 1] != [pod.priority]:
            self._priorities.insert(level, pod.priority)
            self._amounts = np.insert(self._amounts, level, 0.0, 0)
            self._charges.clear()
        demand = {**pod.demand, WITH_VOLUMES: 1} if uses_claims(pod) else pod.demand
        charges = self._charges[pod] = [(level, self._index(name), float(amount)) for name, amount in demand.items()]
        return charges


class PlacedDemand(DemandByPriority):
    """A ledger of the placed pods' demand, and of when each node's pods last changed."""

    def __init__(self, state: State) -> None:
        super().__init__(len(state.nodes))
        self._state, self._read = state, len(state.log)
        self.changes = 0
        self._changed_at = np.zeros(len(state.nodes), np.int64)
        for template, by_row in state.template_counts.items():
            for row, count in by_row.items():
                self.add(template, row, count)

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        self.add(pod.template, row, sign)
        self._changed_at[row] = self.changes = self.changes + 1

    def occupied(self, priority: int) -> Mask:
        """The nodes that hold a pod of lower priority."""
        occupied: Mask = self.below(priority, ("pods",))[0] > 0
        return occupied

    def changed_since(self, changes: int) -> Mask:
        """The nodes on which a pod has come, gone or started since `self.changes` had this value."""
        log, start = self._state.log, Op.START
        if started := [step[2] for step in log[self._read :] if step[0] is start]:
            self._changed_at[started] = self.changes = self.changes + 1
        self._read = len(log)
        return self._changed_at > changes
