"""A pass over the backlog: which application might lead to a decision, and what those before it cost to fail.

Each class mirrors a part of `SchedulingLoop`, for all rows at once. It may take a row that will fail for one that might
succeed, since the loop then visits the application, but never the reverse.
"""

from abc import ABC, abstractmethod
from math import inf

import numpy as np

from scheduler.model.columns import Mask, Rows, Vector
from scheduler.schedulers.yunikorn.applications import Application
from scheduler.schedulers.yunikorn.backlog import END, Backlog
from scheduler.schedulers.yunikorn.backlog_limits import NODES, Room
from scheduler.schedulers.yunikorn.failures import Failures
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.retries import PREEMPTION_INTERVAL, Retries


class BacklogPass(ABC):
    """It is valid until the partition or the backlog changes, and must be finished before anything acts on that."""

    def __init__(self, partition: PartitionContext, backlog: Backlog, retries: Retries, failures: Failures) -> None:
        self._partition, self._backlog, self._retries, self._failures = partition, backlog, retries, failures
        self.changes, self._decisions, self._now = partition.changes, retries.decisions, partition.now
        self._table, self._positions = backlog.table, backlog.positions()
        self._first = int(self._positions[self._due].min(initial=END))
        self._reached = 0
        self._unsure: Mask | None = None

    def advance(self, limit: int, most: int) -> list[Application]:
        """Pass over the applications before that position, up to one that needs a visit.

        Return that one and, up to `most` in all, the next that may need one too.
        """
        if limit <= self._first:
            return []
        if self._unsure is None:
            self._unsure = self._evaluate()
        while True:
            positions = np.where(self._unsure, self._positions, END)
            row = int(positions.argmin())
            self._reached = min(int(positions[row]), limit)
            if self._reached == limit:
                return []
            if self._needs_visit(row):
                rows = [row] if most == 1 else [own for own in positions.argsort()[:most] if self._unsure[own]]
                return list(dict.fromkeys(self._table.asks[own][0].app for own in rows))

    def finish(self) -> None:
        """Record the failures of the applications that were passed over."""
        if self._reached > self._first:
            passed = self._due & (self._positions < self._reached)
            self._record(passed)
            self._due[passed] = False

    @property
    @abstractmethod
    def _due(self) -> Mask: ...

    @abstractmethod
    def _evaluate(self) -> Mask:
        """Return the rows that may need a visit."""

    @abstractmethod
    def _needs_visit(self, row: int) -> bool:
        """Look closer at an unsure row. Unless it needs a visit, settle some doubt about it and the rows like it."""

    @abstractmethod
    def _record(self, passed: Mask) -> None: ...

    def _evaluate_limits(self) -> None:
        table, cases = self._table, self._backlog.cases
        self._room, self._may_run = Room(self._partition, cases), self._backlog.may_run()
        self._trying = self._due if self._may_run is None else self._due & self._may_run
        obstacles = cases.obstacles()
        self._obstacles = obstacles.take(table.case)
        self._on_nodes = self._trying & (self._obstacles == NODES)
        self._any_on_nodes = bool(np.count_nonzero(self._on_nodes))
        tried = self._room.tried() if self._any_on_nodes else None
        self._tried = None if tried is None else tried.take(table.case) * self._on_nodes
        self._may_fit: Mask = np.zeros(len(table), bool)
        if tried is not None:
            self._may_fit = self._room.may_fit_open_node(self._room.available).take(table.case) & self._on_nodes

    def _fits(self, row: int) -> bool:
        if self._failures.first_fit(self._table.asks[row][0])[0] >= 0:
            return True
        self._may_fit &= ~self._like(row)
        return False

    def _like(self, row: int) -> Mask:
        kinds = self._backlog.kinds()
        like: Mask = kinds == kinds[row]
        return like

    def _record_tried(self, passed: Mask) -> None:
        table = self._table
        table.placement_sensitive |= passed & self._on_nodes & table.depends_on_others
        if self._tried is not None:
            attempts: Rows = self._tried * table.count * passed
            self._backlog.count_attempts(attempts)
            table.repeats[self._decisions] = attempts + table.repeats.get(self._decisions, 0)

    def _wake_at(self, times: Vector, rows: Mask) -> None:
        if (waiting := rows & (times > self._now)).any():
            self._retries.has_passed(float(times[waiting].min()))


class ReservedPass(BacklogPass):
    """`SchedulingLoop._try_reserved`."""

    @property
    def _due(self) -> Mask:
        return self._table.reserved_due

    def _evaluate(self) -> Mask:
        self._evaluate_limits()
        table, room = self._table, self._room
        self._held = self._trying & ~self._on_nodes
        self._certain: Mask = self._held & (table.expires_at <= self._now)
        if self._any_on_nodes:
            self._certain |= self._on_nodes & room.fit_own_nodes(room.available, table.case, table.reserved)
        return self._doubts()

    def _doubts(self) -> Mask:
        return self._certain | self._may_fit

    def _needs_visit(self, row: int) -> bool:
        if self._certain[row] or self._fits(row):
            return True
        self._unsure = self._doubts()
        return False

    def _record(self, passed: Mask) -> None:
        table = self._table
        self._wake_at(table.expires_at, passed & self._held)
        if self._any_on_nodes:
            on_nodes = passed & self._on_nodes
            self._backlog.count_attempts(table.count * on_nodes)
            self._retries.reserved_due |= bool(np.count_nonzero(on_nodes & table.depends_on_others))
            self._record_tried(passed)


class AllocationPass(BacklogPass):
    """`SchedulingLoop._try_allocate`."""

    @property
    def _due(self) -> Mask:
        return self._table.due

    def _evaluate(self) -> Mask:
        self._evaluate_limits()
        table, cases = self._table, self._backlog.cases
        self._certain: Mask = self._trying & (self._obstacles != table.obstacle)
        self._reserving: Mask = np.zeros(len(table), bool)
        if self._tried is not None:
            self._reserving = (self._tried > 0) & (table.reserves_at <= self._now)
        self._may_reserve = self._reserving
        self._preemptors = self._trying & (table.preempts_at < inf)
        self._may_preempt: Mask = np.zeros(len(table), bool)
        if np.count_nonzero(self._preemptors):
            self._preemptors &= ~cases.is_quota.take(self._obstacles)
            self._ready = self._preemptors & (table.preempts_at <= self._now)
            self._preempting = self._ready & (self._now >= table.preemption_tried + PREEMPTION_INTERVAL)
            if len(rows := self._preempting.nonzero()[0]):
                self._may_preempt[rows] = cases.fit_guarantees(table.case.take(rows), table.guarantee.take(rows))
        self._victims_checked: set[tuple[int, int]] = set()
        return self._doubts()

    def _doubts(self) -> Mask:
        return self._certain | self._may_fit | self._may_reserve | self._may_preempt

    def _needs_visit(self, row: int) -> bool:
        if self._certain[row]:
            return True
        check = self._fits if self._may_fit[row] else self._reserves if self._may_reserve[row] else self._preempts
        if check(row):
            return True
        self._unsure = self._doubts()
        return False

    def _reserves(self, row: int) -> bool:
        if self._failures.node_to_reserve(self._table.asks[row][0])[0] >= 0:
            return True
        self._may_reserve = self._may_reserve & ~self._like(row)
        return False

    def _preempts(self, row: int) -> bool:
        table = self._table
        leaf, priority = int(table.leaf[row]), int(table.priority[row])
        peers = self._may_preempt & (table.leaf == leaf) & (table.priority == priority)
        if (leaf, priority) not in self._victims_checked:
            self._victims_checked.add((leaf, priority))
            rows = peers.nonzero()[0]
            self._may_preempt[rows] = self._have_victims(rows)
            return False
        if not self._failures.has_preemption(table.asks[row][0], nodes_tried=bool(self._on_nodes[row])):
            return True
        alike = self._like(row) & (table.reserved == table.reserved[row]) & (self._on_nodes == self._on_nodes[row])
        self._may_preempt &= ~(peers & alike)
        return False

    def _have_victims(self, rows: Rows) -> Mask | bool:
        """For rows of one leaf and priority, False where an attempt would find no node and cancel no reservation."""
        table, room, ask = self._table, self._room, self._table.asks[rows[0]][0]
        victims = self._failures.victims
        if not (limits := victims.limits(ask.app.queue, ask.priority, None)):
            return False
        cleared = room.available + victims.eligible(limits).held(self._backlog.cases.demands.names)
        cases, reserved = table.case.take(rows), table.reserved.take(rows)
        found: Mask = room.fit_own_nodes(cleared, cases, reserved) | room.may_fit_open_node(cleared).take(cases)
        if self._partition.nodes.reservations.has_cancellable(ask.priority, self._now):
            # An ask that has cancelled before still keeps those like it from trying, unless its node sets it apart.
            found |= ~table.has_cancelled.take(rows) | (reserved < 0)
        return found

    def _record(self, passed: Mask) -> None:
        table = self._table
        visited = passed if self._may_run is None else passed & self._may_run
        np.copyto(table.cursor, table.listed, where=visited)
        if self._any_on_nodes:
            self._record_tried(passed)
            table.placement_sensitive |= passed & self._reserving
            self._wake_at(table.reserves_at, passed & self._on_nodes & (table.reserves_at < inf))
        if np.count_nonzero(self._preemptors):
            self._wake_at(table.preempts_at, passed & self._preemptors)
            table.would_preempt |= passed & self._ready
            tried = (passed & self._preempting).nonzero()[0]
            table.preemption_tried[tried], table.preemption_changes[tried] = self._now, self.changes
