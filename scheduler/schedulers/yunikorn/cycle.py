"""YuniKorn's scheduling loop (`ClusterContext.schedule`), run until nothing more can happen at the current time.

The real scheduler makes one decision per cycle and starts each cycle from the top, so it retries every failed ask again
and again. Here a failed ask is skipped until an event could change its outcome, and the attempts that the real
scheduler would have spent on it are counted instead.
"""

from collections.abc import Callable
from math import ceil, inf

from scheduler.model.durations import format_duration
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.failures import Failures
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.preemption import required_node_victims
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.reservations import RESERVATION_DELAY, RESERVATION_LIFE
from scheduler.schedulers.yunikorn.resources import fits_in
from scheduler.schedulers.yunikorn.retries import PREEMPTION_INTERVAL, Retries, depends_on_others
from scheduler.schedulers.yunikorn.visits import Visits

# The budget, per `run`, for retrying failed asks right after a decision. Once it is spent, failed asks wait until no
# other ask is left, so that a large backlog takes linear time and not quadratic.
_RETRY_BUDGET = 4_000
# Progress is reported, and a cancelled run stops, only between runs of like asks.
_LONGEST_RUN = 1_000


class SchedulingLoop:
    def __init__(self, partition: PartitionContext, placeholders: PlaceholderManager, tick: Callable[[], None]) -> None:
        self._partition, self._placeholders, self._tick = partition, placeholders, tick
        self._retries, self._failures = Retries(partition), Failures(partition)
        self._visits = Visits(partition, placeholders, self._retries, self._failures)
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
        partition, retries, visits = self._partition, self._retries, self._visits
        retries.budget = _RETRY_BUDGET
        visits.begin_run()
        if partition.now >= min(retries.wake_time, visits.next_preemption(-inf)):
            self._wakeups += 1
            self._seen_releases = -1
        for due in list(self._backing_off):
            if due.backoff_until <= partition.now and due.backoff_stamp != self._stamp:
                del self._backing_off[due]
                retries.reset(due)
                partition.sorter.offer(due)
        while True:
            self._process_changes()
            app = visits.next()
            if app is None:
                break
            while app:
                decided = self._try_allocate(app)
                visits.visited()
                if decided:
                    self._follow_decision()
                else:
                    partition.sorter.drop(app)
                app = visits.next()
        visits.end_run()

    def wakes_at(self, now: float) -> float:
        backoffs = (app.backoff_until for app in self._backing_off if app.backoff_stamp != self._stamp)
        return min(self._retries.wake_time, self._visits.next_preemption(now), *backoffs, inf)

    @property
    def _stamp(self) -> tuple[int, int]:
        return self._partition.changes, self._wakeups

    def _follow_decision(self) -> None:
        partition, visits = self._partition, self._visits
        self._retries.decisions += 1
        if self._retries.budget > 0:
            self._process_changes()
        elif not partition.history.retried_late:
            freed = self._seen_releases != partition.releases
            partition.history.retried_late = visits.any_placement_sensitive() or (freed and visits.any_skipped())

    def _process_changes(self) -> None:
        """Run the reserved and placeholder passes, and requeue the applications whose asks may now succeed."""
        partition, retries = self._partition, self._retries
        while self._seen_releases != partition.releases or self._seen_changes != partition.changes:
            freed = self._seen_releases != partition.releases
            self._seen_releases, self._seen_changes = partition.releases, partition.changes
            self._visits.requeue(freed=freed)
            if freed or retries.reserved_due:
                retries.reserved_due = False
                retries.budget -= partition.nodes.reservations.count
                if partition.nodes.reservations.count:
                    self._visits.visit_reserving(self._try_reserved)
            if freed:
                retries.budget -= len(self._placeholders.holding)
                for app in [app for app in self._placeholders.holding if not app.reserving]:
                    self._placeholders.replace(app)

    def _try_reserved(self, app: Application) -> bool:
        """`Application.tryReservedAllocate`. Return whether a decision has ended the pass."""
        asks = self._partition.nodes.reservations.of(app)
        for attempt in (self._try_reserved_node, self._try_elsewhere):
            for ask in asks:
                if ask.reserved >= 0 and app.may_run() and self._has_headroom(ask) and attempt(ask):
                    self._retries.decisions += 1
                    if self._retries.budget > 0:
                        return True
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
        if app.priorities[ask.priority] == 1 or ask.failed or app.failures or not self._visits.keeps_turn(app):
            return False
        if self._retries.reserved_due or self._seen_releases != partition.releases:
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
