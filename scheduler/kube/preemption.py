"""DefaultPreemption: on which node to make room for a pod, and whom to evict there."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from scheduler.kube.messages import sentence
from scheduler.kube.nominees import Nominees
from scheduler.kube.profiles import Preemption
from scheduler.model.columns import ALL, Mask
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.placement.budgets import Budgets
from scheduler.placement.refusals import Refusal
from scheduler.placement.ties import Ties
from scheduler.placement.view import Fit


@dataclass(frozen=True)
class Candidate:
    row: int
    victims: list[Pod]
    """Most important first."""
    violations: int
    """How many of them break a disruption budget."""


@dataclass
class Preemptor:
    """One attempt to make room for one pod."""

    pod: Pod
    fit: Fit
    state: State
    ties: Ties
    budgets: Budgets
    now: float

    def choose(self, settings: Preemption, refusals: list[Refusal]) -> Candidate | str:
        """The best node and its victims, or the scheduler's words for why there is none."""
        state, template = self.state, self.pod.template
        if not template.preempts:
            return "not eligible due to preemptionPolicy=Never."
        curable = _curable(refusals, state.nodes.everywhere)
        if self._awaits_victims(curable):
            return "not eligible due to a terminating pod on the nominated node."
        occupied = ~state.nodes.everywhere
        if state.templates.lowest_priority < template.priority:
            lower = (rows for each, rows in state.homes.items() if each.priority < template.priority)
            occupied[[row for rows in lower for row in rows]] = True
        count = int(np.count_nonzero(curable))
        reasons = Counter(
            {
                "Preemption is not helpful for scheduling": len(curable) - count,
                "No preemption victims found for incoming pod": int(np.count_nonzero(curable & ~occupied)),
            }
        )
        wanted = min(count, max(settings.min_nodes, count * settings.min_percentage // 100))
        nominees = Nominees(self.pod, state)
        candidates: list[Candidate] = []
        for row in self.ties.shuffled(self.pod.key, (curable & occupied).nonzero()[0]).tolist():
            state.attempts += 1
            if candidate := self._try(row, nominees, reasons):
                candidates.append(candidate)
                if len(candidates) >= wanted and any(not each.violations for each in candidates):
                    break
        return min(candidates, key=self._cost) if candidates else sentence(len(curable), reasons)

    def _awaits_victims(self, curable: Mask) -> bool:
        row = self.state.nominated.get(self.pod.key)
        return row is not None and curable[row] and any(each.template.terminating for each in self._lower(row))

    def _lower(self, row: int) -> list[Pod]:
        priority = self.pod.template.priority
        return [each for each in self.state.residents[row].values() if each.template.priority < priority]

    def _try(self, row: int, nominees: Nominees, reasons: Counter[str]) -> Candidate | None:
        """Take every lower pod off, then put back as many as leave room, those that a budget protects first."""
        state = self.state
        lower = sorted(self._lower(row), key=self._importance)
        for pod in lower:
            state.suppose(pod, row, -1)
        if not nominees.admits(self.fit, row):
            reasons.update(check.reason for check in nominees.refusals(self.fit, row))
            for pod in lower:
                state.suppose(pod, row, 1)
            return None
        violators = self.budgets.violators(lower)
        victims = []
        for pod in sorted(lower, key=lambda each: each.key not in violators):
            state.suppose(pod, row, 1)
            if not nominees.admits(self.fit, row):
                state.suppose(pod, row, -1)
                victims.append(pod)
        for pod in victims:
            state.suppose(pod, row, 1)
        violations = sum(each.key in violators for each in victims)
        return Candidate(row, sorted(victims, key=self._importance), violations) if victims else None

    def _importance(self, pod: Pod) -> tuple[int, float]:
        return -pod.template.priority, self.now if pod.started is None else pod.started

    def _cost(self, candidate: Candidate) -> tuple[float, ...]:
        victims = candidate.victims
        top_priority, earliest_start = victims[0].template.priority, self._importance(victims[0])[1]
        # The offset makes every victim cost something, even one of negative priority.
        summed = sum(each.template.priority + 2**31 for each in victims)
        return candidate.violations, top_priority, summed, len(victims), -earliest_start


def _curable(refusals: list[Refusal], nodes: Mask) -> Mask:
    for refusal in refusals:
        check = refusal.check
        if not check.resolvable:
            nodes = nodes & ~refusal.nodes
        elif check.incurable:
            nodes = nodes & ~(refusal.nodes & check.incurable(ALL))
    return nodes
