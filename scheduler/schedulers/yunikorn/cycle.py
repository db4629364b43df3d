"""YuniKorn's scheduling loop (`ClusterContext.schedule`), run until nothing more can happen at the current time.

The real scheduler makes one decision per cycle and starts each cycle from the top, so it retries every failed ask again
and again. Here a failed ask is skipped until an event could change its outcome, and the attempts that the real
scheduler would have spent on it are counted instead.
"""

from collections import Counter
from collections.abc import Callable
from math import ceil, inf

from scheduler.model.durations import format_duration
from scheduler.model.pods import Template
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.preemption import Preemptor, required_node_victims
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.resources import fits_in
from scheduler.schedulers.yunikorn.versions import PREEMPTION
from scheduler.schedulers.yunikorn.victims import Victims

_RESERVATION_DELAY = 2.0
_RESERVATION_LIFE = 7200.0
_PREEMPTION_INTERVAL = 15.0

# The budget, per `run`, for retrying failed asks right after a decision. Once it is spent, failed asks wait until no
# other ask is left, so that a large backlog takes linear time and not quadratic.
_RETRY_BUDGET = 4_000
# Progress is reported, and a cancelled run stops, only between runs of like asks.
_LONGEST_RUN = 1_000


class SchedulingLoop:
    def __init__(self, partition: PartitionContext, placeholders: PlaceholderManager, tick: Callable[[], None]) -> None:
        self._partition, self._placeholders, self._tick = partition, placeholders, tick
        self._preempts = partition.config.partition.preemption and partition.config.version >= PREEMPTION
        self._skipped: dict[Application, None] = {}
        """The applications with an ask that failed or was skipped."""
        self._placement_sensitive: dict[Application, None] = {}
        """Those of `_skipped` whose asks could become feasible when another pod is placed."""
        self._backing_off: dict[Application, None] = {}
        self._would_preempt: dict[Ask, None] = {}
        self._wake_time = inf
        self._wakeups = 0
        self._seen_releases = self._seen_changes = -1
        self._reserved_due = False
        self._retries = 0
        self._decisions = 0
        self._repeats: dict[Application, Counter[int]] = {}
        """The attempts of each application's failed asks, by the number of decisions made when they failed."""
        self._cached_at = -1
        self._refused: dict[Template, int] = {}
        self._unreservable: dict[Template, bool] = {}
        self._failed_preemptions: set[object] = set()
        self._victims = Victims(partition)

    def extend_backoffs(self) -> None:
        """Renew the backoffs that expired while nothing changed. Call this before processing new events."""
        now = self._partition.now
        for app in self._backing_off:
            if app.backoff_until < now and app.backoff_stamp == self._stamp:
                delay = app.queue.backoff_delay
                app.backoff_until += ceil((now - app.backoff_until) / delay) * delay

    def run(self) -> None:
        partition = self._partition
        self._retries = _RETRY_BUDGET
        partition.sorter.forget_keys()
        if partition.now >= min(self._wake_time, self._next_preemption(-inf)):
            self._wakeups += 1
            self._seen_releases = -1
        for due in list(self._backing_off):
            if due.backoff_until <= partition.now and due.backoff_stamp != self._stamp:
                del self._backing_off[due]
                self._requeue(due)
        while True:
            self._process_changes()
            app = partition.sorter.first()
            if app is None:
                break
            while app:
                if self._try_allocate(app):
                    self._decisions += 1
                    if self._retries > 0:
                        self._process_changes()
                    elif self._placement_sensitive or (self._skipped and self._seen_releases != partition.releases):
                        partition.history.retried_late = True
                else:
                    partition.sorter.drop(app)
                app = partition.sorter.first()
        for app in list(self._repeats):
            self._count_skipped_attempts(app)

    def wakes_at(self, now: float) -> float:
        backoffs = (app.backoff_until for app in self._backing_off if app.backoff_stamp != self._stamp)
        return min(self._wake_time, self._next_preemption(now), *backoffs, inf)

    @property
    def _stamp(self) -> tuple[int, int]:
        return self._partition.changes, self._wakeups

    def _next_preemption(self, after: float) -> float:
        """Return when preemption is next due. A failed attempt is repeated only if something has changed since."""
        tries = (ask.preemption_tried for ask in self._would_preempt if ask.pending)
        times = (at + _PREEMPTION_INTERVAL for at, changes in tries if changes != self._partition.changes)
        return min((time for time in times if time > after), default=inf)

    def _process_changes(self) -> None:
        """Run the reserved and placeholder passes, and requeue the applications whose asks may now succeed."""
        partition = self._partition
        while self._seen_releases != partition.releases or self._seen_changes != partition.changes:
            freed = self._seen_releases != partition.releases
            self._seen_releases, self._seen_changes = partition.releases, partition.changes
            if freed:
                self._wake_time = inf
                self._would_preempt.clear()
            for app in list(self._skipped if freed else self._placement_sensitive):
                self._requeue(app)
            if freed or self._reserved_due:
                self._reserved_due = False
                self._reserved_pass()
            if freed:
                self._retries -= len(self._placeholders.holding)
                for app in list(self._placeholders.holding):
                    self._placeholders.replace(app)

    def _requeue(self, app: Application) -> None:
        self._retries -= app.cursor + 1
        self._count_skipped_attempts(app)
        self._skipped.pop(app, None)
        self._placement_sensitive.pop(app, None)
        app.cursor = app.failures = 0
        self._partition.sorter.offer(app)

    def _count_skipped_attempts(self, app: Application) -> None:
        """Count the attempts that were skipped: the real scheduler retries a failed ask after every decision."""
        repeats = self._repeats.pop(app, {}).items()
        skipped = sum(nodes * max(self._decisions - since - 1, 0) for since, nodes in repeats)
        self._partition.count_attempts(app, skipped)

    def _reserved_pass(self) -> None:
        partition = self._partition
        by_app: dict[Application, list[Ask]] = {}
        for holders in partition.nodes.reservations.values():
            self._retries -= len(holders)
            for ask in holders.values():
                by_app.setdefault(ask.app, []).append(ask)
        for app in sorted(by_app, key=partition.sorter.full_key):
            for attempt in (self._try_reserved_node, self._try_elsewhere):
                for ask in by_app[app]:
                    if ask.reserved >= 0 and app.may_run() and self._has_headroom(ask) and attempt(ask):
                        self._decisions += 1
                        if self._retries > 0:
                            return

    def _has_headroom(self, ask: Ask) -> bool:
        """Whether a reserved ask fits its quotas and queues. If not, its reservation is released once it expires."""
        if not ask.app.held_by(ask.demand):
            return True
        if self._has_passed(ask.reserved_at + _RESERVATION_LIFE):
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
        if partition.nodes.fit(ask.pod.template).admits(row):
            self._allocate(ask, row)
            return True
        self._reserved_due |= _depends_on_others(ask.pod.template)
        return False

    def _try_elsewhere(self, ask: Ask) -> bool:
        return not ask.required_node and self._try_nodes(ask)

    def _try_allocate(self, app: Application) -> bool:
        """`Application.tryAllocate`: try an application's asks in order, until one leads to a decision."""
        partition, queue = self._partition, app.queue
        if app in self._backing_off:
            return False
        if not app.may_run():
            self._skipped[app] = None
            return False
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
                self._skipped[app] = None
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
        if ask.failed or app.priorities[ask.priority] == 1 or ask.group or ask.required_node or app.failures:
            return False
        if self._placement_sensitive or self._reserved_due or self._seen_releases != partition.releases:
            return False
        if not partition.sorter.keeps_turn(app):
            return False
        if not (count := partition.bind_alike(app, min(app.room_for(ask.demand), _LONGEST_RUN))):
            return False
        for _ in range(count):
            self._tick()
        app.running = True
        app.cursor += count - 1
        self._decisions += count - 1
        return True

    def _try_nodes(self, ask: Ask) -> bool:
        partition, template = self._partition, ask.pod.template
        self._drop_stale_caches()
        kind = partition.nodes.representative(template)
        row, tried = (-1, self._refused[kind]) if kind in self._refused else partition.nodes.first_fit(template)
        partition.count_attempts(ask.app, tried)
        if row >= 0:
            self._allocate(ask, row)
            return True
        self._refused[kind] = tried
        self._repeats.setdefault(ask.app, Counter())[self._decisions] += tried
        if _depends_on_others(template):
            self._placement_sensitive[ask.app] = None
        return False

    def _try_required_node(self, ask: Ask) -> bool:
        partition, nodes = self._partition, self._partition.nodes
        row = nodes.nodes.row.get(ask.required_node)
        if row is None or ask.reserved >= 0 or not nodes.large_enough(ask.demand)[row]:
            return False
        for other in [holder for holder in nodes.reservations.get(row, {}).values() if not holder.required_node]:
            partition.unreserve(other)
        partition.count_attempts(ask.app, 1)
        if row not in nodes.reservations and nodes.fit(ask.pod.template).admits(row):
            self._allocate(ask, row)
        else:
            partition.reserve(ask, row)
            self._reserved_due = True
        return True

    def _allocate(self, ask: Ask, row: int) -> None:
        self._partition.bind(ask, row)
        if ask.placeholder:
            self._placeholders.advance(ask.app)
            self._placeholders.replace(ask.app)
        else:
            ask.app.running = True

    def _reserve(self, ask: Ask) -> bool:
        partition, template = self._partition, ask.pod.template
        may_reserve = ask.reserved < 0 and partition.config.reservations
        if not may_reserve or not self._has_passed(ask.created + _RESERVATION_DELAY):
            return False
        kind = partition.nodes.representative(template)
        if kind not in self._unreservable:
            row = partition.nodes.closest_fit(ask.demand)
            if row >= 0 and partition.nodes.could_take(template, row):
                partition.reserve(ask, row)
                return True
            self._unreservable[kind] = row >= 0
        # Only the closest fit is tested, and any decision may make another node the closest.
        if self._unreservable[kind]:
            self._placement_sensitive[ask.app] = None
        return False

    def _preempt(self, ask: Ask, *, nodes_tried: bool) -> bool:
        partition, queue = self._partition, ask.app.queue
        if not self._preempts or ask.has_preempted or ask.required_node or not ask.pod.template.preempts:
            return False
        has_guarantee = any(ancestor.guaranteed for ancestor in queue.lineage)
        if not has_guarantee or not self._has_passed(ask.created + queue.preemption_delay):
            return False
        self._would_preempt[ask] = None
        if partition.now < ask.preemption_tried[0] + _PREEMPTION_INTERVAL:
            return False
        ask.preemption_tried = partition.now, partition.changes
        self._drop_stale_caches()
        case = (queue, partition.nodes.representative(ask.pod.template), ask.priority, ask.reserved, nodes_tried)
        if case in self._failed_preemptions:
            return False
        preemptor = Preemptor(partition, ask, self._victims)
        if preemptor.within_guarantee():
            self._cancel_old_reservations(ask)
            if found := preemptor.choose(nodes_tried=nodes_tried):
                for victim in found[1]:
                    rule = f"{queue.path} is below its guarantee, and {victim.app.queue.path} is not"
                    partition.evict(victim, ask, rule)
                partition.reserve(ask, found[0])
                del self._would_preempt[ask]
                return True
        self._failed_preemptions.add(case)
        return False

    def _cancel_old_reservations(self, ask: Ask) -> None:
        """Runs once per ask. The cancelled reservations are made again, so repeating this would never end."""
        partition = self._partition
        if ask.has_cancelled:
            return
        old = partition.now - _RESERVATION_LIFE - _RESERVATION_DELAY
        for other in [holder for holders in partition.nodes.reservations.values() for holder in holders.values()]:
            is_protected = other.required_node or other.has_preempted
            if other.priority < ask.priority and other.created < old and not is_protected:
                ask.has_cancelled = True
                partition.unreserve(other)

    def _back_off(self, app: Application) -> None:
        partition, delay = self._partition, app.queue.backoff_delay
        if app.backoff_until == -inf:
            detail = f"{app.key} is skipped for {format_duration(delay)} at a time, after {app.failures} failed asks"
            partition.record_event("backoff", app.asks[app.cursor - 1].pod.key, detail)
        self._count_skipped_attempts(app)
        app.backoff_until, app.backoff_stamp = partition.now + delay, self._stamp
        self._backing_off[app] = None

    def _has_passed(self, time: float) -> bool:
        """Whether that time has been reached. If not, schedule a wake-up for it."""
        if self._partition.now < time:
            self._wake_time = min(self._wake_time, time)
        return self._partition.now >= time

    def _drop_stale_caches(self) -> None:
        if self._cached_at != self._partition.changes:
            self._cached_at = self._partition.changes
            self._refused, self._unreservable, self._failed_preemptions = {}, {}, set()


def _depends_on_others(pod: Template) -> bool:
    """Whether placing other pods can make a node feasible for this one."""
    return bool(pod.affinity) or any(constraint.hard for constraint in pod.spread)
