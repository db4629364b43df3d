"""The applications whose asks keep failing, as columns, so that a pass need not visit each.

An application enters when it has been requeued twice with nothing changed in it. It goes back to the loop as
soon as it changes, or `BacklogPass` finds that a visit might do more than fail as before. Until then the backlog keeps
for it what `Retries` keeps for the others.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from math import inf

import numpy as np

from scheduler.model.columns import Mask, Rows
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.backlog_limits import Cases
from scheduler.schedulers.yunikorn.backlog_table import Row, Table
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.queues import Queue, Quota
from scheduler.schedulers.yunikorn.reservations import RESERVATION_DELAY, RESERVATION_LIFE
from scheduler.schedulers.yunikorn.retries import PREEMPTION_INTERVAL, Retries, depends_on_others
from scheduler.schedulers.yunikorn.sorters import Key, application_key

# An application's position is this times its leaf's rank, plus its place in the leaf.
_LEAF = 1 << 32
END = 1 << 62
_SPARE_CASES = 256


@dataclass(slots=True)
class _Entry:
    key: Key
    gate: Hashable
    rows: list[int]


@dataclass(slots=True)
class _Leaf:
    number: int
    key: Key
    applications: list[Key] = field(default_factory=list)
    """Sorted."""


class Backlog:
    def __init__(self, partition: PartitionContext, retries: Retries) -> None:
        self._partition, self._retries = partition, retries
        self.apps: dict[Application, _Entry] = {}
        self.table = Table()
        self._queues = self._epoch = -1
        self._begin()
        # The scheduler process before this one may have left attempts in its own backlog.
        partition.history.count_deferred_attempts()
        partition.history.count_deferred_attempts = self._count_attempts

    @property
    def overhead(self) -> int:
        """Roughly how many visits to an application take as long as one `BacklogPass`."""
        return 4 + len(self._gates) // 8 + len(self.table) // 500

    def add(self, app: Application, asks: Iterable[Ask]) -> None:
        """Take over an application that is due for a visit, with the asks that a visit would try."""
        partition, table = self._partition, self.table
        partition.sorter.drop(app)
        leaf, key = self._leaves.get(app.queue) or self._add_leaf(app.queue), application_key(app)
        place = bisect_left(leaf.applications, key)
        if place < len(leaf.applications):
            table.place += (table.leaf == leaf.number) & (table.place >= place)
        leaf.applications.insert(place, key)
        gate, (first, *others) = _gate(app), _group(asks)
        shared = leaf.number, self.cases.obstacle(app.queue), place, self._join_gate(app, gate)
        rows = [self._row(first, (*shared, 1, len(app.asks))), *[self._row(own, (*shared, 0, 0)) for own in others]]
        self.apps[app] = _Entry(key, gate, list(range(len(table), len(table) + len(rows))))
        table.extend(rows)
        # A change to the application resets this, which `remove` must not undo.
        app.cursor = len(app.asks)

    def remove(self, app: Application) -> None:
        """Give an application back to the loop."""
        partition, retries, table, entry = self._partition, self._retries, self.table, self.apps.pop(app)
        first, app.requeued = entry.rows[0], False
        app.cursor = min(app.cursor, int(table.cursor[first]))
        if table.due[first]:
            partition.sorter.offer(app)
        else:
            retries.skipped[app] = None
        leaf, place = self._leaves[app.queue], int(table.place[first])
        self._restore(app, entry.rows)
        for old, new in table.remove(entry.rows).items():
            rows = self.apps[table.asks[new][0].app].rows
            rows[rows.index(old)] = new
        del leaf.applications[place]
        if place < len(leaf.applications):
            table.place -= (table.leaf == leaf.number) & (table.place > place)
        if entry.gate:
            del self._gates[entry.gate][1][app]

    def clear(self) -> None:
        for app in list(self.apps)[::-1]:
            self.remove(app)
        self._begin()

    def forget_unused_cases(self) -> None:
        if len(self.cases) > _SPARE_CASES + 4 * len(self.table):
            self.clear()

    def catch_up(self) -> None:
        """Give back the applications that have changed."""
        partition = self._partition
        if self._limit_changes != partition.limit_changes:
            self.clear()
        if self._leaves:
            for app in partition.changed_apps:
                if app in self.apps:
                    self.remove(app)
            queues = dict.fromkeys([queue for app in partition.changed_apps for queue in app.queue.lineage])
            self.cases.note_usage(queues)
            self._unsorted |= queues
        partition.changed_apps.clear()

    def requeue(self, *, freed: bool) -> None:
        """`Retries.reset` the skipped applications if room was freed, or else the placement-sensitive ones."""
        table = self.table
        if freed:
            table.would_preempt[:], rows = False, ~table.due
        elif np.count_nonzero(table.placement_sensitive):
            positions = table.leaf * _LEAF + table.place
            rows = np.isin(positions, positions[table.placement_sensitive])
        else:
            return
        self._retries.budget -= int((table.cursor + table.is_first) @ rows)
        self.count_skipped_attempts(rows)
        table.cursor[rows], table.placement_sensitive[rows], table.due[rows] = 0, False, True

    def count_skipped_attempts(self, rows: Mask | None = None) -> None:
        repeats = self.table.repeats
        for since, attempts in repeats.items():
            counted = attempts if rows is None else attempts * rows
            if cycles := self._retries.cycles_after(since):
                self.count_attempts(counted * cycles)
            attempts -= counted
        self.table.repeats = {since: attempts for since, attempts in repeats.items() if np.count_nonzero(attempts)}

    def count_attempts(self, attempts: Rows) -> None:
        self.table.attempts += attempts
        self._partition.state.attempts += int(attempts.sum())

    def next_preemption(self, after: float) -> float:
        """See `Retries.next_preemption`."""
        table = self.table
        if not self.apps or not np.count_nonzero(table.would_preempt):
            return inf
        times = table.preemption_tried + PREEMPTION_INTERVAL
        counted = table.would_preempt & (table.preemption_changes != self._partition.changes) & (times > after)
        return float(times[counted].min(initial=inf))

    def sort_leaves(self) -> None:
        """Bring the order of the leaves up to date. Positions are by the order at the last call."""
        partition, queues = self._partition, self._unsorted
        if self._queues != partition.root.descendants:
            self._queues, leaves = partition.root.descendants, list(self._leaves)
        else:
            with_siblings = [queue for queue in queues if queue.parent and len(queue.parent.children) > 1]
            leaves = [leaf for queue in with_siblings for leaf in queue.walk() if leaf in self._leaves]
        queues.clear()
        for queue in leaves:
            leaf, key = self._leaves[queue], partition.sorter.leaf_key(queue)
            if key != leaf.key:
                before = bisect_left(self._leaf_keys, leaf.key)
                del self._leaf_keys[before]
                leaf.key, rank = key, bisect_left(self._leaf_keys, key)
                self._leaf_keys.insert(rank, key)
                if rank != before:
                    self._ranks -= self._ranks > before
                    self._ranks += self._ranks >= rank
                    self._ranks[leaf.number] = rank

    def positions(self) -> Rows:
        """For each row, a number that sorts as its application does."""
        table = self.table
        return table.place if len(self._ranks) == 1 else (self._ranks * _LEAF).take(table.leaf) + table.place

    def position(self, app: Application, key: tuple[Key, Key]) -> int:
        """The rows with a lower position come before an application that has this `Sorter.full_key`."""
        leaf = self._leaves.get(app.queue)
        return bisect_left(self._leaf_keys, key[0]) * _LEAF + (bisect_left(leaf.applications, key[1]) if leaf else 0)

    def full_key(self, app: Application) -> tuple[Key, Key]:
        return self._leaves[app.queue].key, self.apps[app].key

    def awaits_reserved_pass(self, app: Application) -> bool:
        return any(self.table.reserved_due[row] for row in self.apps[app].rows)

    def may_run(self) -> Mask | None:
        """For each row, whether its application may run. None if all may."""
        held = [number for number, apps in self._gates.values() if apps and not next(iter(apps)).may_run()]
        if not held:
            return None
        is_open = np.full(len(self._gates) + 1, True)
        is_open[held] = False
        return is_open.take(self.table.gate)

    def kinds(self) -> Rows:
        table, partition = self.table, self._partition
        if self._epoch != partition.state.epoch:
            self._epoch = partition.state.epoch
            table.kind[:] = [id(partition.nodes.representative(asks[0].pod.template)) for asks in table.asks]
        return table.kind

    def _begin(self) -> None:
        partition = self._partition
        self.cases = Cases(partition)
        self._leaves: dict[Queue, _Leaf] = {}
        self._leaf_keys: list[Key] = []
        """Sorted."""
        self._ranks: Rows = np.zeros(0, np.intp)
        """Each leaf's index in `_leaf_keys`."""
        self._unsorted: dict[Queue, None] = {}
        self._gates: dict[Hashable, tuple[int, dict[Application, None]]] = {}
        self._limit_changes, self._queues, self._epoch = partition.limit_changes, -1, -1

    def _add_leaf(self, queue: Queue) -> _Leaf:
        self.sort_leaves()
        leaf = self._leaves[queue] = _Leaf(len(self._leaves), self._partition.sorter.leaf_key(queue))
        rank = bisect_left(self._leaf_keys, leaf.key)
        self._leaf_keys.insert(rank, leaf.key)
        self._ranks = np.append(self._ranks + (self._ranks >= rank), rank)
        return leaf

    def _join_gate(self, app: Application, gate: Hashable) -> int:
        if not gate:
            return 0
        number, apps = self._gates.setdefault(gate, (len(self._gates) + 1, {}))
        apps[app] = None
        return number

    def _row(self, alike: list[Ask], of_app: tuple[int, ...]) -> Row:
        partition, ask = self._partition, alike[0]
        template, (tried, changes) = ask.pod.template, ask.preemption_tried
        case, kind = self.cases.number(ask.app, ask.demand), id(partition.nodes.representative(template))
        own = case, kind, ask.priority, ask.reserved, self.cases.last_obstacle(ask), len(alike), 0, 0, changes
        times = (
            ask.created + RESERVATION_DELAY if ask.reserved < 0 and partition.config.reservations else inf,
            ask.reserved_at + RESERVATION_LIFE,
            ask.created + ask.app.queue.preemption_delay if partition.may_preempt(ask) else inf,
            tried,
        )
        return alike, of_app + own, times, (True, False, False, False, depends_on_others(template), ask.has_cancelled)

    def _restore(self, app: Application, rows: list[int]) -> None:
        retries, table, at = self._retries, self.table, np.array(rows)
        self._partition.history.attempts[app.key] += sum(table.attempts.take(at).tolist())
        for since, attempts in table.repeats.items():
            retries.repeat(app, sum(attempts.take(at).tolist()), since)
        if np.count_nonzero(table.placement_sensitive.take(at)):
            retries.placement_sensitive[app] = None
        columns = table.would_preempt, table.preemption_tried, table.preemption_changes
        for row, would_preempt, tried, changes in zip(rows, *[own.take(at).tolist() for own in columns], strict=True):
            for ask in table.asks[row]:
                ask.preemption_tried = tried, changes
                if would_preempt:
                    retries.would_preempt[ask] = None

    def _count_attempts(self) -> None:
        table = self.table
        for asks, attempts in zip(table.asks, table.attempts.tolist(), strict=True):
            self._partition.history.attempts[asks[0].app.key] += attempts
        table.attempts[:] = 0


def _gate(app: Application) -> Hashable:
    """All that `Application.may_run` reads of the application. None if it may always run."""
    limited = [queue for queue in app.queue.lineage if queue.max_applications]
    limits: list[Queue | Quota] = [*limited, *(quota for quota in app.quotas if quota.limit.max_applications)]
    return tuple([(limit, app.id in limit.running) for limit in limits]) if limits and not app.running else None


def _group(asks: Iterable[Ask]) -> Iterable[list[Ask]]:
    groups: dict[Hashable, list[Ask]] = {}
    for ask in asks:
        history = ask.failed, ask.refused_as, ask.has_preempted, ask.has_cancelled, ask.preemption_tried
        groups.setdefault((ask.pod.template, ask.created, ask.reserved, history), []).append(ask)
    return groups.values()
