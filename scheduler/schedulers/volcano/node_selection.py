"""Choosing a node for one task. Mirrors `PredicateNodes` and `PrioritizeNodes` in `util/`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_

import numpy as np

from scheduler.framework.filter_failures import FilterFailure, count_reasons, filter_failures, format_reasons, shortfall
from scheduler.framework.fits import Checks, Fit, Fits
from scheduler.framework.interface import Reads, reads
from scheduler.framework.ranking import Ranker
from scheduler.framework.sampling import Sampler, nodes_to_find
from scheduler.framework.scheduler import NodeEvaluation, Options
from scheduler.framework.ties import Ties
from scheduler.model.columns import ALL, Mask, Rows, Vector
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.plugins.noderesources import has_room
from scheduler.plugins.predicates import FutureIdleFit, volcano_demand
from scheduler.schedulers.volcano.behaviour import Behaviour
from scheduler.schedulers.volcano.hypernodes import HyperNode
from scheduler.schedulers.volcano.jobs import Task, WaitReason
from scheduler.schedulers.volcano.resolved import VolcanoConfig
from scheduler.schedulers.volcano.session_plugins import BoundHook
from scheduler.schedulers.volcano.statement import NodeChoice

_RESOURCE_FIT = "resource fit"
_UNREAD = WaitReason("No node was found.")


@dataclass
class ErrorCache:
    """While one job is allocated, the nodes that failed a task. They fail its role's other tasks without a test."""

    nodes: Mask
    failures: list[FilterFailure] = field(default_factory=list)


class NodeSelection:
    """Filters, samples and scores nodes. It outlives sessions, each of which sets `present` and the two hook lists."""

    def __init__(self, state: State, config: VolcanoConfig, behaviour: Behaviour, options: Options) -> None:
        self._state, self._config, self._behaviour, self._tick = state, config, behaviour, options.tick
        plugins = config.plugins
        self._filters = {plugin.name: plugin.filters for plugin in plugins}
        filters = {_RESOURCE_FIT: {_RESOURCE_FIT: FutureIdleFit(behaviour.names_resource)}, **self._filters}
        scorers = {}
        for plugin in plugins:
            for name, scorer in plugin.scorers.items():
                # A plugin that is listed twice scores twice.
                scorers[f"{name} (again)" if name in scorers else name] = scorer
        self.ranker = Ranker(state, filters, scorers)
        self._without_resources = Fits(state, self._filters)
        rules = [rule for plugin in plugins for rule in (*plugin.filters.values(), *plugin.scorers.values())]
        self._shares_results = all(reads(rule) is not Reads.ANYTHING for rule in rules)
        self.ties = Ties(state.nodes.names, options.seed, options.prefer)
        self.sampler = Sampler()
        self._nodes, self._wanted = len(state.nodes), self._nodes_to_find(len(state.nodes))
        self.present: Mask | None = None
        """The nodes that this version of Volcano sees, or None for all."""
        self.predicates: list[BoundHook] = []
        self.scorers: list[BoundHook] = []
        self.prefiltered: set[Task] = set()
        """The tasks for which this session has looked for nodes, and so has run PreFilter."""
        self.explains = True
        """Whether a task that finds no node is told why. A session turns it off once its reasons cannot be read."""
        self.active_plugins: set[str] = set()
        self._failures: dict[object, WaitReason] = {}
        """Why tasks found no node, for as long as the state and the hooks are those of `_failures_version`."""
        self._failures_version: object = None

    @property
    def idle_scorers(self) -> set[str]:
        """The scorers that have so far given all candidates the same score."""
        return self.ranker.idle | ({name for name, _ in self.scorers} - self.active_plugins)

    @property
    def epoch(self) -> int:
        """A template keeps its `representative` for as long as this stays the same."""
        return self._state.epoch

    def representative(self, template: Template) -> Template:
        """One template for all those that these filters and scorers cannot tell apart."""
        return self._state.templates.representative(template) if self._shares_results else template

    def find(
        self, task: Task, within: HyperNode | None = None, cache: ErrorCache | None = None
    ) -> NodeChoice | WaitReason:
        """The best node in `within` for allocate or backfill, or why there is none."""
        self._tick()
        self.prefiltered.add(task)
        state, scope = self._state, self._scope(within.nodes if within else None)
        fit = self._fit(task)
        is_plain = not (within or cache or task.best_effort or task.pod.key in state.nominated)
        if is_plain and self.goes_by_template:
            return self._choose(task, fit, scope) or self._fail(task, fit, scope)
        mask = self._feasible(task, fit, scope)
        passed_over = _outside(within)
        if cache is not None and (skipped := mask & cache.nodes).any():
            passed_over += (("passed over: it refused an earlier pod of the same role in this turn", skipped),)
            mask = mask & ~skipped
        nominated = state.nominated.get(task.pod.key, -1) if self._behaviour.nominated_first else -1
        if nominated >= 0 and mask[nominated] and not task.best_effort:
            others = np.arange(len(mask)) != nominated
            state.attempts += 1
            idle = bool(self._idle(task, np.array([nominated])).any())
            passed_over = (("passed over: the pod's nominated node had room", others),)
            return NodeChoice(nominated, idle, passed_over=passed_over)
        start = self.sampler.start
        rows = self.sample(mask, scope)
        if not len(rows):
            for reason, nodes in passed_over:
                state.narrow(reason, nodes)
            return self._fail(task, fit, scope, cache)
        if cache is not None and (failed := self._visited(start, scope) & ~mask & ~cache.nodes).any():
            cache.failures += filter_failures(self._checks(task, fit), failed)
            cache.nodes = cache.nodes | failed
        rows, idle = self._idle_first(task, rows)
        row, total = int(rows[0]), None
        if len(rows) > 1 and task.best_effort and not self._behaviour.backfill_scores:
            row = self.ties.pick(task.pod.key, rows)
        elif len(rows) > 1:
            row, total = self.ties.best(task.pod.key, rows, self.totals(task, rows), task.job.redraws)
        if not self._behaviour.idle_first:
            idle = task.best_effort or bool(self._idle(task, np.array([row])).any())
        return NodeChoice(row, idle, start, total, passed_over)

    @property
    def goes_by_template(self) -> bool:
        """Whether a task's template alone decides its node, and any node that fits it has the room now."""
        return not (self.predicates or self.scorers or self._state.has_releasing_pods)

    def bind_run(self, tasks: Sequence[Task], within: HyperNode | None) -> list[NodeChoice]:
        """Find a node for each of these like tasks and bind its pod, until one has none.

        The choice must go by template, and none of the tasks may be nominated or best-effort.
        """
        state, scope, template = self._state, self._scope(within.nodes if within else None), tasks[0].pod.template
        fit, passed_over, choices = self.ranker.fit(template), _outside(within), []
        for task in tasks:
            attempts = state.attempts
            if not (choice := self._choose(task, fit, scope)):
                state.attempts = attempts
                break
            self._tick()
            choice.passed_over = passed_over
            for reason, nodes in passed_over:
                state.narrow(reason, nodes)
            state.bind(task.pod, choice.row, choice.start, choice.total)
            choices.append(choice)
        self.prefiltered.update(tasks[: len(choices)])
        return choices

    def preemption_nodes(self, task: Task) -> Rows:
        """The nodes that preempt and reclaim try."""
        self._tick()
        self.prefiltered.add(task)
        return self._sample(self.resolvable_nodes(task), self.present)

    def pass_searches(self, tasks: Sequence[Task], resolvable: Rows) -> None:
        """Leave all as `preemption_nodes` would for each of these tasks, which have these `resolvable_nodes`."""
        self._tick()
        self.prefiltered.update(tasks)
        if len(resolvable) == self._nodes > self._wanted:
            sampler, visited = self.sampler, self._wanted * len(tasks)
            sampler.start, sampler.sampled = (sampler.start + visited) % self._nodes, True
            self._state.attempts += visited
        else:
            for _ in tasks:
                self._sample(resolvable, self.present)

    def resolvable_nodes(self, task: Task) -> Rows:
        """The nodes with no filter failure that eviction cannot resolve."""
        scope, fit = self._scope(None), self._without_resources(task.pod.template)
        if scope is None and not self.predicates:
            rows = fit.rows()
            if len(rows) == self._nodes or not _has_resolvable_failure(fit):
                return rows
        mask = self._state.nodes.everywhere if scope is None else scope
        for failure in filter_failures(self._checks(task, fit), mask):
            if not failure.check.resolvable:
                mask = mask & ~failure.nodes
        return mask.nonzero()[0]

    def passes(self, task: Task, row: int) -> bool:
        """Whether the task passes the plugins' filters on the node. Free resources are not checked."""
        return bool(self._feasible(task, self._without_resources(task.pod.template), None)[row])

    def sample(self, mask: Mask, scope: Mask | None) -> Rows:
        return self._sample(mask.nonzero()[0], scope)

    def totals(self, task: Task, rows: Rows) -> Vector:
        totals = self.ranker.totals(task.pod.template, rows)
        for name, score in self.scorers:
            found = score(task, rows)
            totals += found
            if np.ptp(found):
                self.active_plugins.add(name)
        return totals

    def evaluate(self, task: Task, start: int | None, within: Mask | None) -> NodeEvaluation:
        scope, fit = self._scope(within), self._fit(task)
        seen = self._state.nodes.everywhere if scope is None else scope
        rows = feasible = self._feasible(task, fit, scope).nonzero()[0]
        if start is not None:
            rows = Sampler(start).take(feasible, self._nodes_to_find(int(seen.sum())), len(seen))
        refused = filter_failures(self._checks(task, fit), seen)
        if not len(rows):
            message = self._fit_error(refused, int(seen.sum()))
            return NodeEvaluation(feasible=feasible, candidates=rows, scores={}, failures=refused, message=message)
        rows, idle = self._idle_first(task, rows)
        scores = self.ranker.scores(task.pod.template).by_scorer(rows)
        scores |= {name: np.zeros(len(rows)) + score(task, rows) for name, score in self.scorers}
        notes = [] if idle else ["No node has room yet, so these are the nodes that will once their pods have left."]
        return NodeEvaluation(feasible=feasible, candidates=rows, scores=scores, failures=refused, notes=notes)

    def _choose(self, task: Task, fit: Fit, scope: Mask | None) -> NodeChoice | None:
        """The best node, where the choice `goes_by_template`."""
        start = self.sampler.start
        rows = self._sample(fit.rows() if scope is None else (fit.mask() & scope).nonzero()[0], scope)
        if len(rows) < 2:
            return NodeChoice(int(rows[0]), True, start) if len(rows) else None
        pod = task.pod
        row, total = self.ties.best(pod.key, rows, self.ranker.totals(pod.template, rows), task.job.redraws)
        return NodeChoice(row, True, start, total)

    def _sample(self, feasible: Rows, scope: Mask | None) -> Rows:
        count = self._nodes if scope is None else int(np.count_nonzero(scope))
        rows = self.sampler.take(feasible, self._wanted if scope is None else self._nodes_to_find(count), self._nodes)
        self._state.attempts += min(self.sampler.visited, count)
        return rows

    def _nodes_to_find(self, nodes: int) -> int:
        return nodes_to_find(nodes, self._config.percentage, self._config.min_nodes, self._config.min_percentage)

    def _scope(self, within: Mask | None) -> Mask | None:
        if within is None or self.present is None:
            return self.present if within is None else within
        return within & self.present

    def _fit(self, task: Task) -> Fit:
        return (self._without_resources if task.best_effort else self.ranker.fit)(task.pod.template)

    def _feasible(self, task: Task, fit: Fit, scope: Mask | None) -> Mask:
        mask = fit.mask() if scope is None else fit.mask() & scope
        for _, checks in self.predicates:
            for check in checks(task):
                mask = mask & check.admits(ALL)
        return mask

    def _checks(self, task: Task, fit: Fit) -> Checks:
        return fit.checks | {name: [list(checks(task))] for name, checks in self.predicates}

    def _idle_first(self, task: Task, rows: Rows) -> tuple[Rows, bool]:
        """The rows whose idle resources fit the task, and True. If there are none, all rows, and False."""
        if task.best_effort or not self._behaviour.idle_first or not self._state.has_releasing_pods:
            return rows, True
        idle = rows[self._idle(task, rows)]
        return (idle, True) if len(idle) else (rows, False)

    def _idle(self, task: Task, rows: Rows) -> Mask:
        demand, state = volcano_demand(task.pod.template), self._state
        return reduce(and_, [has_room(state, state.used, name, amount)(rows) for name, amount in demand.items()])

    def _visited(self, start: int, scope: Mask | None) -> Mask:
        visited, end = ~self._state.nodes.everywhere, start + self.sampler.visited
        visited[start:end] = visited[: max(end - len(visited), 0)] = True
        return visited if scope is None else visited & scope

    def _fail(self, task: Task, fit: Fit, scope: Mask | None, cache: ErrorCache | None = None) -> WaitReason:
        state = self._state
        state.fail(task.pod)
        if not self.explains:
            return _UNREAD
        if scope is not None or cache is not None:
            return self._wait_reason(task, fit, scope, cache)
        if self._failures_version != (version := (state.epoch, len(state.journal), self.predicates)):
            self._failures_version, self._failures = version, {}
        template = task.pod.template
        key = (template, task.job) if self.predicates else self.representative(template)
        if key not in self._failures:
            self._failures[key] = self._wait_reason(task, fit, None, None)
        return self._failures[key]

    def _wait_reason(self, task: Task, fit: Fit, scope: Mask | None, cache: ErrorCache | None) -> WaitReason:
        state, template = self._state, task.pod.template
        seen = state.nodes.everywhere if scope is None else scope
        checks = self._checks(task, fit)
        refused = filter_failures(checks, seen & ~cache.nodes if cache else seen) + (cache.failures if cache else [])
        allowed = fit.fixed & seen
        for name, _ in self.predicates:
            for check in checks[name][0]:
                allowed = allowed & check.admits(ALL)
        return WaitReason(self._fit_error(refused, int(np.count_nonzero(seen))), shortfall(template, state, allowed))

    def _fit_error(self, refused: list[FilterFailure], nodes: int) -> str:
        prefix = f"0/{nodes} nodes are unavailable" if self._behaviour.names_resource else "all nodes are unavailable"
        if refused and refused[0].check.outright:
            reason = refused[0].check.reason
            plugin = "NodeAffinity" if "affinity" in reason else "VolumeBinding"
            if reason.startswith("request ") or "resourceclaim" in reason.lower():
                plugin = "DynamicResources"
            return f"{prefix}: {nodes} plugin {plugin} pre-predicates failed {reason}."
        return f"{prefix}: {format_reasons(count_reasons(refused))}." if refused else prefix


def _has_resolvable_failure(fit: Fit) -> bool:
    return not all(check.admits(ALL).all() for check in fit.all if check.resolvable or check.aborts)


def _outside(within: HyperNode | None) -> tuple[tuple[str, Mask], ...]:
    return ((f"passed over: outside the HyperNode {within.name}", within.outside),) if within else ()
