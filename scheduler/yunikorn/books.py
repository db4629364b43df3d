"""Everything that one scheduler process knows, kept in step with the cluster's state."""

from math import floor

from scheduler.model.pods import Pod
from scheduler.model.result import Event, Eviction
from scheduler.model.state import State
from scheduler.placement.ties import Ties
from scheduler.yunikorn import metadata
from scheduler.yunikorn.applications import Application, Ask
from scheduler.yunikorn.config import PRIORITIES, USER_LIMITS, YuniKornConfig
from scheduler.yunikorn.history import History
from scheduler.yunikorn.nodes import NodeList
from scheduler.yunikorn.order import Order
from scheduler.yunikorn.queues import Queue
from scheduler.yunikorn.rules import RejectedError, Submission, place
from scheduler.yunikorn.taskgroups import Gang, gang_fault, gang_of
from scheduler.yunikorn.users import Quotas

# How long an application with nothing left is remembered.
COMPLETING_SECONDS = 30.0
# The log of a pod that took its placeholder's node has that row, plus this, where the search for nodes began.
IN_PLACEHOLDER = 1


class Books:
    def __init__(self, state: State, config: YuniKornConfig, ties: Ties) -> None:
        self.state, self.config, self.ties = state, config, ties
        self.now = state.cluster.now
        self.root = Queue(config.partition.root, None, config.version)
        self.nodes = NodeList(state, config.partition)
        self.root.max = self.nodes.capacity
        self.order = Order(self.root, ties)
        self.apps: dict[str, Application] = {}
        self.asks: dict[str, Ask] = {}
        self.events: list[Event] = []
        self.history = state.ledger(History)
        self.changes = 0
        """Rises with whatever could change an answer."""
        self.releases = 0
        """Rises with whatever could give room to an ask that had none."""
        self.allocations = 0
        self._quotas = Quotas()
        self._namespaces = metadata.namespaces(state.cluster)

    def refresh_nodes(self) -> None:
        self.nodes.refresh()
        self.root.max = self.nodes.capacity
        self.freed()

    def nominations(self) -> dict[str, int]:
        """The reservations that the state shows."""
        pods, nominated = self.state.pods, self.state.nominated
        return {key: row for key, row in nominated.items() if pods[key].template.scheduler == metadata.SCHEDULER}

    def add(self, pod: Pod) -> Ask:
        """Learn of a pod. It is allocated if it is on a node, and otherwise held until someone submits it."""
        name = metadata.application_id(pod, self.config.unique_ids)
        app = self.apps.get(name)
        if app is None or (not app.members and (app.failure or self._forgotten(app))):
            app = self.apps[name] = self._application(name, pod)
            self.history.apps[app.key] = app
        elif app.idle_since is not None:
            # An application that was completing runs again, whatever `maxapplications` says.
            app.idle_since, app.running = None, True
            app.count_as_running()
        self.history.forget_failure(pod.key)
        placeholder = metadata.is_placeholder(pod)
        ask = Ask(
            pod=pod,
            app=app,
            demand=pod.template.demand,
            priority=pod.template.priority if self.config.version >= PRIORITIES else 0,
            created=floor(pod.created),
            group=pod.annotations.get(metadata.TASK_GROUP, "") if self.config.gangs else "",
            placeholder=placeholder,
            originator=not placeholder and pod.key == app.first.key,
            opted_out=metadata.opted_out(pod, self.state.cluster),
            required_node=metadata.required_node(pod),
        )
        self.asks[pod.key] = app.members[pod.key] = ask
        if placeholder:
            app.placeholders[ask.group][pod.key] = ask
        row = self.row_of(pod.key)
        if row >= 0 and app.queue.leaf:
            self._allocate(ask, row)
            app.running |= not placeholder
            self.note_leaving(ask)
        return ask

    def note_leaving(self, ask: Ask) -> None:
        """A pod that another hand has evicted cannot be a victim again."""
        if ask.row >= 0 and ask.pod.key in self.state.evicted and not ask.preempted:
            ask.app.mark_preempted(ask)

    def row_of(self, key: str) -> int:
        return self.state.where.get(key, self.state.evicted.get(key, -1))

    def submit(self, ask: Ask) -> None:
        app = ask.app
        app.submit(ask)
        app.cursor = app.failures = 0
        self.changes += 1
        self.order.offer(app)

    def withdraw(self, ask: Ask) -> None:
        self.unreserve(ask)
        ask.app.withdraw(ask)
        self.order.offer(ask.app)

    def remove(self, ask: Ask) -> None:
        """Forget a pod that has left the state."""
        app, row = ask.app, ask.row
        self.withdraw(ask)
        del self.asks[ask.pod.key], app.members[ask.pod.key]
        if ask.placeholder:
            del app.placeholders[ask.group][ask.pod.key]
        if row >= 0:
            app.release(ask)
            self.nodes.resort(row)
        self.freed()

    def delete(self, ask: Ask) -> None:
        self.state.delete(ask.pod)
        self.remove(ask)

    def bind(self, ask: Ask, row: int, *, in_placeholder: bool = False) -> None:
        self.state.bind(ask.pod, row, row + IN_PLACEHOLDER if in_placeholder else 0)
        self.unreserve(ask)
        self._allocate(ask, row)

    def reserve(self, ask: Ask, row: int) -> None:
        if ask.reserved != row:
            self.unreserve(ask)
            self.nodes.reserve(ask, row)
            ask.reserved_at = self.now
            self.state.nominate(ask.pod, row)
        ask.app.count_as_running()
        self.changes += 1

    def unreserve(self, ask: Ask) -> None:
        if ask.reserved >= 0:
            self.nodes.unreserve(ask)
            if ask.pod.key in self.state.nominated:
                self.state.nominate(ask.pod, -1)
            self.freed()

    def evict(self, victim: Ask, by: Ask, rule: str) -> None:
        victim.app.mark_preempted(victim)
        by.has_preempted = victim.was_victim = True
        if victim.opted_out:
            self.history.opted_out_victims.append(victim.pod.key)
        self.state.evict(victim.pod)
        node = self.state.nodes.names[victim.row]
        self.state.evictions.append(Eviction(pod=victim.pod.key, node=node, reason="preempt", by=by.pod.key, rule=rule))
        self.changes += 1

    def fail(self, ask: Ask) -> None:
        """YuniKorn sets the pod's phase to Failed."""
        self.withdraw(ask)
        self.history.fail(ask.pod, ask.app.failure)
        self.note("failed", ask.pod.key, ask.app.failure)

    def stopped(self, ask: Ask, limit: str = "") -> None:
        """Log that the ask was tried in vain, unless it ended alike before. A `limit` kept it from every node."""
        cause = limit or "nodes"
        if ask.failed != cause:
            ask.failed = cause
            if limit:
                self.state.narrow(limit, self.state.nodes.everywhere)
            self.state.fail(ask.pod)

    def refused(self, ask: Ask) -> None:
        """No node would take it."""
        app, most = ask.app, self.history.alike_failures
        app.failures += 1
        if ask.refused_as is None:
            kind = ask.refused_as = self.nodes.kind(ask.pod.template)
            app.refused_kinds[kind] += 1
            most[app.key] = max(most.get(app.key, 0), app.refused_kinds[kind])

    def freed(self) -> None:
        self.changes += 1
        self.releases += 1

    def tried(self, app: Application, nodes: int) -> None:
        self.state.attempts += nodes
        self.history.attempts[app.key] += nodes

    def note(self, kind: str, pod: str, detail: str, row: int = -1) -> None:
        self.events.append(Event(self.now, kind, pod, self.state.nodes.names[row] if row >= 0 else None, detail))

    def _allocate(self, ask: Ask, row: int) -> None:
        ask.app.allocate(ask, row)
        self.nodes.resort(row)
        self.order.offer(ask.app)
        self.changes += 1
        self.allocations += 1

    def _forgotten(self, app: Application) -> bool:
        return app.idle_since is not None and self.now >= app.idle_since + COMPLETING_SECONDS

    def _application(self, name: str, pod: Pod) -> Application:
        app = Application(
            id=name,
            key=f"{pod.template.namespace}/{name}",
            first=pod,
            queue=self.root,
            submitted=floor(pod.created),
            draw=self.ties.draw(name),
            spark=metadata.SPARK_ID in pod.template.labels,
            gang=gang_of(pod) if self.config.gangs else Gang(),
        )
        submission = Submission.of(pod, self._namespaces, bound=self.row_of(pod.key) >= 0)
        try:
            app.queue = place(self.root, self.config.partition.rules, submission)
        except RejectedError as error:
            app.failure = str(error)
        else:
            app.failure = gang_fault(app.gang, app.queue, name)
            app.quotas = self._quotas.binding(submission.user, app.queue) if self.config.version >= USER_LIMITS else []
        if app.failure:
            self.note("rejected", pod.key, f"{app.key}: {app.failure}")
        return app
