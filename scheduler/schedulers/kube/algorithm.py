"""Finding one pod's node, as `schedulePod` in schedule_one.go does. Nothing here binds a pod."""

import numpy as np

from scheduler.framework.filter_failures import FilterFailure, filter_failures
from scheduler.framework.fits import Fit
from scheduler.framework.ranking import Ranker
from scheduler.framework.sampling import Sampler, nodes_to_find
from scheduler.framework.scheduler import NodeEvaluation, Options
from scheduler.framework.ties import Ties
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.schedulers.kube import messages
from scheduler.schedulers.kube.config import KubeConfig
from scheduler.schedulers.kube.nominator import Nominator

# A node's row, the row at which the search began, and the node's total if nodes were scored.
Choice = tuple[int, int, float | None]


class Algorithm:
    def __init__(self, state: State, config: KubeConfig, options: Options) -> None:
        self._state, self._config = state, config
        self.rankers = {
            name: Ranker(state, {key: {key: plugin} for key, plugin in profile.filters.items()}, profile.scorers)
            for name, profile in config.profiles.items()
        }
        self.ties = Ties(state.nodes.names, options.seed, options.prefer)
        self.sampler = Sampler()
        self._wanted = {name: self._nodes_to_find(name, len(state.nodes)) for name in config.profiles}

    def fit(self, pod: Template) -> Fit:
        return self.rankers[pod.scheduler].fit(pod)

    def choose(self, pod: Pod, within: Mask | None = None) -> Choice | None:
        """The pod's nominated node if that fits, else the best of those sampled."""
        state, template, sampler = self._state, pod.template, self.sampler
        ranker, wanted = self.rankers[template.scheduler], self._wanted[template.scheduler]
        fit, start = ranker.fit(template), sampler.start
        if within is None and not state.nominated:
            feasible = fit.rows()
        else:
            mask = self._feasible(pod, fit)
            if within is not None:
                mask, wanted = mask & within, self._nodes_to_find(template.scheduler, int(within.sum()))
            if (row := state.nominated.get(pod.key, -1)) >= 0 and mask[row]:
                state.attempts += 1
                return row, start, None
            feasible = mask.nonzero()[0]
        rows = sampler.take(feasible, wanted, len(state.pods_on_node))
        state.attempts += sampler.visited
        if len(rows) <= 1:
            return (int(rows[0]), start, None) if len(rows) else None
        row, total = self.ties.best(pod.key, rows, ranker.totals(template, rows))
        return row, start, total

    def evaluate(self, pod: Pod, start: int | None, within: Mask | None) -> NodeEvaluation:
        name, nodes = pod.template.scheduler, self._state.nodes
        scope = nodes.everywhere if within is None else within
        feasible = (self._feasible(pod, self.fit(pod.template)) & scope).nonzero()[0]
        wanted = self._nodes_to_find(name, int(scope.sum()))
        rows = feasible if start is None else Sampler(start).take(feasible, wanted, len(nodes))
        failures = self.failures(pod, scope)
        return NodeEvaluation(
            feasible=feasible,
            candidates=rows,
            scores=self.rankers[name].scores(pod.template).by_scorer(rows) if len(rows) else {},
            failures=failures,
            message="" if len(rows) else self.fit_error(failures, within),
        )

    def failures(self, pod: Pod, scope: Mask) -> list[FilterFailure]:
        fit, nominator, found = self.fit(pod.template), Nominator(pod, self._state), []
        for row in nominator.by_row:
            if scope[row] and fit.fixed[row]:
                only = np.arange(len(scope)) == row
                found += [FilterFailure(check, only) for check in nominator.failures(fit, row)]
                scope = scope & ~only
        return filter_failures(fit.checks, scope) + found

    def fit_error(self, failures: list[FilterFailure], within: Mask | None = None) -> str:
        nodes = len(self._state.nodes) if within is None else int(within.sum())
        return messages.fit_error(nodes, failures, counts_narrowed=self._config.version >= (1, 32, 0))

    def _nodes_to_find(self, name: str, nodes: int) -> int:
        """With nothing to score, the first feasible node will do."""
        profile = self._config.profiles[name]
        return nodes_to_find(nodes, profile.percentage) if profile.scorers else 1

    def _feasible(self, pod: Pod, fit: Fit) -> Mask:
        if not self._state.nominated:
            return fit.mask()
        return Nominator(pod, self._state).feasible(fit, self._config.profiles[pod.template.scheduler])
