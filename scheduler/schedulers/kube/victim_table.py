"""`SelectVictimsOnNode` for many nodes at once, where only resources decide which pods are spared."""

from collections import defaultdict
from math import inf
from typing import NamedTuple

import numpy as np

from scheduler.framework.budgets import Budgets
from scheduler.model.columns import Rows, Vector
from scheduler.model.memo import Memo
from scheduler.model.state import State
from scheduler.schedulers.kube.demand import PlacedDemand
from scheduler.schedulers.kube.resource_checks import ResourceChecks
from scheduler.schedulers.kube.victims import PRIORITY_OFFSET, VictimFinder

CRITERIA = 5
"""Those of `pickOneNodeForPreemption`. The first is the count of violations, and infinite if there is no victim."""

_VIOLATES, _PRIORITY, _STARTED, _DEMAND = range(4)
_MOST_REQUESTS = 128


class _Costs(NamedTuple):
    """For one set of requests, each node's criteria, and the slack and version of the node that they are for."""

    criteria: Vector
    slack: Vector
    versions: Rows


class VictimTable:
    """Each node's pods below one priority, in the order in which preemption tries to spare them.

    A node is read when it is first asked about, and again once its pods or one of their budgets have changed.
    """

    def __init__(self, state: State, priority: int) -> None:
        self._state, self._priority = state, priority
        self._placed = state.ledger(PlacedDemand)
        self._resources: list[str] = []
        self._pods = np.zeros((len(state.nodes), 1, _DEMAND))
        """By node, place in that order, and field. A place without a pod asks for nothing, so it is always spared."""
        self._is_stale = np.full(len(state.nodes), True)
        self._versions = np.zeros(len(state.nodes), np.intp)
        self._costs = Memo(_MOST_REQUESTS)
        self._budgets, self._selectors, self._budgets_read = Budgets.of(state), -1, 0
        self._rows_of_budget: dict[int, set[int]] = defaultdict(set)
        self._changes, self._now = 0, -inf
        self._started_late: set[int] = set()
        """The nodes with a pod that started at `_now` or later. Their order depends on the time."""

    def costs(self, rows: Rows, checks: ResourceChecks, slack: Vector, finder: VictimFinder) -> Vector:
        """The criteria of these nodes. `slack` is that of every node without its pods of lower priority."""
        self._catch_up(finder.now, checks.resources)
        for row in rows[self._is_stale[rows]].tolist():
            self._read(row, finder)
        known, slack = self._costs_of(checks), slack.take(rows, 1)
        outdated = (known.versions[rows] != self._versions[rows]) | (known.slack.take(rows, 1) != slack).any(0)
        if len(at := rows[outdated]):
            known.versions[at], known.slack[:, at] = self._versions[at], slack[:, outdated]
            known.criteria[:, at] = self._reprieve(at, checks.resources, slack[:, outdated])
        criteria = known.criteria.take(rows, 1)
        criteria[-1, criteria[-1] == -inf] = -finder.now
        return criteria

    def _reprieve(self, rows: Rows, resources: tuple[str, ...], slack: Vector) -> list[Vector]:
        pods = self._pods.take(rows, 0).transpose(1, 2, 0)
        demand = pods.take([_DEMAND + self._resources.index(name) for name in resources], 1)
        spared = np.empty((len(pods), len(rows)), bool)
        for place, asked in enumerate(demand):
            slack -= asked * np.logical_and.reduce(asked <= slack, out=spared[place])
        evicted, priorities = ~spared, pods[:, _PRIORITY]
        count, top = evicted.sum(0), np.where(evicted, priorities, -inf).max(0)
        return [
            np.where(count, (pods[:, _VIOLATES] * evicted).sum(0), inf),
            top,
            ((priorities + PRIORITY_OFFSET) * evicted).sum(0),
            count,
            -np.where(evicted & (priorities == top), pods[:, _STARTED], inf).min(0),
        ]

    def _costs_of(self, checks: ResourceChecks) -> _Costs:
        key, nodes = (checks.resources, checks.asked.tobytes()), len(self._versions)
        shapes = (CRITERIA, nodes), (len(checks.resources), nodes)
        return self._costs(key, lambda: _Costs(np.empty(shapes[0]), np.zeros(shapes[1]), np.zeros(nodes, np.intp)))

    def _catch_up(self, now: float, resources: tuple[str, ...]) -> None:
        """Mark the nodes that must be read again."""
        is_stale, budgets = self._is_stale, Budgets.of(self._state)
        is_stale |= self._placed.changed_since(self._changes)
        self._changes = self._placed.changes
        if added := [name for name in resources if name not in self._resources]:
            self._resources += added
            self._pods = np.zeros((*self._pods.shape[:2], _DEMAND + len(self._resources)))
        if added or budgets is not self._budgets or budgets.selectors != self._selectors:
            self._budgets, self._selectors, is_stale[:] = budgets, budgets.selectors, True
            self._rows_of_budget.clear()
        else:
            for position in budgets.changed[self._budgets_read :]:
                is_stale[list(self._rows_of_budget.pop(position, ()))] = True
        self._budgets_read = len(budgets.changed)
        if now != self._now:
            is_stale[list(self._started_late)] = True
            self._now, self._started_late = now, set()

    def _read(self, row: int, finder: VictimFinder) -> None:
        victims, violators = finder.in_order_of_reprieve(finder.below(self._priority, [row]))
        pods, not_started = [victim.pods[0] for victim in victims], inf
        if any(pod.started is not None and pod.started >= self._now for pod in pods):
            self._started_late.add(row)
            not_started = self._now
        fields: list[float] = []
        for pod in pods:
            template, demand = pod.template, pod.template.demand
            fields += (pod.key in violators, template.priority, not_started if pod.started is None else pod.started)
            fields += [demand.get(name, 0) for name in self._resources]
            for position in self._budgets.covering(template):
                self._rows_of_budget[position].add(row)
        if (missing := len(pods) - self._pods.shape[1]) > 0:
            self._pods = np.pad(self._pods, ((0, 0), (0, missing), (0, 0)))
        places = self._pods[row].reshape(-1)
        places[: len(fields)], places[len(fields) :] = fields, 0.0
        self._is_stale[row] = False
        self._versions[row] += 1
