"""YuniKorn's scheduling loop (`ClusterContext.schedule`), run until nothing more can happen at the current time.

The real scheduler makes one decision per cycle and starts each cycle from the top, so it retries every failed ask again
and again. Here a failed ask is skipped until an event could change its outcome, and the attempts that the real
scheduler would have spent on it are counted instead.
"""

from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from math import ceil, inf

import numpy as np

from scheduler.model.durations import format_duration
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.backlog import END, Backlog
from scheduler.schedulers.yunikorn.backlog_pass import AllocationPass, BacklogPass, ReservedPass
from scheduler.schedulers.yunikorn.failures import Failures
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.preemption import required_node_victims
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.reservations import RESERVATION_DELAY, RESERVATION_LIFE
from scheduler.schedulers.yunikorn.resources import fits_in
from scheduler.schedulers.yunikorn.retries import PREEMPTION_INTERVAL, Retries, depends_on_others
from scheduler.schedulers.yunikorn.victims import Victims

# The budget, per `run`, for retrying failed asks right after a decision. Once it is spent, failed asks wait until no
# other ask is left, so that a large backlog takes linear time and not quadratic.
_RETRY_BUDGET = 4_000
# Progress is reported, and a cancelled run stops, only between runs of like asks.
_LONGEST_RUN = 1_000
# Up to this many waiting asks, visiting each is faster than a pass over the backlog.
_FEW_WAITING = 48
_VISITS_BEFORE_BACKLOG = 1
# Once a run has made this many passes, and they have cost more than visits would, the backlog is emptied.
_MOST_PASSES = 48


class SchedulingLoop:
    def __init__(self, partition: PartitionContext, placeholders: PlaceholderManager, tick: Callable[[], None]) -> None:
        self._partition, self._placeholders, self._tick = partition, placeholders, tick
        self._retries, self._victims = Retries(partition), Victims(partition)
        self._failures = Failures(partition, self._victims)
        self._backlog = Backlog(partition, self._retries)
        self._pass: BacklogPass | None = None
        self._pass_cost = 0
        """What this run's passes over the backlog have cost, in visits to an application."""
        self._returned: tuple[int, int] = (-1, 0)
        """`PartitionContext.changes`, and how many applications have left the backlog for a visit since."""
        self._backing_off: dict[Application, None] = {}
        self._wakeups = 0
        self._seen_releases = self._seen_changes = -1

    def extend_backoffs(self) -> None:
        """Renew the backoffs that expired while nothing changed. Call this before processing new events."""
        now = self._partition.now
        for app in self._backing_off:
            if app.backoff_until < now and app.backoff_stamp == self._stamp:
                delay = app.queue.backoff_delay
                app.backoff_until += ceil((now - app.backoff_until) / delay) * delay

    def run(self) -> None:
        partition, retries, backlog = self._partition, self._retries, self._backlog
        retries.budget, self._pass_cost = _RETRY_BUDGET, 0
        backlog.forget_unused_cases()
        backlog.catch_up()
        if partition.now >= min(retries.wake_time, self._next_preemption(-inf)):
            self._wakeups += 1
            self._seen_releases = -1
        for due in list(self._backing_off):
            if due.backoff_until <= partition.now and due.backoff_stamp != self._stamp:
                del self._backing_off[due]
                retries.reset(due)
                partition.sorter.offer(due)
        while True:
            self._process_changes()
            app = self._next_application()
            if app is None:
                break
            while app:
                decided = self._try_allocate(app)
                self._finish_outdated_pass()
                if not decided:
                    partition.sorter.drop(app)
                elif self._decide() > 0:
                    self._process_changes()
                elif not partition.history.retried_late:
                    partition.history.retried_late = self._awaits_retry()
                app = self._next_application()
        backlog.catch_up()
        retries.count_all_skipped_attempts()
        if backlog.apps:
            backlog.count_skipped_attempts()

    def wakes_at(self, now: float) -> float:
        backoffs = (app.backoff_until for app in self._backing_off if app.backoff_stamp != self._stamp)
        return min(self._retries.wake_time, self._next_preemption(now), *backoffs, inf)

    @property
    def _stamp(self) -> tuple[int, int]:
        return self._partition.changes, self._wakeups

    def _next_preemption(self, after: float) -> float:
        return min(self._retries.next_preemption(after), self._backlog.next_preemption(after))

    def _decide(self) -> int:
        """Count a decision, and return the budget that is left for retries."""
        self._retries.decisions += 1
        return self._retries.budget

    def _awaits_retry(self) -> bool:
        """Whether `_process_changes` would requeue an application."""
        retries, table = self._retries, self._backlog.table
        if retries.placement_sensitive or (len(table) and np.count_nonzero(table.placement_sensitive)):
            return True
        return self._seen_releases != self._partition.releases and bool(retries.skipped or not table.due.all())

    def _next_application(self) -> Application | None:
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

    def _pass_over_backlog(self, kind: type[BacklogPass], limit: int) -> list[Application]:
        """Pass over the backlog up to a position, or return applications that must leave it for a visit."""
        partition, backlog = self._partition, self._backlog
        if self._pass is None:
            self._pass_cost += backlog.overhead
            if self._pass_cost > _MOST_PASSES * backlog.overhead + 4 * len(backlog.apps):
                return list(backlog.apps)[::-1]
            self._pass = kind(partition, backlog, self._retries, self._failures, self._victims)
        # While visits lead to no decision, ever more applications leave at once, so that the passes are few.
        returned = self._returned[1] if self._returned[0] == partition.changes else 0
        needing = self._pass.advance(limit, 1 + returned // 2)
        self._returned = partition.changes, returned + len(needing)
        if needing or limit == END:
            self._finish_pass()
        return needing

    def _finish_outdated_pass(self) -> None:
        if self._pass and self._pass.changes != self._partition.changes:
            self._finish_pass()

    def _finish_pass(self) -> None:
        if self._pass:
            self._pass.finish()
            self._pass = None

    def _process_changes(self) -> None:
        """Run the reserved and placeholder passes, and requeue the applications whose asks may now succeed."""
        partition, retries = self._partition, self._retries
        while self._seen_releases != partition.releases or self._seen_changes != partition.changes:
            freed = self._seen_releases != partition.releases
            self._seen_releases, self._seen_changes = partition.releases, partition.changes
            if freed or retries.placement_sensitive or self._backlog.apps:
                self._requeue(freed=freed)
            if freed or retries.reserved_due:
                retries.reserved_due = False
                self._reserved_pass()
            if freed:
                retries.budget -= len(self._placeholders.holding)
                for app in [app for app in self._placeholders.holding if not app.reserving]:
                    self._placeholders.replace(app)

    def _requeue(self, *, freed: bool) -> None:
        partition, retries, backlog = self._partition, self._retries, self._backlog
        backlog.catch_up()
        if backlog.apps:
            backlog.requeue(freed=freed)
        if freed:
            retries.wake_time = inf
            retries.would_preempt.clear()
        is_busy = freed and partition.root.pending.get("pods", 0) > _FEW_WAITING
        for app in list(retries.skipped if freed else retries.placement_sensitive):
            retries.reset(app)
            if is_busy and app.requeues >= _VISITS_BEFORE_BACKLOG and (asks := self._asks_for_backlog(app)):
                backlog.add(app, asks)
            else:
                app.requeues += freed
                partition.sorter.offer(app)

    def _asks_for_backlog(self, app: Application) -> list[Ask]:
        """The asks that a visit would try, or none if a failure of the application can have more effects."""
        if app.queue.backoff or (app.spark and self._partition.config.spark_at_once) or not app.priorities:
            return []
        pending, awaits = (
            [ask for ask in app.asks[app.first_pending :] if ask.pending],
            self._placeholders.awaits_placeholder,
        )
        if any(ask.required_node or (ask.reserved >= 0 and awaits(ask)) for ask in pending):
            return []
        return [ask for ask in pending if not awaits(ask)]

    def _reserved_pass(self) -> None:
        """Try the reserved asks, by the order that their applications have as the pass begins."""
        partition, backlog, reservations = self._partition, self._backlog, self._partition.nodes.reservations
        if not reservations.count:
            return
        self._retries.budget -= reservations.count
        turns = sorted((partition.sorter.full_key(app), app) for app in reservations.by_app if app not in backlog.apps)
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
            if not turns or self._try_reserved(heappop(turns)[1]):
                break
            if self._pass is None and backlog.apps:
                take_from_backlog([app for app in partition.changed_apps if app in backlog.apps])
                backlog.catch_up()
        self._finish_pass()

    def _try_reserved(self, app: Application) -> bool:
        """Return whether a decision has ended the pass."""
        asks = self._partition.nodes.reservations.of(app)
        for attempt in (self._try_reserved_node, self._try_elsewhere):
            for ask in asks:
                may_try = ask.reserved >= 0 and app.may_run() and self._has_headroom(ask)
                if may_try and attempt(ask) and self._decide() > 0:
                    return True
        self._finish_outdated_pass()
        return False

    def _has_headroom(self, ask: Ask) -> bool:
        """Whether a reserved ask fits its quotas and queues. If not, its reservation is released once it expires."""
        if not ask.app.held_by(ask.demand):
            return True
        if self._retries.has_passed(ask.reserved_at + RESERVATION_LIFE):
            self._partition.unreserve(ask)
        return False

    def _try_reserved_node(self, ask: Ask) -> bool:
        partition, row = self._partition, ask.reserved
        may_preempt = ask.required_node and not ask.has_preempted
        if may_preempt and not fits_in(ask.demand, partition.nodes.available(row, ask.demand)):
            for victim in required_node_victims(partition, ask):
                partition.evict(victim, ask, "a DaemonSet's pod needs this node")
            return False
        partition.count_attempts(ask.app, 1)
        if partition.nodes.admits(ask, row):
            self._allocate(ask, row)
            return True
        self._retries.reserved_due |= depends_on_others(ask.pod.template)
        return False

    def _try_elsewhere(self, ask: Ask) -> bool:
        return not ask.required_node and self._try_nodes(ask)

    def _try_allocate(self, app: Application) -> bool:
        """`Application.tryAllocate`: try an application's asks in order, until one leads to a decision."""
        partition, queue = self._partition, app.queue
        if app in self._backing_off:
            return False
        if not app.may_run():
            self._retries.skipped[app] = None
            return False
        if not app.cursor:
            app.cursor = app.skip_allocated()
        while app.cursor < len(app.asks):
            if 0 < queue.backoff <= app.failures:
                self._back_off(app)
                return False
            if app.failures and app.spark and partition.config.spark_at_once:
                return False
            ask = app.asks[app.cursor]
            if ask.pending:
                if self._allocate_alike(app) or self._try_ask(ask):
                    return True
                self._retries.skipped[app] = None
            app.cursor += 1
        return False

    def _try_ask(self, ask: Ask) -> bool:
        partition, app = self._partition, ask.app
        if self._placeholders.awaits_placeholder(ask):
            return False
        self._tick()
        limit = app.held_by(ask.demand)
        if limit:
            decided = isinstance(limit, Queue) and self._preempt(ask, nodes_tried=False)
        elif ask.required_node:
            decided = self._try_required_node(ask)
        else:
            decided = self._try_nodes(ask) or self._reserve(ask) or self._preempt(ask, nodes_tried=True)
            if not decided:
                partition.count_rejection(ask)
        if not decided:
            partition.log_failure(ask, limit or "nodes")
        return decided

    def _allocate_alike(self, app: Application) -> bool:
        """Allocate a run of like asks in one step, if nothing else would be tried between them."""
        partition, ask = self._partition, app.asks[app.cursor]
        retries, table, waiting = self._retries, self._backlog.table, app.priorities[ask.priority]
        if waiting == 1 or ask.failed or app.failures or not partition.sorter.keeps_turn(app):
            return False
        if retries.placement_sensitive or retries.reserved_due or self._seen_releases != partition.releases:
            return False
        if len(table) and np.count_nonzero(table.due | table.placement_sensitive):
            return False
        most = min(app.room_for(ask.demand), self._placeholders.plain_allocations(ask), _LONGEST_RUN)
        if not (count := partition.bind_alike(app, most)):
            return False
        for _ in range(count):
            self._tick()
        self._allocated(ask)
        app.cursor += count - 1
        self._retries.decisions += count - 1
        return True

    def _try_nodes(self, ask: Ask) -> bool:
        retries, (row, tried) = self._retries, self._failures.first_fit(ask)
        self._partition.count_attempts(ask.app, tried)
        if row >= 0:
            self._allocate(ask, row)
            return True
        retries.repeat(ask.app, tried, retries.decisions)
        if depends_on_others(ask.pod.template):
            retries.placement_sensitive[ask.app] = None
        return False

    def _try_required_node(self, ask: Ask) -> bool:
        partition, nodes = self._partition, self._partition.nodes
        row = nodes.nodes.row.get(ask.required_node)
        if row is None or ask.reserved >= 0 or not nodes.large_enough(ask.demand)[row]:
            return False
        for other in [holder for holder in nodes.reservations.by_row.get(row, ()) if not holder.required_node]:
            partition.unreserve(other)
        partition.count_attempts(ask.app, 1)
        if row not in nodes.reservations.by_row and nodes.admits(ask, row):
            self._allocate(ask, row)
        else:
            partition.reserve(ask, row)
            self._retries.reserved_due = True
        return True

    def _allocate(self, ask: Ask, row: int) -> None:
        self._partition.bind(ask, row)
        self._allocated(ask)

    def _allocated(self, ask: Ask) -> None:
        if ask.placeholder:
            self._placeholders.advance(ask.app)
            self._placeholders.replace(ask.app)
        else:
            ask.app.running = True

    def _reserve(self, ask: Ask) -> bool:
        may_reserve = ask.reserved < 0 and self._partition.config.reservations
        if not may_reserve or not self._retries.has_passed(ask.created + RESERVATION_DELAY):
            return False
        row, has_candidates = self._failures.node_to_reserve(ask)
        if row >= 0:
            self._partition.reserve(ask, row)
        elif has_candidates:
            # Only the closest fit is tested, and any decision may make another node the closest.
            self._retries.placement_sensitive[ask.app] = None
        return row >= 0

    def _preempt(self, ask: Ask, *, nodes_tried: bool) -> bool:
        partition, retries, queue = self._partition, self._retries, ask.app.queue
        if not partition.may_preempt(ask) or not retries.has_passed(ask.created + queue.preemption_delay):
            return False
        retries.would_preempt[ask], changes = None, partition.changes
        if partition.now < ask.preemption_tried[0] + PREEMPTION_INTERVAL:
            return False
        ask.preemption_tried = partition.now, changes
        if self._failures.has_preemption(ask, nodes_tried=nodes_tried):
            return False
        preemptor = self._failures.preemptor(ask)
        if preemptor.within_guarantee:
            self._cancel_old_reservations(ask)
            if found := preemptor.choose(ask, nodes_tried=nodes_tried):
                for victim in found[1]:
                    rule = f"{queue.path} is below its guarantee, and {victim.app.queue.path} is not"
                    partition.evict(victim, ask, rule)
                partition.reserve(ask, found[0])
                del retries.would_preempt[ask]
                return True
        if changes == partition.changes:
            self._failures.add_preemption(ask, nodes_tried=nodes_tried)
        return False

    def _cancel_old_reservations(self, ask: Ask) -> None:
        """Runs once per ask. The cancelled reservations are made again, so repeating this would never end."""
        partition = self._partition
        for other in () if ask.has_cancelled else partition.nodes.reservations.cancellable(ask.priority, partition.now):
            ask.has_cancelled = True
            partition.unreserve(other)

    def _back_off(self, app: Application) -> None:
        partition, delay = self._partition, app.queue.backoff_delay
        if app.backoff_until == -inf:
            detail = f"{app.key} is skipped for {format_duration(delay)} at a time, after {app.failures} failed asks"
            partition.record_event("backoff", app.asks[app.cursor - 1].pod.key, detail)
        self._retries.count_skipped_attempts(app)
        app.backoff_until, app.backoff_stamp = partition.now + delay, self._stamp
        self._backing_off[app] = None
