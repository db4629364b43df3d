"""Apache YuniKorn, as a run drives it."""

from math import inf

import numpy as np

from scheduler.filters.base import fixed
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Mask
from scheduler.model.log import Op
from scheduler.model.pods import Pod
from scheduler.model.result import Event
from scheduler.model.state import State
from scheduler.placement.engine import Options, Report, Verdict
from scheduler.placement.refusals import Refusal, refusals
from scheduler.placement.ties import Ties
from scheduler.yunikorn import metadata
from scheduler.yunikorn.applications import Application, Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.config import YuniKornConfig
from scheduler.yunikorn.cycle import Cycles
from scheduler.yunikorn.gangs import Gangs
from scheduler.yunikorn.reporting import Reporter, refused_by_nodes
from scheduler.yunikorn.tuning import SCORER


class YuniKornEngine:
    """One scheduler process. Given the `state` of an earlier one, it is that scheduler after a restart."""

    def __init__(
        self, cluster: Cluster, config: YuniKornConfig, options: Options, *, state: State | None = None
    ) -> None:
        self.state = state or State(cluster, sorted(cluster.nodes, key=lambda node: node.name))
        self._restarted = state is not None
        self._books = Books(self.state, config, Ties((), options.seed))
        self._gangs = Gangs(self._books)
        self._cycles = Cycles(self._books, self._gangs, options.tick)
        self._reporter = Reporter(self._books, self._gangs)
        self._read: int | None = None
        """How much of the state's log is known. None until the first cycle."""
        self._begun: set[Application] = set()
        self.made: dict[str, Pod] = self._gangs.made
        """Every placeholder that it has made."""
        self.events: list[Event] = self._books.events
        self.failed: dict[str, str] = self._books.failed
        """The pods whose phase YuniKorn sets to Failed, with why. They are left unbound in the state."""
        self.attempts_by_job: dict[str, int] = self._books.attempts

    def serves(self, pod: Pod) -> bool:
        return pod.template.scheduler == metadata.SCHEDULER

    def cycle(self, now: float) -> bool:
        self._books.now = now
        evictions = len(self.state.evictions)
        self._cycles.roll_backoffs()
        self._reconcile()
        self._gangs.expire()
        self._cycles.run()
        self._read = len(self.state.log)
        return len(self.state.evictions) > evictions

    def wakes_at(self, now: float) -> float | None:
        time = min(self._cycles.wakes_at(now), self._gangs.next_deadline())
        return None if time == inf else time

    def open_cycle(self, now: float) -> None:
        self._books.now = now

    def verdict(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> Verdict:
        """It reads the state alone, in which a reservation stands as a nomination."""
        state, nodes = self.state, self._books.nodes
        if nodes.nodes is not state.nodes:
            self._nodes_changed()
        free, own = state.nodes.everywhere.copy(), self._reserved_rows().get(pod.key)
        free[list(self._reserved_rows().values())] = False
        schedulable = ~state.nodes.unschedulable
        if metadata.required_node(pod):
            free = schedulable = state.nodes.everywhere
        elif own is not None:
            free[own] = schedulable[own] = True
        fit, scope = nodes.fit(pod.template), free & schedulable & (True if within is None else within)
        closed = {
            "node(s) were unschedulable": ~schedulable,
            "node(s) were reserved for another pod": schedulable & ~free,
        }
        found = [Refusal(fixed(reason, ~mask), mask) for reason, mask in closed.items() if mask.any()]
        feasible = np.flatnonzero(fit.mask() & scope)
        notes = []
        if own is not None:
            notes.append(f"It had reserved {state.nodes.names[own]}, which is tried before any other node.")
        if pod.annotations.get(metadata.TASK_GROUP) and not metadata.is_placeholder(pod):
            notes.append("If its task group has a placeholder, it takes that placeholder's node, whatever the scores.")
        return Verdict(
            feasible=feasible,
            candidates=feasible,
            scores={SCORER: 100 * (1 - nodes.scores(feasible))},
            refusals=found + refusals(fit.checks, scope),
            message="" if len(feasible) else refused_by_nodes(pod, fit, scope),
            notes=notes,
        )

    def report(self) -> Report:
        if self._read is None or self._read != len(self.state.log):
            self._reconcile()
            self._read = len(self.state.log)
        return self._reporter.report()

    def _reserved_rows(self) -> dict[str, int]:
        pods = self.state.pods
        return {key: row for key, row in self.state.nominated.items() if self.serves(pods[key])}

    def _nodes_changed(self) -> None:
        self._books.nodes.refresh()
        self._books.root.max = self._books.nodes.capacity
        self._books.freed()

    def _reconcile(self) -> None:
        """Catch up with what others have done to the state."""
        state, books = self.state, self._books
        recovering = self._read is None
        if recovering or books.nodes.nodes is not state.nodes:
            self._nodes_changed()
        if recovering:
            for key in self._reserved_rows():
                state.nominate(state.pods[key], -1)
        keys = list(state.pods) if recovering else [step[1] for step in state.log[self._read :] if step[0] != Op.CYCLE]
        touched: dict[Application, None] = {}
        arrivals, orphaned = [], []
        for key in dict.fromkeys(keys):
            pod, ask = state.pods.get(key), books.asks.get(key)
            if ask and pod and self._goes_on(ask, pod):
                ask.pod = pod
                continue
            if ask:
                books.remove(ask)
                touched[ask.app] = None
                orphaned += [ask.app] if ask.originator and not (pod and pod.finished) else []
            if pod and self._wants(pod):
                arrivals.append(pod)
            elif not ask:
                books.freed()
        for app in orphaned:
            self._gangs.clear(app, "placeholder-released", f"its owner, {app.first.key}, has gone")
        # A placeholder is never older than the pod that it stands for.
        arrivals.sort(key=lambda pod: (int(pod.created), metadata.is_placeholder(pod)))
        asks = [books.add(pod) for pod in arrivals]
        if recovering:
            self._reporter.note_allocated()
        for app in dict.fromkeys(ask.app for ask in asks):
            touched[app] = None
            if app not in self._begun:
                self._begun.add(app)
                self._gangs.begin(app, restarted=recovering and self._restarted)
        for ask in asks:
            self._admit(ask)
        for app in touched:
            self._review(app)
        if recovering:
            self._reporter.note_pending()

    def _goes_on(self, ask: Ask, pod: Pod) -> bool:
        """Whether it is the pod that the books know, perhaps now terminating, and still where they have it."""
        row = self._books.row_of(pod.key)
        same = pod is ask.pod or (row >= 0 and (pod.uid, pod.created) == (ask.pod.uid, ask.pod.created))
        if same and row == ask.row >= 0 and pod.key in self.state.evicted and not ask.preempted:
            ask.app.mark_preempted(ask)
        return same and row == ask.row

    def _wants(self, pod: Pod) -> bool:
        if not self.serves(pod) or pod.finished:
            return False
        waits = pod.key in self.state.unbound and not pod.template.gates and not pod.template.terminating
        return waits or self._books.row_of(pod.key) >= 0

    def _admit(self, ask: Ask) -> None:
        if self._books.row_of(ask.pod.key) >= 0:
            return
        if ask.app.failure:
            self._books.fail(ask)
        elif ask.placeholder or not ask.app.reserving:
            self._books.submit(ask)

    def _review(self, app: Application) -> None:
        """Its pods have come or gone."""
        if app.reserving and not any(app.placeholders.values()):
            self._gangs.release_pods(app)
        waits = app.priorities or app.reserving
        if not waits and not app.placed and app.idle_since is None and (app.ran or not app.placeholders_placed):
            app.idle_since = self._books.now
            app.stop_running()
        self._gangs.advance(app)
        self._gangs.replace(app)
