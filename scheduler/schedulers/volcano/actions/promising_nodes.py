"""Rules out the nodes on which no victims that the plugins could agree on would make room for a task."""

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Literal

import numpy as np

from scheduler.model.columns import Mask, Rows, Vector
from scheduler.plugins.predicates import volcano_demand
from scheduler.schedulers.volcano.jobs import Task
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import Statement
from scheduler.schedulers.volcano.victim_table import VictimTable


class PromisingNodes:
    """For one action. It errs only by keeping a node, so `evict_for_task` still decides on those that it keeps."""

    def __init__(self, session: Session, hook: Literal["preemptable", "reclaimable"]) -> None:
        self._session, self._hook, hooks = session, hook, session.plugins.hooks
        self._levels, voters = dict(hooks["victim_level"]), dict(hooks[hook])
        self._least_levels = {name: least for name, least in hooks["least_victim_level"] if name in voters}
        self._lends = dict(hooks["lends"]) if hook == "reclaimable" else {}
        self._lenders: dict[str, Mask] = {}
        """By plugin, whether it might give up tasks of each queue. Under "", whether the queue is reclaimable."""
        self._stale_queues: set[str] = set()
        self._version = (0, 0)
        self._known: dict[tuple[object, ...], Vector | None] = {}
        """`_room` on every node for each kind of search that has recurred, until `_version` changes."""
        self._searched: set[tuple[object, ...]] = set()

    def among(self, rows: Rows, task: Task, statement: Statement, *, own_job: bool = False) -> Rows:
        """Those of the rows that are worth a try. `own_job` takes the victims from the task's own job."""
        # Preempt also takes a node that has room without any eviction, unless the queue has none.
        needs_victims = self._hook == "reclaimable" or self._session.plugins.allocatable(task) is not None
        if own_job and needs_victims:
            return self._with_own_tasks(rows, task)
        demand = volcano_demand(task.pod.template)
        search = partial(self._room, task, demand, own_job=own_job, needs_victims=needs_victims)
        if statement or (own_job and task.job.placed):
            room = search(rows, spares_own=True)
        else:
            levels = () if own_job else [least(task) for least in self._least_levels.values()]
            kind = task.job.group.queue, own_job, needs_victims, task.best_effort, *levels, *demand
            room = self._shared(kind, search, rows)
        if room is None:
            return rows[:0]
        return rows[np.logical_and.reduce(room >= np.array([*demand.values()], float)[:, None])]

    def _with_own_tasks(self, rows: Rows, task: Task) -> Rows:
        """Those of the rows that hold a task of the same job."""
        if not task.job.placed:
            return rows[:0]
        state = self._session.state
        holds = np.zeros(len(state.nodes), bool)
        holds[[state.where[key] for key in task.job.tasks if key in state.where]] = True
        return rows[holds.take(rows)]

    def _shared(self, kind: tuple[object, ...], search: Callable[[Rows], Vector | None], rows: Rows) -> Vector | None:
        """`search(rows)`, when no statement is open. Jobs that fail in a row search the same cluster."""
        state = self._session.state
        # What a discarded statement did is undone, and what a committed one did adds to one of these.
        if self._version != (version := (len(state.pipelined), len(state.evicted))):
            self._version, self._known, self._searched = version, {}, set()
        if kind not in self._searched and 3 * len(rows) < len(state.nodes):
            self._searched.add(kind)
            return search(rows)
        if kind not in self._known:
            self._known[kind] = search(np.arange(len(state.nodes)))
        return None if (room := self._known[kind]) is None else room.take(rows, axis=1)

    def _room(
        self,
        task: Task,
        resources: Collection[str],
        rows: Rows,
        *,
        own_job: bool,
        needs_victims: bool,
        spares_own: bool = False,
    ) -> Vector | None:
        """For each resource and row, the most that could be free for the task. None if no row is of use.

        Unless it `spares_own`, it counts the job's own tasks as another job's, so that other jobs can share the answer.
        """
        state, table = self._session.state, self._session.victim_table
        victims = usable = None
        if self._hook == "reclaimable":
            scope = self._reclaim_scope(task)
            victims = self._victims(rows, self._offers(task, scope))
            # Reclaim takes a node that has a candidate, even if the plugins spare it.
            usable = np.logical_or.reduce(scope.take(table.on_nodes.take(rows, axis=1)))
        elif task.job.placed or not own_job:
            scope = self._preempt_scope(task, own_job=own_job, spares_own=spares_own)
            # Within a job the plugins go by other rules than those of their levels.
            victims = self._victims(rows, [[scope]] if own_job else self._offers(task, scope))
            if needs_victims:
                if victims is None:
                    return None
                usable = np.logical_or.reduce(victims)
        room = np.empty((len(resources), len(rows)))
        for free, name in zip(room, resources, strict=True):
            np.subtract(state.nodes.allocatable[name].take(rows), state.future_used[name].take(rows), out=free)
            if victims is not None and name in table.demand:
                free += np.add.reduce(table.demand[name].take(victims))
        return room if usable is None else np.where(usable, room, -np.inf)

    def _preempt_scope(self, task: Task, *, own_job: bool, spares_own: bool) -> Mask:
        """The kinds that are candidates."""
        job, table = task.job, self._table()
        scope = np.zeros(len(table.queue), bool) if own_job else table.queue == self._number(job.group.queue)
        if job.placed and spares_own:
            scope[table.kinds_of(job)] = own_job
        return scope & table.is_best_effort if task.best_effort else scope

    def _reclaim_scope(self, task: Task) -> Mask:
        own_queue, table = task.job.group.queue, self._table()
        self._read_lenders(own_queue)
        scope: Mask = self._lenders[""].take(table.queue) & table.is_running & (table.queue != self._number(own_queue))
        return scope

    @cached_property
    def _tiers(self) -> list[list[str]]:
        return self._session.names_by_tier(self._hook)

    def _table(self) -> VictimTable:
        table = self._session.victim_table
        self._stale_queues |= table.update(self._levels, self._session.info.total)
        return table

    def _number(self, queue: str) -> int:
        return self._session.victim_table.queue_numbers.get(queue, -1)

    def _read_lenders(self, own_queue: str) -> None:
        queues, table = self._session.queues, self._session.victim_table
        size = len(table.queue_numbers) + 1
        if len(self._lenders.get("", ())) != size:
            self._lenders = {plugin: np.zeros(size, bool) for plugin in ("", *self._lends)}
            self._stale_queues |= table.queue_numbers.keys()
        for name in self._stale_queues - {own_queue}:
            if number := table.queue_numbers.get(name):
                self._lenders[""][number] = queues[name].reclaimable
                for plugin, lends in self._lends.items():
                    self._lenders[plugin][number] = lends(queues[name], table.amounts[name].values())
        self._stale_queues &= {own_queue}

    def _offers(self, task: Task, scope: Mask) -> list[list[Mask]]:
        """The kinds that each plugin might offer, for each tier in which every plugin might offer some."""
        table, found = self._session.victim_table, []
        for tier in self._tiers if np.count_nonzero(scope) else ():
            offers = []
            for plugin in tier:
                offer = scope
                if plugin in self._levels:
                    offer = offer & (table.levels[plugin] >= self._least_levels[plugin](task))
                if plugin in self._lends:
                    offer = offer & self._lenders[plugin].take(table.queue)
                if not np.count_nonzero(offer):
                    break
                offers.append(offer)
            else:
                found.append(offers)
        return found

    def _victims(self, rows: Rows, offers: list[list[Mask]]) -> Rows | None:
        """The kinds on these nodes, with 0 for each task that cannot be a victim. None if no task can."""
        if not offers:
            return None
        kinds, chosen = self._session.victim_table.on_nodes.take(rows, axis=1), None
        for *others, last in offers:
            # Where a tier's earlier plugins agree on no victim, Volcano may take all that its last one offers.
            offered = last.take(kinds)
            for offer in others:
                if offer is not last:
                    offered &= np.logical_or.reduce(offer.take(kinds))
            chosen = offered if chosen is None else chosen | offered
        return kinds * chosen if chosen is not None and np.count_nonzero(chosen) else None
