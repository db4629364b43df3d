"""Which application the loop visits next. Those in the backlog that would only fail again are passed over."""

from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from math import inf

import numpy as np

from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.backlog import END, Backlog
from scheduler.schedulers.yunikorn.backlog_pass import AllocationPass, BacklogPass, ReservedPass
from scheduler.schedulers.yunikorn.failures import Failures
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.retries import Retries

# Up to this many waiting asks, visiting each is faster than a pass over the backlog.
_FEW_WAITING = 48
# Once a run has made this many passes, and they have cost more than visits would, the backlog is emptied.
_MOST_PASSES = 48


class Visits:
    def __init__(
        self, partition: PartitionContext, placeholders: PlaceholderManager, retries: Retries, failures: Failures
    ) -> None:
        self._partition, self._placeholders, self._retries, self._failures = partition, placeholders, retries, failures
        self._backlog = Backlog(partition, retries)
        self._pass: BacklogPass | None = None
        self._pass_cost = 0
        """What this run's passes over the backlog have cost, in visits to an application."""
        self._returned: tuple[int, int] = (-1, 0)
        """`PartitionContext.changes`, and how many applications have left the backlog for a visit since."""

    def begin_run(self) -> None:
        self._pass_cost = 0
        self._backlog.forget_unused_cases()
        self._backlog.catch_up()

    def end_run(self) -> None:
        self._backlog.catch_up()
        self._retries.count_all_skipped_attempts()
        if self._backlog.apps:
            self._backlog.count_skipped_attempts()

    def next_preemption(self, after: float) -> float:
        return min(self._retries.next_preemption(after), self._backlog.next_preemption(after))

    def any_skipped(self) -> bool:
        return bool(self._retries.skipped or not self._backlog.table.due.all())

    def any_placement_sensitive(self) -> bool:
        table = self._backlog.table
        return bool(self._retries.placement_sensitive or (table.asks and np.count_nonzero(table.placement_sensitive)))

    def keeps_turn(self, app: Application) -> bool:
        """Whether no other application would be visited while this one allocates asks of one priority."""
        if not self._partition.sorter.keeps_turn(app) or self.any_placement_sensitive():
            return False
        return not (self._backlog.apps and np.count_nonzero(self._backlog.table.due))

    def requeue(self, *, freed: bool) -> None:
        """Requeue the skipped applications if room was freed, or else the placement-sensitive ones."""
        partition, retries, backlog = self._partition, self._retries, self._backlog
        if not (freed or retries.placement_sensitive or backlog.apps):
            return
        backlog.catch_up()
        if backlog.apps:
            backlog.requeue(freed=freed)
        if freed:
            retries.wake_time = inf
            retries.would_preempt.clear()
        is_busy = freed and partition.root.pending.get("pods", 0) > _FEW_WAITING
        for app in list(retries.skipped if freed else retries.placement_sensitive):
            retries.reset(app)
            if is_busy and app.requeued and (asks := self._asks_for_backlog(app)):
                backlog.add(app, asks)
            else:
                app.requeued |= freed
                partition.sorter.offer(app)

    def next(self) -> Application | None:
        """The first application that is due for a visit. Call `visited` before anything acts on what the visit did."""
        sorter, backlog = self._partition.sorter, self._backlog
        while backlog.apps:
            if self._pass is None:
                backlog.catch_up()
                if not np.count_nonzero(backlog.table.due):
                    break
                backlog.sort_leaves()
            app = sorter.first()
            limit = backlog.position(app, sorter.full_key(app)) if app else END
            if not (needing := self._pass_over_backlog(AllocationPass, limit)):
                return app
            for other in needing:
                backlog.remove(other)
        return sorter.first()

    def visited(self) -> None:
        if self._pass and self._pass.changes != self._partition.changes:
            self._finish_pass()

    def visit_reserving(self, visit: Callable[[Application], bool]) -> None:
        """Visit the applications that hold reservations, in their present order, until `visit` returns True."""
        partition, backlog = self._partition, self._backlog
        reserving = (app for app in partition.nodes.reservations.by_app if app not in backlog.apps)
        turns = sorted((partition.sorter.full_key(app), app) for app in reserving)
        if backlog.apps:
            backlog.sort_leaves()
            backlog.table.reserved_due[:] = backlog.table.reserved >= 0

        def take_from_backlog(apps: Iterable[Application]) -> None:
            for app in apps:
                if backlog.awaits_reserved_pass(app):
                    heappush(turns, (backlog.full_key(app), app))
                backlog.remove(app)

        while True:
            if self._pass or (backlog.apps and np.count_nonzero(backlog.table.reserved_due)):
                limit = backlog.position(turns[0][1], turns[0][0]) if turns else END
                if needing := self._pass_over_backlog(ReservedPass, limit):
                    take_from_backlog(needing)
                    continue
            if not turns or visit(heappop(turns)[1]):
                break
            self.visited()
            if self._pass is None and backlog.apps:
                take_from_backlog([app for app in partition.changed_apps if app in backlog.apps])
                backlog.catch_up()
        self._finish_pass()

    def _asks_for_backlog(self, app: Application) -> list[Ask]:
        """The asks that a visit would try, or none if their failure could have effects that the backlog lacks."""
        if app.queue.backoff or (app.spark and self._partition.config.spark_at_once):
            return []
        pending = [ask for ask in app.asks[app.skip_allocated() :] if ask.pending]
        awaits = self._placeholders.awaits_placeholder
        if any(ask.required_node or (ask.reserved >= 0 and awaits(ask)) for ask in pending):
            return []
        return [ask for ask in pending if not awaits(ask)]

    def _pass_over_backlog(self, kind: type[BacklogPass], limit: int) -> list[Application]:
        """Pass over the backlog up to a position, or return applications that must leave it for a visit."""
        partition, backlog = self._partition, self._backlog
        if self._pass is None:
            self._pass_cost += backlog.overhead
            if self._pass_cost > _MOST_PASSES * backlog.overhead + 4 * len(backlog.apps):
                return list(backlog.apps)[::-1]
            self._pass = kind(partition, backlog, self._retries, self._failures)
        # While visits lead to no decision, ever more applications leave at once, so that the passes are few.
        returned = self._returned[1] if self._returned[0] == partition.changes else 0
        needing = self._pass.advance(limit, 1 + returned // 2)
        self._returned = partition.changes, returned + len(needing)
        if needing or limit == END:
            self._finish_pass()
        return needing

    def _finish_pass(self) -> None:
        if self._pass:
            self._pass.finish()
            self._pass = None
