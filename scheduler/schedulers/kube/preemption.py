"""DefaultPreemption: choosing a node and its victims (`framework/preemption/preemption.go`)."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from scheduler.framework.budgets import Budgets
from scheduler.framework.evaluation import Fit
from scheduler.framework.filter_failures import FilterFailure
from scheduler.framework.ties import Ties
from scheduler.model.columns import ALL, Mask
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.schedulers.kube.config import PreemptionArgs
from scheduler.schedulers.kube.messages import no_nodes_available
from scheduler.schedulers.kube.nominator import Nominator


@dataclass(frozen=True)
class Candidate:
    row: int
    victims: list[Pod]
    """Most important first."""
    violations: int
    """How many of them break a disruption budget."""


@dataclass
class Evaluator:
    """One attempt to make room for one pod."""

    pod: Pod
    fit: Fit
    state: State
    ties: Ties
    budgets: Budgets
    now: float

    def find_candidate(self, settings: PreemptionArgs, failures: list[FilterFailure]) -> Candidate | str:
        """Return the best node with its victims, or kube-scheduler's message if there is none."""
        state, template = self.state, self.pod.template
        if not template.preempts:
            return "not eligible due to preemptionPolicy=Never."
        resolvable = _resolvable_nodes(failures, state.nodes.everywhere)
        if self._awaits_victims(resolvable):
            return "not eligible due to a terminating pod on the nominated node."
        occupied = ~state.nodes.everywhere
        if state.templates.lowest_priority < template.priority:
            lower = (rows for other, rows in state.template_counts.items() if other.priority < template.priority)
            occupied[[row for rows in lower for row in rows]] = True
        count = int(np.count_nonzero(resolvable))
        reasons = Counter({"Preemption is not helpful for scheduling": len(resolvable) - count})
        reasons["No preemption victims found for incoming pod"] = int(np.count_nonzero(resolvable & ~occupied))
        wanted = min(count, max(settings.min_nodes, count * settings.min_percentage // 100))
        nominator = Nominator(self.pod, state)
        candidates: list[Candidate] = []
        for row in self.ties.shuffled(self.pod.key, (resolvable & occupied).nonzero()[0]).tolist():
            state.attempts += 1
            if candidate := self._select_victims(row, nominator, reasons):
                candidates.append(candidate)
                if len(candidates) >= wanted and any(not found.violations for found in candidates):
                    break
        return min(candidates, key=self._cost) if candidates else no_nodes_available(len(resolvable), reasons)

    def _awaits_victims(self, resolvable: Mask) -> bool:
        row = self.state.nominated.get(self.pod.key)
        return (
            row is not None and resolvable[row] and any(pod.template.terminating for pod in self._lower_priority(row))
        )

    def _lower_priority(self, row: int) -> list[Pod]:
        priority = self.pod.template.priority
        return [pod for pod in self.state.pods_on_node[row].values() if pod.template.priority < priority]

    def _select_victims(self, row: int, nominator: Nominator, reasons: Counter[str]) -> Candidate | None:
        """`SelectVictimsOnNode`: remove all lower-priority pods, then add back those that fit, PDB violators first."""
        state = self.state
        lower = sorted(self._lower_priority(row), key=self._importance)
        for pod in lower:
            state.count_pod(pod, row, -1)
        if not nominator.admits(self.fit, row):
            reasons.update(check.reason for check in nominator.failures(self.fit, row))
            for pod in lower:
                state.count_pod(pod, row, 1)
            return None
        violators = self.budgets.violators(lower)
        victims = []
        for pod in sorted(lower, key=lambda victim: victim.key not in violators):
            state.count_pod(pod, row, 1)
            if not nominator.admits(self.fit, row):
                state.count_pod(pod, row, -1)
                victims.append(pod)
        for pod in victims:
            state.count_pod(pod, row, 1)
        violations = sum(victim.key in violators for victim in victims)
        return Candidate(row, sorted(victims, key=self._importance), violations) if victims else None

    def _importance(self, pod: Pod) -> tuple[int, float]:
        return -pod.template.priority, self.now if pod.started is None else pod.started

    def _cost(self, candidate: Candidate) -> tuple[float, ...]:
        """The criteria of `pickOneNodeForPreemption`, in order. The lowest wins."""
        victims = candidate.victims
        top_priority, earliest_start = victims[0].template.priority, self._importance(victims[0])[1]
        # The offset makes every victim cost something, even one of negative priority.
        summed = sum(victim.template.priority + 2**31 for victim in victims)
        return candidate.violations, top_priority, summed, len(victims), -earliest_start


def _resolvable_nodes(failures: list[FilterFailure], nodes: Mask) -> Mask:
    for failure in failures:
        check = failure.check
        if not check.resolvable:
            nodes = nodes & ~failure.nodes
        elif check.incurable:
            nodes = nodes & ~(failure.nodes & check.incurable(ALL))
    return nodes
