"""YuniKorn's cycles, as many as one instant holds.

The real scheduler makes one decision a cycle, and begins each from the top, so it tries every failed ask again and
again. Here a failed ask is passed over until something happens that could change its answer, and the attempts that the
real one would have spent on it are added up instead.
"""

from collections import Counter
from collections.abc import Callable
from math import ceil, inf

from scheduler.model.durations import format_duration
from scheduler.model.pods import Template
from scheduler.yunikorn.applications import Application, Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.config import PREEMPTION
from scheduler.yunikorn.daemons import daemon_victims
from scheduler.yunikorn.gangs import Gangs
from scheduler.yunikorn.preemption import Preemptor, victim_order
from scheduler.yunikorn.resources import within

_RESERVATION_DELAY = 2.0
_RESERVATION_LIFE = 7200.0
_PREEMPTION_INTERVAL = 15.0

# How many asks an instant may try again straight after a decision. Past that they wait until no other ask is left, so
# that a large backlog costs its size and not its square.
_PROMPT_RETRIES = 4_000


class Cycles:
    def __init__(self, books: Books, gangs: Gangs, tick: Callable[[], None]) -> None:
        self._books, self._gangs, self._tick = books, gangs, tick
        self._preempts = books.config.partition.preemption and books.config.version >= PREEMPTION
        self._passed: dict[Application, None] = {}
        """The applications with an ask that failed or was passed over."""
        self._fickle: dict[Application, None] = {}
        """Those of them that a placement elsewhere could help."""
        self._backing_off: dict[Application, None] = {}
        self._would_preempt: dict[Ask, None] = {}
        self._alarm = inf
        self._alarms_rung = 0
        self._seen_releases = self._seen_changes = -1
        self._reserved_due = False
        self._retries = 0
        self._decisions = 0
        self._repeats: dict[Application, Counter[int]] = {}
        """The attempts of each application's failed asks, by the number of decisions made when they failed."""
        self._memo_changes = -1
        self._refused: dict[Template, int] = {}
        self._unreservable: dict[Template, bool] = {}
        self._hopeless: set[object] = set()
        self._victims: tuple[int, list[Ask]] = (-1, [])

    def roll_backoffs(self) -> None:
        """While nothing changed, each visit ended in another backoff. Call this before noting what has changed."""
        now = self._books.now
        for app in self._backing_off:
            if app.backoff_until < now and app.backoff_stamp == self._stamp:
                delay = app.queue.backoff_delay
                app.backoff_until += ceil((now - app.backoff_until) / delay) * delay

    def run(self) -> None:
        books = self._books
        self._retries = _PROMPT_RETRIES
        if books.now >= min(self._alarm, self._next_preemption(-inf)):
            self._alarms_rung += 1
            self._seen_releases = -1
        for due in [each for each in self._backing_off if each.backoff_until <= books.now]:
            if due.backoff_stamp != self._stamp:
                del self._backing_off[due]
                self._revive(due)
        while True:
            self._reconsider()
            app = books.order.first()
            if app is None:
                break
            while app:
                if self._visit(app):
                    self._decisions += 1
                    if self._retries > 0:
                        self._reconsider()
                    elif self._fickle or (self._passed and self._seen_releases != books.releases):
                        books.history.retried_late = True
                else:
                    books.order.drop(app)
                app = books.order.first()
        for app in list(self._repeats):
            self._settle(app)

    def wakes_at(self, now: float) -> float:
        backoffs = (app.backoff_until for app in self._backing_off if app.backoff_stamp != self._stamp)
        return min(self._alarm, self._next_preemption(now), *backoffs, inf)

    @property
    def _stamp(self) -> tuple[int, int]:
        return self._books.changes, self._alarms_rung

    def _next_preemption(self, after: float) -> float:
        """A failed attempt is worth another only if something has changed since."""
        tries = (ask.preemption_tried for ask in self._would_preempt if ask.pending)
        times = (at + _PREEMPTION_INTERVAL for at, changes in tries if changes != self._books.changes)
        return min((time for time in times if time > after), default=inf)

    def _reconsider(self) -> None:
        """Run the passes that come before the normal one, and put back in line whatever may now succeed."""
        books = self._books
        while self._seen_releases != books.releases or self._seen_changes != books.changes:
            freed = self._seen_releases != books.releases
            self._seen_releases, self._seen_changes = books.releases, books.changes
            if freed:
                self._alarm = inf
                self._would_preempt.clear()
            for app in list(self._passed if freed else self._fickle):
                self._revive(app)
            if freed or self._reserved_due:
                self._reserved_due = False
                self._reserved_pass()
            if freed:
                self._retries -= len(self._gangs.holding)
                for app in list(self._gangs.holding):
                    self._gangs.replace(app)

    def _revive(self, app: Application) -> None:
        self._retries -= app.cursor + 1
        self._settle(app)
        self._passed.pop(app, None)
        self._fickle.pop(app, None)
        app.cursor = app.failures = 0
        self._books.order.offer(app)

    def _settle(self, app: Application) -> None:
        """Each decision since an ask failed was a cycle in which the real scheduler tried it again."""
        repeats = self._repeats.pop(app, {}).items()
        self._books.tried(app, sum(nodes * max(self._decisions - since - 1, 0) for since, nodes in repeats))

    def _reserved_pass(self) -> None:
        books = self._books
        by_app: dict[Application, list[Ask]] = {}
        for holders in books.nodes.reservations.values():
            self._retries -= len(holders)
            for ask in holders.values():
                by_app.setdefault(ask.app, []).append(ask)
        for app in sorted(by_app, key=books.order.full_key):
            for attempt in (self._try_reserved_node, self._try_elsewhere):
                for ask in by_app[app]:
                    if ask.reserved >= 0 and app.may_run() and self._has_headroom(ask) and attempt(ask):
                        self._decisions += 1
                        if self._retries > 0:
                            return

    def _has_headroom(self, ask: Ask) -> bool:
        """A reservation that has none lapses once it is old enough."""
        if not ask.app.over_quota(ask.demand) and not ask.app.queue.capped_by(ask.demand):
            return True
        if self._after(ask.reserved_at + _RESERVATION_LIFE):
            self._books.unreserve(ask)
        return False

    def _try_reserved_node(self, ask: Ask) -> bool:
        books, row = self._books, ask.reserved
        if (
            ask.required_node
            and not ask.has_preempted
            and not within(ask.demand, books.nodes.available(row, ask.demand))
        ):
            for victim in daemon_victims(books, ask):
                books.evict(victim, ask, "a DaemonSet's pod needs this node")
            return False
        books.tried(ask.app, 1)
        if books.nodes.fit(ask.pod.template).admits(row):
            self._allocate(ask, row)
            return True
        self._reserved_due |= _depends_on_others(ask.pod.template)
        return False

    def _try_elsewhere(self, ask: Ask) -> bool:
        return not ask.required_node and self._try_nodes(ask)

    def _visit(self, app: Application) -> bool:
        """Go down its asks until one leads to a decision."""
        books, queue = self._books, app.queue
        if app in self._backing_off:
            return False
        if not app.may_run():
            self._passed[app] = None
            return False
        while app.cursor < len(app.asks):
            if 0 < queue.backoff <= app.failures:
                self._back_off(app)
                return False
            if app.failures and app.spark and books.config.spark_at_once:
                return False
            ask = app.asks[app.cursor]
            if ask.pending:
                if self._try(ask):
                    return True
                self._passed[app] = None
            app.cursor += 1
        return False

    def _try(self, ask: Ask) -> bool:
        books, app = self._books, ask.app
        if self._gangs.awaits_placeholder(ask):
            return False
        self._tick()
        limit = ""
        if quota := app.over_quota(ask.demand):
            decided, limit = False, f"the limit of {quota.who} in {quota.queue.path} had no room for it"
        elif queue := app.queue.capped_by(ask.demand):
            limit = f"{f'the max of {queue.path}' if queue.parent else 'the whole cluster'} had no room for it"
            decided = self._preempt(ask, nodes_tried=False)
        elif ask.required_node:
            decided = self._try_required_node(ask)
        else:
            decided = self._try_nodes(ask) or self._reserve(ask) or self._preempt(ask, nodes_tried=True)
            if not decided:
                books.refused(ask)
        if not decided:
            books.stopped(ask, limit)
        return decided

    def _try_nodes(self, ask: Ask) -> bool:
        books, template = self._books, ask.pod.template
        self._forget_if_changed()
        kind = books.nodes.kind(template)
        row, tried = (-1, self._refused[kind]) if kind in self._refused else books.nodes.first_fit(template)
        books.tried(ask.app, tried)
        if row >= 0:
            self._allocate(ask, row)
            return True
        self._refused[kind] = tried
        self._repeats.setdefault(ask.app, Counter())[self._decisions] += tried
        if _depends_on_others(template):
            self._fickle[ask.app] = None
        return False

    def _try_required_node(self, ask: Ask) -> bool:
        books, nodes = self._books, self._books.nodes
        row = nodes.nodes.row.get(ask.required_node)
        if row is None or ask.reserved >= 0 or not nodes.large_enough(ask.demand)[row]:
            return False
        for other in [each for each in nodes.reservations.get(row, {}).values() if not each.required_node]:
            books.unreserve(other)
        books.tried(ask.app, 1)
        if row not in nodes.reservations and nodes.fit(ask.pod.template).admits(row):
            self._allocate(ask, row)
        else:
            books.reserve(ask, row)
            self._reserved_due = True
        return True

    def _allocate(self, ask: Ask, row: int) -> None:
        self._books.bind(ask, row)
        if ask.placeholder:
            self._gangs.advance(ask.app)
            self._gangs.replace(ask.app)
        else:
            ask.app.running = True

    def _reserve(self, ask: Ask) -> bool:
        books, template = self._books, ask.pod.template
        if ask.reserved >= 0 or not books.config.reservations or not self._after(ask.created + _RESERVATION_DELAY):
            return False
        kind = books.nodes.kind(template)
        if kind not in self._unreservable:
            row = books.nodes.closest_fit(ask.demand)
            if row >= 0 and books.nodes.could_take(template, row):
                books.reserve(ask, row)
                return True
            self._unreservable[kind] = row >= 0
        # Only the closest fit is tested, and any decision may make another node the closest.
        if self._unreservable[kind]:
            self._fickle[ask.app] = None
        return False

    def _preempt(self, ask: Ask, *, nodes_tried: bool) -> bool:
        books, queue = self._books, ask.app.queue
        if not self._preempts or ask.has_preempted or ask.required_node or not ask.pod.template.preempts:
            return False
        if not any(each.guaranteed for each in queue.lineage) or not self._after(ask.created + queue.preemption_delay):
            return False
        self._would_preempt[ask] = None
        if books.now < ask.preemption_tried[0] + _PREEMPTION_INTERVAL:
            return False
        ask.preemption_tried = books.now, books.changes
        self._forget_if_changed()
        case = (queue, books.nodes.kind(ask.pod.template), ask.priority, ask.reserved, nodes_tried)
        if case in self._hopeless:
            return False
        preemptor = Preemptor(books, ask, self._allocations)
        if preemptor.within_guarantee():
            self._cancel_old_reservations(ask)
            if found := preemptor.choose(nodes_tried=nodes_tried):
                for victim in found[1]:
                    books.evict(victim, ask, f"{queue.path} is below its guarantee, and {victim.app.queue.path} is not")
                books.reserve(ask, found[0])
                del self._would_preempt[ask]
                return True
        self._hopeless.add(case)
        return False

    def _allocations(self) -> list[Ask]:
        books = self._books
        if self._victims[0] != books.allocations:
            self._victims = books.allocations, sorted((a for a in books.asks.values() if a.row >= 0), key=victim_order)
        return self._victims[1]

    def _cancel_old_reservations(self, ask: Ask) -> None:
        """Once for each asker: those that it does not use are made again, and the two would take turns for ever."""
        books = self._books
        if ask.has_cancelled:
            return
        old = books.now - _RESERVATION_LIFE - _RESERVATION_DELAY
        for other in [each for holders in books.nodes.reservations.values() for each in holders.values()]:
            if (
                other.priority < ask.priority
                and other.created < old
                and not (other.required_node or other.has_preempted)
            ):
                ask.has_cancelled = True
                books.unreserve(other)

    def _back_off(self, app: Application) -> None:
        books, delay = self._books, app.queue.backoff_delay
        if app.backoff_until == -inf:
            detail = f"{app.key} is skipped for {format_duration(delay)} at a time, after {app.failures} failed asks"
            books.note("backoff", app.asks[app.cursor - 1].pod.key, detail)
        self._settle(app)
        app.backoff_until, app.backoff_stamp = books.now + delay, self._stamp
        self._backing_off[app] = None

    def _after(self, time: float) -> bool:
        """Whether that time has come. If not, wake for it."""
        if self._books.now < time:
            self._alarm = min(self._alarm, time)
        return self._books.now >= time

    def _forget_if_changed(self) -> None:
        if self._memo_changes != self._books.changes:
            self._memo_changes = self._books.changes
            self._refused, self._unreservable, self._hopeless = {}, {}, set()


def _depends_on_others(pod: Template) -> bool:
    """Whether placing other pods can make a node admit it."""
    return bool(pod.affinity) or any(each.hard for each in pod.spread)
