"""Rules out the nodes on which no victims that the plugins could agree on would make room for a task."""

from functools import cached_property
from typing import Literal

import numpy as np

from scheduler.model.columns import Mask, Rows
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
        self._known: dict[tuple[object, ...], Mask | None] = {}
        """By kind of task, its nodes in the whole cluster, until `_version` changes. None after one search."""

    def among(self, rows: Rows, task: Task, statement: Statement, *, own_job: bool = False) -> Rows:
        """Those of the rows that are worth a try. `own_job` takes the victims from the task's own job."""
        state, template = self._session.state, task.pod.template
        if statement or task.job.placed or template.resource_claims:
            return self._search(rows, task, own_job=own_job)
        # What a discarded statement did is undone, and what a committed one did adds to one of these.
        if self._version != (version := (len(state.pipelined), len(state.evicted))):
            self._version, self._known = version, {}
        levels = () if own_job else [least(task) for least in self._least_levels.values()]
        kind = task.job.group.queue, own_job, *levels, *template.demand.items()
        if kind not in self._known:
            self._known[kind] = None
            return self._search(rows, task, own_job=own_job)
        if (nodes := self._known[kind]) is None:
            nodes = self._known[kind] = ~state.nodes.everywhere
            nodes[self._search(np.arange(len(nodes)), task, own_job=own_job)] = True
        return rows[nodes.take(rows)]

    def _search(self, rows: Rows, task: Task, *, own_job: bool) -> Rows:
        if self._hook == "reclaimable":
            return self._for_reclaim(task, rows)
        return self._for_preempt(task, rows, own_job=own_job)

    def _for_preempt(self, task: Task, rows: Rows, *, own_job: bool) -> Rows:
        job, session = task.job, self._session
        victims = None
        if job.placed or not own_job:
            table = self._table()
            scope = np.zeros(len(table.queue), bool) if own_job else table.queue == self._number(job.group.queue)
            if job.placed:
                scope[table.kinds_of(job)] = own_job
            if task.best_effort:
                scope &= table.is_best_effort
            # Within a job the plugins go by other rules than those of their levels.
            victims = self._victims(rows, [[scope]] if own_job else self._offers(task, scope))
        # A node that has room needs no victims, unless the queue has none.
        if session.plugins.allocatable(task) is None:
            return rows[self._fits(task, rows, victims)]
        return rows[:0] if victims is None else rows[self._fits(task, rows, victims) & victims.any(axis=0)]

    def _for_reclaim(self, task: Task, rows: Rows) -> Rows:
        table = self._table()
        self._read_lenders(task.job.group.queue)
        scope = self._lenders[""].take(table.queue) & table.is_running
        scope &= table.queue != self._number(task.job.group.queue)
        rows = rows[self._fits(task, rows, self._victims(rows, self._offers(task, scope)))]
        return rows[scope.take(table.on_nodes.take(rows, axis=1)).any(axis=0)] if len(rows) else rows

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
                offered &= offer.take(kinds).any(axis=0)
            chosen = offered if chosen is None else chosen | offered
        return kinds * chosen if np.count_nonzero(chosen) else None

    def _fits(self, task: Task, rows: Rows, victims: Rows | None) -> Mask:
        state, fits = self._session.state, np.True_
        freed = {} if victims is None else self._session.victim_table.demand
        for name, amount in volcano_demand(task.pod.template).items():
            used = state.future_used[name].take(rows)
            if name in freed:
                used -= np.add.reduce(freed[name].take(victims))
            used += amount
            fits = fits & (used <= state.nodes.allocatable[name].take(rows))
        return fits
