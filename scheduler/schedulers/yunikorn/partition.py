"""The core's queues, nodes and applications, kept in step with the run's state (`scheduler/partition.go`)."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import floor
from operator import attrgetter

from scheduler.framework.ties import Ties
from scheduler.model.annotations import TASK_GROUP
from scheduler.model.applications import SPARK_ID, application_id, is_placeholder
from scheduler.model.pods import Pod
from scheduler.model.result import Amounts, Event, Eviction
from scheduler.model.state import State
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.applications import Application, Ask, Obstacle
from scheduler.schedulers.yunikorn.config import YuniKornConfig
from scheduler.schedulers.yunikorn.node_collection import NodeCollection
from scheduler.schedulers.yunikorn.placement import PlacementManager, RejectedError
from scheduler.schedulers.yunikorn.queues import Queue, Quota, quotas_for
from scheduler.schedulers.yunikorn.sorters import Sorter
from scheduler.schedulers.yunikorn.task_groups import NO_GANG, gang_rejection, gang_spec_of
from scheduler.schedulers.yunikorn.versions import PREEMPTION, PRIORITIES, USER_LIMITS

# How long an application with no pods stays in the Completing state.
COMPLETING_SECONDS = 30.0
# A bind step's start row is 0, or this plus the node's row if the pod replaced a placeholder on that node.
IN_PLACEHOLDER = 1
_GUARANTEED = attrgetter("guaranteed")


class History:
    """What the report needs from all scheduler processes of a run. Only the Failed phase affects decisions.

    It is one of the state's ledgers, so that it survives a scheduler restart.
    """

    def __init__(self, state: State) -> None:
        self.apps: dict[str, Application] = {}
        """The most recent application for each key."""
        self.attempts: Counter[str] = Counter()
        self.count_deferred_attempts: Callable[[], None] = lambda: None
        """Brings `attempts` up to date."""
        self.alike_failures: dict[str, int] = {}
        """For each application, the largest number of equivalent asks that every node rejected."""
        self.failed: dict[str, tuple[Pod, str]] = {}
        """The pods whose phase YuniKorn set to Failed, each with the reason."""
        self.allocated_before: dict[str, Amounts] | None = None
        self.pending_before: dict[str, Amounts] = {}
        self.opted_out_victims: list[str] = []
        self.retried_late = False
        """Whether a failed ask was tried again later than the real scheduler would try it."""

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        pass

    def has_failed(self, pod: Pod) -> bool:
        return pod.key in self.failed and self.failed[pod.key][0] is pod


class PartitionContext:
    def __init__(self, state: State, config: YuniKornConfig, ties: Ties) -> None:
        self.state, self.config, self.ties = state, config, ties
        self.now = state.cluster.now
        self.root = Queue(config.partition.root, None, config.version)
        self.nodes = NodeCollection(state, config.partition, config.version)
        self.root.max = self.nodes.capacity
        self.sorter = Sorter(self.root, ties)
        self.apps: dict[str, Application] = {}
        self.asks: dict[str, Ask] = {}
        self.events: list[Event] = []
        self.history = state.ledger(History)
        self.changes = 0
        """Counts the events that could change the outcome of an attempt."""
        self.releases = 0
        """Counts the events that could make room for a failed ask."""
        self.limit_changes = 0
        """Counts the changes to the cluster's capacity, and to the limits of existing queues."""
        self.changed_apps: dict[Application, None] = {}
        """The applications whose asks or usage have changed since `Backlog` last looked."""
        self.moved: dict[Ask, None] | None = None
        """The asks that were allocated, preempted or released since `Victims` last looked. None before it first has."""
        self._preempts = config.partition.preemption and config.version >= PREEMPTION
        self._placement = PlacementManager(self.root, config.partition.rules, state.cluster)

    def refresh_nodes(self) -> None:
        self.nodes.refresh()
        if self.root.max != self.nodes.capacity:
            self.root.max = self.nodes.capacity
            self._note_limits()
        self.count_release()

    def nominations(self) -> dict[str, int]:
        """Return YuniKorn's reservations, which the run's state holds as nominations."""
        pods, nominated = self.state.pods, self.state.nominated
        return {key: row for key, row in nominated.items() if pods[key].template.scheduler == metadata.SCHEDULER}

    def add(self, pods: Iterable[Pod]) -> list[Ask]:
        """Create the pods' asks. One is allocated if its pod is on a node; otherwise the caller submits it later."""
        config, state, failed = self.config, self.state, self.history.failed
        asks, last = [], None
        for pod in pods:
            key, template = pod.key, pod.template
            if not (last and metadata.are_replicas(pod, last)):
                last, name = pod, metadata.shared_application_id(pod, config.unique_ids)
                placeholder, demand = is_placeholder(pod), template.demand
                priority = template.priority if config.version >= PRIORITIES else 0
                group = pod.annotations.get(TASK_GROUP, "") if config.gangs else ""
                opted_out, required_node = metadata.opts_out(pod, state.cluster), metadata.required_node(pod)
            app, created = self._application_of(name or application_id(pod, config.unique_ids), pod), floor(pod.created)
            if failed:
                failed.pop(key, None)  # A new pod may reuse a failed pod's name.
            ask = self.asks[key] = app.members[key] = Ask(
                pod=pod,
                app=app,
                demand=demand,
                priority=priority,
                created=created,
                rank=(-priority, created),
                group=group,
                placeholder=placeholder,
                originator=not placeholder and key == app.first.key,
                opted_out=opted_out,
                required_node=required_node,
            )
            if placeholder:
                app.placeholders[group][key] = ask
            if key not in state.unbound and (row := self.row_of(key)) >= 0 and app.queue.leaf:
                ask.row = row
            asks.append(ask)
        for app in dict.fromkeys([ask.app for ask in asks]):
            self._note_change(app)
        self._recover([ask for ask in asks if ask.row >= 0])
        return asks

    def mark_if_evicted(self, ask: Ask) -> None:
        """Mark a pod that something else has evicted, so that it is not chosen as a victim again."""
        if ask.row >= 0 and ask.pod.key in self.state.evicted and not ask.preempted:
            ask.app.mark_preempted(ask)
            self._note_move(ask)

    def may_preempt(self, ask: Ask) -> bool:
        """Whether the ask may preempt for its queue's guarantee, once it has waited long enough."""
        if not self._preempts or ask.has_preempted or ask.required_node or not ask.pod.template.preempts:
            return False
        return any(map(_GUARANTEED, ask.app.queue.lineage))

    def row_of(self, key: str) -> int:
        return self.state.where.get(key, self.state.evicted.get(key, -1))

    def asks_on(self, row: int) -> list[Ask]:
        return [self.asks[key] for key in self.state.pods_on_node[row] if key in self.asks]

    def submit(self, asks: Iterable[Ask]) -> None:
        for alike in _runs_of_like(asks):
            app = alike[0].app
            app.submit(alike)
            app.cursor = app.failures = 0
            self.changes += len(alike)
            self._resort(app)

    def withdraw(self, ask: Ask) -> None:
        self.unreserve(ask)
        ask.app.withdraw(ask)
        self._resort(ask.app)

    def remove(self, ask: Ask) -> None:
        """Forget a pod that has left the state."""
        app, row = ask.app, ask.row
        self.withdraw(ask)
        del self.asks[ask.pod.key], app.members[ask.pod.key]
        if ask.placeholder:
            del app.placeholders[ask.group][ask.pod.key]
        if row >= 0:
            app.release(ask)
            self._note_move(ask)
            self.nodes.resort(row)
        self.count_release()

    def delete(self, ask: Ask) -> None:
        self.state.delete(ask.pod)
        self.remove(ask)

    def bind(self, ask: Ask, row: int, *, in_placeholder: bool = False) -> None:
        self.state.bind(ask.pod, row, row + IN_PLACEHOLDER if in_placeholder else 0)
        self.unreserve(ask)
        self._put(ask, row)
        self._count_allocations([ask])

    def bind_alike(self, app: Application, most: float) -> int:
        """Bind like asks from the application's cursor on, each to its first fit. Return how many were bound.

        It stops at an ask that needs more than that, or that no node fits.
        """
        first, state, nodes = app.asks[app.cursor], self.state, self.nodes
        bound: list[Ask] = []
        attempts, template = 0, None
        for index in range(app.cursor, int(min(len(app.asks), app.cursor + most))):
            ask = app.asks[index]
            if not ask.pending or ask.reserved >= 0 or ask.required_node or not ask.is_like(first):
                break
            if ask.pod.template is not template:
                template = ask.pod.template
                fits = nodes.first_fits(template, app.priorities[ask.priority] - len(bound))
            row, tried = next(fits)
            if row < 0:
                break
            attempts += tried
            state.bind(ask.pod, row)
            self._put(ask, row)
            bound.append(ask)
        if bound:
            self.count_attempts(app, attempts)
            self._count_allocations(bound)
        return len(bound)

    def reserve(self, ask: Ask, row: int) -> None:
        if ask.reserved != row:
            self.unreserve(ask)
            self.nodes.reserve(ask, row)
            ask.reserved_at = self.now
            self.state.nominate(ask.pod, row)
        ask.app.count_as_running()
        self._note_change(ask.app)
        self.changes += 1

    def unreserve(self, ask: Ask) -> None:
        if ask.reserved >= 0:
            self.nodes.unreserve(ask)
            self._note_change(ask.app)
            if ask.pod.key in self.state.nominated:
                self.state.nominate(ask.pod, -1)
            self.count_release()

    def evict(self, victim: Ask, by: Ask, rule: str) -> None:
        victim.app.mark_preempted(victim)
        self._note_move(victim)
        by.has_preempted = victim.was_victim = True
        if victim.opted_out:
            self.history.opted_out_victims.append(victim.pod.key)
        self.state.evict(victim.pod)
        node = self.state.nodes.names[victim.row]
        self.state.evictions.append(Eviction(pod=victim.pod.key, node=node, reason="preempt", by=by.pod.key, rule=rule))
        self.changes += 1

    def fail(self, ask: Ask) -> None:
        """Withdraw the ask of a failed application. YuniKorn sets the pod's phase to Failed."""
        self.withdraw(ask)
        self.history.failed[ask.pod.key] = ask.pod, ask.app.failure
        self.record_event("failed", ask.pod.key, ask.app.failure)

    def log_failure(self, ask: Ask, obstacle: Obstacle) -> None:
        """Log a failed attempt, unless the last one had the same cause."""
        if ask.failed != obstacle:
            ask.failed = obstacle
            if obstacle != "nodes":
                self.state.narrow(f"{_limit_name(obstacle)} had no room for it", self.state.nodes.everywhere)
            self.state.fail(ask.pod)

    def count_rejection(self, ask: Ask) -> None:
        """Count an ask that every node rejected."""
        app, most = ask.app, self.history.alike_failures
        app.failures += 1
        if ask.refused_as is None:
            kind = ask.refused_as = self.nodes.representative(ask.pod.template)
            count = app.refused_kinds[kind] = app.refused_kinds.get(kind, 0) + 1
            most[app.key] = max(most.get(app.key, 0), count)

    def count_release(self) -> None:
        self.changes += 1
        self.releases += 1

    def count_attempts(self, app: Application, nodes: int) -> None:
        self.state.attempts += nodes
        self.history.attempts[app.key] += nodes

    def record_event(self, kind: str, pod: str, detail: str, row: int = -1) -> None:
        self.events.append(Event(self.now, kind, pod, self.state.nodes.names[row] if row >= 0 else None, detail))

    def _application_of(self, name: str, pod: Pod) -> Application:
        app = self.apps.get(name)
        if app is None or (not app.members and (app.failure or self._is_completed(app))):
            app = self.apps[name] = self._application(name, pod)
            self.history.apps[app.key] = app
        elif app.idle_since is not None:
            # An application that was completing runs again, whatever `maxapplications` says.
            app.idle_since, app.running = None, True
            app.count_as_running()
        return app

    def _recover(self, asks: Sequence[Ask]) -> None:
        """Account for pods that were on their nodes already."""
        for row in {ask.row for ask in asks}:
            self.nodes.resort(row)
        for alike in _runs_of_like(asks):
            self._count_allocations(alike)
            alike[0].app.running |= not alike[0].placeholder
        for ask in asks if self.state.evicted else ():
            self.mark_if_evicted(ask)

    def _put(self, ask: Ask, row: int) -> None:
        ask.row = row
        self.nodes.resort(row)

    def _count_allocations(self, alike: Sequence[Ask]) -> None:
        app = alike[0].app
        app.allocate(alike)
        self._resort(app)
        self.changes += len(alike)
        if self.moved is not None:
            self.moved.update(dict.fromkeys(alike))

    def _resort(self, app: Application) -> None:
        self.sorter.offer(app)
        self._note_change(app)

    def _note_change(self, app: Application) -> None:
        self.changed_apps[app], app.requeued = None, False

    def _note_limits(self) -> None:
        self.limit_changes += 1
        self.sorter.forget_keys()

    def _note_move(self, ask: Ask) -> None:
        self._note_change(ask.app)
        if self.moved is not None:
            self.moved[ask] = None

    def _is_completed(self, app: Application) -> bool:
        return app.idle_since is not None and self.now >= app.idle_since + COMPLETING_SECONDS

    def _application(self, name: str, pod: Pod) -> Application:
        app = Application(
            id=name,
            key=f"{pod.template.namespace}/{name}",
            first=pod,
            queue=self.root,
            submitted=floor(pod.created),
            draw=self.ties.draw(name),
            spark=SPARK_ID in pod.template.labels,
            gang=gang_spec_of(pod) if self.config.gangs else NO_GANG,
        )
        user, limit_changes = metadata.user_of(pod), self._placement.limit_changes
        try:
            app.queue = self._placement.place(pod, user, bound=self.row_of(pod.key) >= 0)
        except RejectedError as error:
            app.failure = str(error)
        else:
            app.failure = gang_rejection(app.gang, app.queue, name)
            if self.config.version >= USER_LIMITS:
                app.quotas = quotas_for(user, app.queue)
        if limit_changes != self._placement.limit_changes:
            self._note_limits()
        if app.failure:
            self.record_event("rejected", pod.key, f"{app.key}: {app.failure}")
        return app


def _runs_of_like(asks: Iterable[Ask]) -> Iterator[list[Ask]]:
    run: list[Ask] = []
    for ask in asks:
        if run and not ask.is_like(run[0]):
            yield run
            run = []
        run.append(ask)
    if run:
        yield run


def _limit_name(limit: Quota | Queue) -> str:
    if isinstance(limit, Quota):
        return f"the limit of {limit.subject} in {limit.queue.path}"
    return f"the max of {limit.path}" if limit.parent else "the whole cluster"
