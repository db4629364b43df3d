"""Which limit or max refuses each demand of the backlog, and how many nodes it would be tried on."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from math import inf

import numpy as np

from scheduler.model.columns import Mask, Rows, Vector
from scheduler.model.nodes import Resources
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.demand_table import DemandTable
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.queues import Queue, Quota
from scheduler.schedulers.yunikorn.resources import subtract

NODES, UNKNOWN = 0, -1
"""An obstacle's number, if it is no limit or max."""


class Cases:
    """A case is a demand under a list of limits and maxes. These are numbered too, as obstacles."""

    def __init__(self, partition: PartitionContext) -> None:
        self._partition = partition
        self.demands = DemandTable(-inf)
        self._numbers: dict[Hashable, int] = {}
        self._last: tuple[object, object, int] = None, None, 0
        self._obstacles: dict[Quota | Queue, int] = {}
        self._chains = np.zeros((0, 0), np.intp)
        """A column for each case: its obstacles in the order in which they are checked, padded with `NODES`."""
        self.is_quota: Mask = np.zeros(1, bool)
        self._headroom: Vector = np.zeros((0, 1))
        self._unused: Vector = np.zeros((0, 1))
        self._stale: dict[Quota | Queue, None] = {}
        self._allocatable: Vector = np.zeros((0, 0))
        self._sizes: Vector = np.zeros((0, 0))
        """The distinct columns of `_allocatable`."""
        self._size_of: Rows = np.zeros(0, np.intp)
        self._holds: Rows = np.zeros((0, 0), np.intp)
        """For each size and case, 1 if a node of that size is large enough."""

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, app: Application, demand: Resources) -> int:
        if self._last[0] is app and self._last[1] is demand:
            return self._last[2]
        chain: tuple[Quota | Queue, ...] = (
            *app.quotas,
            *[queue for queue in app.queue.lineage if queue.max or not queue.parent],
        )
        key = chain, *demand.items()
        if key not in self._numbers:
            number = self._numbers[key] = self.demands.append(demand)
            self._chains = np.pad(self._chains, ((0, max(len(chain) - len(self._chains), 0)), (0, 1)))
            self._chains[: len(chain), number] = list(map(self.obstacle, chain))
        self._last = app, demand, self._numbers[key]
        return self._numbers[key]

    def obstacle(self, limit: Quota | Queue) -> int:
        if limit not in self._obstacles:
            self._obstacles[limit], self._stale[limit] = len(self._obstacles) + 1, None
        return self._obstacles[limit]

    def last_obstacle(self, ask: Ask) -> int:
        """What last refused the ask, if to be refused by it again would leave no record."""
        if ask.failed == "nodes":
            return NODES if ask.refused_as else UNKNOWN
        return self.obstacle(ask.failed) if ask.failed else UNKNOWN

    def note_usage(self, queues: Iterable[Queue]) -> None:
        """The usage of these queues has changed."""
        for queue in queues:
            for limit in (queue, *queue.quotas.values()):
                if limit in self._obstacles:
                    self._stale[limit] = None

    def obstacles(self) -> Rows:
        """What would refuse each case first."""
        self._read_usage()
        found = np.zeros(len(self), np.intp)
        for level in self._chains[::-1]:
            found = np.where(_all_resources(self.demands.amounts <= self._headroom.take(level, 1)), found, level)
        return found

    def fit_guarantees(self, cases: Rows, leaves: Rows) -> Mask:
        """Whether each case fits the unused guarantee of a leaf, which is given by its number as an obstacle."""
        self._read_usage()
        return _all_resources(self.demands.amounts.take(cases, 1) <= self._unused.take(leaves, 1))

    def large_enough(self, allocatable: Vector, among: Rows) -> Rows:
        """For each case, how many of these nodes are large enough. Nodes of one size are compared once."""
        if self._allocatable is not allocatable and not np.array_equal(self._allocatable, allocatable):
            self._sizes, size_of = np.unique(allocatable, axis=1, return_inverse=True)
            self._size_of, self._holds = size_of.ravel(), np.zeros((0, 0), np.intp)
        self._allocatable = allocatable
        if self._holds.shape[1] != len(self):
            self._holds = _all_resources(self.demands.amounts[:, None] <= self._sizes[:, :, None]).astype(np.intp)
        counts: Rows = np.bincount(self._size_of.take(among), minlength=len(self._holds)) @ self._holds
        return counts

    def _read_usage(self) -> None:
        names, shape = self.demands.names, (len(self.demands.names), len(self._obstacles) + 1)
        if self._headroom.shape != shape:
            if len(self._headroom) != len(names):
                self._stale = dict.fromkeys(self._obstacles)
            more = [(0, wanted - present) for wanted, present in zip(shape, self._headroom.shape, strict=True)]
            self._headroom = np.pad(self._headroom, more, constant_values=inf)
            self._unused = np.pad(self._unused, more, constant_values=inf)
            self.is_quota = np.pad(self.is_quota, more[1])
        for limit in self._stale:
            number = self._obstacles[limit]
            if isinstance(limit, Quota):
                headroom, self.is_quota[number] = subtract(limit.limit.resources, limit.used), True
            else:
                headroom, unused = subtract(limit.max, limit.allocated), limit.unused_guarantee()
                self._unused[:, number] = [unused.get(name, inf) for name in names]
            self._headroom[:, number] = [headroom.get(name, inf) for name in names]
        self._stale.clear()


class Room:
    """What the nodes have for each case, valid until the partition changes."""

    def __init__(self, partition: PartitionContext, cases: Cases) -> None:
        self._partition, self._cases, self._amounts = partition, cases, cases.demands.amounts
        self._open = partition.nodes.open.nonzero()[0]

    @cached_property
    def available(self) -> Vector:
        used = self._partition.state.used
        taken: Vector = np.array([used[name] for name in self._cases.demands.names])
        return self._allocatable - taken

    def tried(self) -> Rows | None:
        """How many nodes each case would be tried on if none fitted. None if no node is open."""
        return self._cases.large_enough(self._allocatable, self._open) if len(self._open) else None

    def may_fit_open_node(self, room: Vector) -> Mask:
        """For each case, False if no open node has that much of the room."""
        most = np.maximum.reduce(room.take(self._open, 1), 1, initial=-inf, keepdims=True)
        return _all_resources(self._amounts <= most)

    def fit_own_nodes(self, room: Vector, cases: Rows, rows: Rows) -> Mask:
        return _all_resources(self._amounts.take(cases, 1) <= room.take(rows, 1)) & (rows >= 0)

    @cached_property
    def _allocatable(self) -> Vector:
        nodes, names = self._partition.nodes.nodes, self._cases.demands.names
        return nodes.memo(("allocatable", *names), lambda: np.array([nodes.allocatable[name] for name in names]))


def _all_resources(fits: Mask) -> Mask:
    found: Mask = np.logical_and.reduce(fits)
    return found
