"""Finding a node for one pod: resource fit, the plugins' filters, sampling, then scores."""

from dataclasses import dataclass, field

import numpy as np

from scheduler.filters.resources import FutureIdleFit, has_room, volcano_demand
from scheduler.model.columns import ALL, Mask, Rows, Vector
from scheduler.model.state import State
from scheduler.placement.cache import TemplateCache
from scheduler.placement.engine import Options, Verdict
from scheduler.placement.ranker import Ranker
from scheduler.placement.refusals import Refusal, count_reasons, listed, refusals
from scheduler.placement.sampling import Sampler, nodes_to_find
from scheduler.placement.shortfall import shortfall
from scheduler.placement.ties import Ties
from scheduler.placement.view import Checks, Fit
from scheduler.volcano.behaviour import Behaviour
from scheduler.volcano.council import Voter
from scheduler.volcano.jobs import Hold, Task
from scheduler.volcano.statement import Choice
from scheduler.volcano.tiers import VolcanoConfig

_ROOM = "resource fit"


@dataclass
class RefusedBefore:
    """Volcano's error cache: within a turn, a node that refused a pod refuses the rest of its role untested."""

    nodes: Mask
    refusals: list[Refusal] = field(default_factory=list)


class Search:
    """Lasts as long as the scheduler's process. Each cycle sets `present`, `checkers` and `scorers`."""

    def __init__(self, state: State, config: VolcanoConfig, behaviour: Behaviour, options: Options) -> None:
        self._state, self._config, self._behaviour, self._tick = state, config, behaviour, options.tick
        plugins = [plugin for tier in config.tiers for plugin in tier]
        self._filters = {plugin.name: plugin.filters for plugin in plugins}
        with_room = {_ROOM: {_ROOM: FutureIdleFit(behaviour.names_resource)}, **self._filters}
        scorers = {}
        for plugin in plugins:
            for name, scorer in plugin.scorers.items():
                # A plugin that is listed twice scores twice.
                scorers[f"{name} (again)" if name in scorers else name] = scorer
        self.ranker = Ranker(state, with_room, scorers)
        self._roomless = TemplateCache(state, lambda pod: Fit(pod, state, self._filters))
        self.ties = Ties(state.nodes.names, options.seed, options.prefer)
        self.sampler = Sampler()
        self.present: Mask | None = None
        """The nodes that this version sees, or None for all."""
        self.checkers: list[Voter] = []
        self.scorers: list[Voter] = []
        self.active_policies: set[str] = set()
        self._failures: dict[object, tuple[tuple[int, int], Hold]] = {}
        """Why like pods last found no node, with the moment at which that held."""

    def find(self, task: Task, within: Mask | None = None, memory: RefusedBefore | None = None) -> Choice | Hold:
        """The best node `within` for allocate or backfill, or why there is none."""
        self._tick()
        state, scope = self._state, self._scope(within)
        fit = self._fit(task)
        mask = self._admitting(task, fit, scope)
        passed_over: tuple[tuple[str, Mask], ...] = ()
        if memory is not None and (forgone := mask & memory.nodes).any():
            passed_over = (("passed over: it refused an earlier pod of the same role in this turn", forgone),)
            mask = mask & ~forgone
        nominated = state.nominated.get(task.pod.key, -1) if self._behaviour.nominated_first else -1
        if nominated >= 0 and mask[nominated] and not task.best_effort:
            others = np.arange(len(mask)) != nominated
            state.attempts += 1
            idle = bool(self._idle(task, np.array([nominated])).any())
            return Choice(nominated, idle, passed_over=(("passed over: the pod's nominated node had room", others),))
        start = self.sampler.start
        rows = self.sample(mask, scope)
        if not len(rows):
            for reason, nodes in passed_over:
                state.narrow(reason, nodes)
            state.fail(task.pod)
            return self._why_not(task, fit, scope, memory)
        if memory is not None:
            self._remember(task, fit, memory, self._visited(start, scope) & ~mask)
        rows, idle = self._roomiest(task, rows)
        row, total = int(rows[0]), None
        if len(rows) > 1 and task.best_effort and not self._behaviour.backfill_scores:
            row = self.ties.pick(task.pod.key, rows)
        elif len(rows) > 1:
            row, total = self.ties.best(task.pod.key, rows, self.totals(task, rows), task.job.redraws)
        if not self._behaviour.idle_first:
            idle = task.best_effort or bool(self._idle(task, np.array([row])).any())
        return Choice(row, idle, start, total, passed_over)

    def curable(self, task: Task) -> Rows:
        """The nodes that preempt and reclaim consider: room aside, none of whose failures is past curing."""
        self._tick()
        scope = self._scope(None)
        mask = self._state.nodes.everywhere if scope is None else scope
        for refusal in refusals(self._checks(task, self._roomless(task.pod.template)), mask):
            if not refusal.check.resolvable:
                mask = mask & ~refusal.nodes
        return self.sample(mask, scope)

    def passes(self, task: Task, row: int) -> bool:
        """Whether the plugins' filters admit the pod there, room aside."""
        return bool(self._admitting(task, self._roomless(task.pod.template), None)[row])

    def sample(self, mask: Mask, scope: Mask | None) -> Rows:
        count = len(mask) if scope is None else int(np.count_nonzero(scope))
        rows = self.sampler.take(mask.nonzero()[0], self._wanted(count), len(mask))
        self._state.attempts += min(self.sampler.visited, count)
        return rows

    def totals(self, task: Task, rows: Rows) -> Vector:
        totals = self.ranker.totals(task.pod.template, rows)
        for name, score in self.scorers:
            found = score(task, rows)
            totals += found
            if np.ptp(found):
                self.active_policies.add(name)
        return totals

    def verdict(self, task: Task, start: int | None, within: Mask | None) -> Verdict:
        scope, fit = self._scope(within), self._fit(task)
        seen = self._state.nodes.everywhere if scope is None else scope
        rows = feasible = self._admitting(task, fit, scope).nonzero()[0]
        if start is not None:
            rows = Sampler(start).take(feasible, self._wanted(int(seen.sum())), len(seen))
        refused = refusals(self._checks(task, fit), seen)
        if not len(rows):
            message = self._sentence(refused, int(seen.sum()))
            return Verdict(feasible=feasible, candidates=rows, scores={}, refusals=refused, message=message)
        rows, idle = self._roomiest(task, rows)
        scores = self.ranker.scores(task.pod.template).by_scorer(rows)
        scores |= {name: np.zeros(len(rows)) + score(task, rows) for name, score in self.scorers}
        notes = [] if idle else ["No node has room yet, so these are the nodes that will once their pods have left."]
        return Verdict(feasible=feasible, candidates=rows, scores=scores, refusals=refused, notes=notes)

    def _wanted(self, nodes: int) -> int:
        return nodes_to_find(nodes, self._config.percentage, self._config.min_nodes, self._config.min_percentage)

    def _scope(self, within: Mask | None) -> Mask | None:
        if within is None or self.present is None:
            return self.present if within is None else within
        return within & self.present

    def _fit(self, task: Task) -> Fit:
        return (self._roomless if task.best_effort else self.ranker.fit)(task.pod.template)

    def _admitting(self, task: Task, fit: Fit, scope: Mask | None) -> Mask:
        mask = fit.mask() if scope is None else fit.mask() & scope
        for _, checks in self.checkers:
            for check in checks(task):
                mask = mask & check.admits(ALL)
        return mask

    def _checks(self, task: Task, fit: Fit) -> Checks:
        return fit.checks | {name: [list(checks(task))] for name, checks in self.checkers}

    def _roomiest(self, task: Task, rows: Rows) -> tuple[Rows, bool]:
        """The nodes where the pod fits now if there are any, and whether there are."""
        if task.best_effort or not self._behaviour.idle_first or not self._state.has_leavers:
            return rows, True
        idle = rows[self._idle(task, rows)]
        return (idle, True) if len(idle) else (rows, False)

    def _idle(self, task: Task, rows: Rows) -> Mask:
        demand, state = volcano_demand(task.pod.template), self._state
        fits: Mask = np.all([has_room(state, state.used, name, each)(rows) for name, each in demand.items()], axis=0)
        return fits

    def _visited(self, start: int, scope: Mask | None) -> Mask:
        count = len(self._state.nodes)
        visited: Mask = np.roll(np.arange(count) < self.sampler.visited, start)
        return visited if scope is None else visited & scope

    def _remember(self, task: Task, fit: Fit, memory: RefusedBefore, refused: Mask) -> None:
        if (new := refused & ~memory.nodes).any():
            memory.refusals += refusals(self._checks(task, fit), new)
            memory.nodes = memory.nodes | new

    def _why_not(self, task: Task, fit: Fit, scope: Mask | None, memory: RefusedBefore | None) -> Hold:
        state, template = self._state, task.pod.template
        like, moment = (template, task.job if self.checkers else None), (state.epoch, len(state.journal))
        repeatable = scope is None and memory is None
        if repeatable and (known := self._failures.get(like)) and known[0] == moment:
            return known[1]
        seen = state.nodes.everywhere if scope is None else scope
        checks = self._checks(task, fit)
        refused = refusals(checks, seen if memory is None else seen & ~memory.nodes) + (
            memory.refusals if memory else []
        )
        allowed = fit.fixed & seen
        for name, _ in self.checkers:
            for check in checks[name][0]:
                allowed = allowed & check.admits(ALL)
        why = Hold(self._sentence(refused, int(seen.sum())), shortfall(template, state, allowed))
        if repeatable:
            self._failures[like] = moment, why
        return why

    def _sentence(self, refused: list[Refusal], nodes: int) -> str:
        opening = f"0/{nodes} nodes are unavailable" if self._behaviour.names_resource else "all nodes are unavailable"
        if refused and refused[0].check.outright:
            reason = refused[0].check.reason
            plugin = "NodeAffinity" if "affinity" in reason else "VolumeBinding"
            return f"{opening}: {nodes} plugin {plugin} pre-predicates failed {reason}."
        return f"{opening}: {listed(count_reasons(refused))}." if refused else opening
