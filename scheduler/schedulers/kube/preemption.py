"""DefaultPreemption: choosing a node and its victims (`framework/preemption/preemption.go`)."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
from msgspec import Struct

from scheduler.framework.filter_failures import FilterFailure, count_reasons
from scheduler.framework.fits import Fit
from scheduler.framework.ties import Ties
from scheduler.model.columns import ALL, Mask, Rows, Vector
from scheduler.model.pods import Pod
from scheduler.model.state import State
from scheduler.schedulers.kube.config import PreemptionArgs, Profile
from scheduler.schedulers.kube.demand import WITH_VOLUMES, PlacedDemand
from scheduler.schedulers.kube.messages import no_nodes_available
from scheduler.schedulers.kube.nominator import Nominator
from scheduler.schedulers.kube.resource_checks import ResourceChecks
from scheduler.schedulers.kube.victim_table import CRITERIA, VictimTable
from scheduler.schedulers.kube.victims import PRIORITY_OFFSET, VictimFinder

_DRY_RUNS_AT_ONCE = 32


class Candidate(Struct, frozen=True):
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
    finder: VictimFinder
    profile: Profile
    tables: Callable[[int], VictimTable] | None
    """The table for each priority. None if a victim may be a whole group."""

    def find_candidate(self, settings: PreemptionArgs, failures: list[FilterFailure]) -> Candidate | str:
        """Return the best node with its victims, or kube-scheduler's message if there is none."""
        state, template = self.state, self.pod.template
        if not template.preempts:
            return "not eligible due to preemptionPolicy=Never."
        resolvable = _resolvable_nodes(failures, state.nodes.everywhere)
        if self._awaits_victims(resolvable):
            return "not eligible due to a terminating pod on the nominated node."
        occupied = self.finder.occupied(template.priority)
        count = int(np.count_nonzero(resolvable))
        reasons = Counter({"Preemption is not helpful for scheduling": len(resolvable) - count})
        reasons["No preemption victims found for incoming pod"] = int(np.count_nonzero(resolvable & ~occupied))
        wanted = max(min(count, max(settings.min_nodes, count * settings.min_percentage // 100)), 1)
        found, scope = None, resolvable & occupied
        if np.count_nonzero(scope):
            checks = self.tables and ResourceChecks.of(template, self.fit, state, self.profile)
            found = (
                self._search_table(scope, wanted, reasons, checks) if checks else self._search(scope, wanted, reasons)
            )
        return found or no_nodes_available(len(resolvable), reasons)

    @cached_property
    def _nominator(self) -> Nominator:
        return Nominator(self.pod, self.state)

    def _search(self, scope: Mask, wanted: int, reasons: Counter[str]) -> Candidate | None:
        """`DryRunPreemption`: try nodes in a random order until enough are candidates, and one breaks no budget."""
        candidates: list[Candidate] = []
        for row in self.ties.shuffled(self.pod.key, scope.nonzero()[0]).tolist():
            self.state.attempts += 1
            if candidate := self._select_victims(row, reasons):
                candidates.append(candidate)
                if len(candidates) >= wanted and any(not found.violations for found in candidates):
                    break
        return min(candidates, key=self._cost, default=None)

    def _search_table(
        self, scope: Mask, wanted: int, reasons: Counter[str], checks: ResourceChecks
    ) -> Candidate | None:
        """`_search`, with a dry run only on the chosen node and on those where more than resources may decide."""
        state, priority = self.state, self.pod.template.priority
        staying = state.ledger(PlacedDemand).at_least(priority, checks.resources)
        slack = checks.slack(staying + self._nominator.demand(checks.resources) if state.nominated else staying)
        entangled = scope & self._entangled(checks)
        hopeful, tried = entangled | (scope & checks.admitted(slack)), int(np.count_nonzero(scope))
        best = None
        if np.count_nonzero(hopeful):
            order = self.ties.shuffled(self.pod.key, scope.nonzero()[0])
            places = hopeful[order].nonzero()[0]
            rows, costs, size = order[places], np.empty((CRITERIA, 0)), wanted
            while len(batch := rows[costs.shape[1] :][:size]):
                costs = np.hstack((costs, self._costs(batch, entangled[batch], checks, slack, reasons)))
                if enough := _count_tried(costs[0], wanted):
                    costs, tried = costs[:, :enough], int(places[enough - 1]) + 1
                    break
                size = max(wanted, _DRY_RUNS_AT_ONCE) if np.count_nonzero(entangled) else len(rows)
            if (place := _cheapest(costs)) is not None:
                best = self._select_victims(int(rows[place]), reasons)
        state.attempts += tried
        if not best:
            reasons.update(count_reasons(checks.failures(slack, scope & ~entangled)))
        return best

    def _entangled(self, checks: ResourceChecks) -> Mask:
        """The nodes with a victim or a nominated pod that checks other than those of resources may count."""
        state, priority = self.state, self.pod.template.priority
        mask = self._nominator.entangled(checks)
        if checks.counts_volumes:
            mask |= state.ledger(PlacedDemand).below(priority, (WITH_VOLUMES,))[0] > 0
        for template in checks.counted:
            if template.priority < priority:
                mask[list(state.template_counts.get(template, ()))] = True
        return mask

    def _costs(
        self, rows: Rows, entangled: Mask, checks: ResourceChecks, slack: Vector, reasons: Counter[str]
    ) -> Vector:
        costs = np.full((CRITERIA, len(rows)), inf)
        if self.tables and len(others := rows[~entangled]):
            costs[:, ~entangled] = self.tables(self.pod.template.priority).costs(others, checks, slack, self.finder)
        for place in entangled.nonzero()[0].tolist():
            if candidate := self._select_victims(int(rows[place]), reasons):
                costs[:, place] = self._cost(candidate)
        return costs

    def _awaits_victims(self, resolvable: Mask) -> bool:
        row = self.state.nominated.get(self.pod.key)
        return row is not None and resolvable[row] and self.finder.is_vacating(row, self.pod.template.priority)

    def _select_victims(self, row: int, reasons: Counter[str]) -> Candidate | None:
        """`SelectVictimsOnNode`: remove all lower-priority pods, then add back those that fit, PDB violators first."""
        finder, fit, nominator = self.finder, self.fit, self._nominator
        lower = finder.below(self.pod.template.priority, [row])
        finder.count(lower, -1)
        if not nominator.admits(fit, row):
            reasons.update(check.reason for check in nominator.failures(fit, row))
            finder.count(lower, 1)
            return None
        victims, violations = finder.reprieve(lower, lambda _: nominator.admits(fit, row))
        return Candidate(row, victims, violations) if victims else None

    def _cost(self, candidate: Candidate) -> tuple[float, ...]:
        """The criteria of `pickOneNodeForPreemption`, in order. The lowest wins."""
        victims = candidate.victims
        top_priority = victims[0].template.priority
        earliest_start = min(self.finder.started(pod) for pod in victims if pod.template.priority == top_priority)
        summed = sum(victim.template.priority + PRIORITY_OFFSET for victim in victims)
        return candidate.violations, top_priority, summed, len(victims), -earliest_start


def _resolvable_nodes(failures: list[FilterFailure], nodes: Mask) -> Mask:
    for failure in failures:
        check = failure.check
        if not check.resolvable:
            nodes = nodes & ~failure.nodes
        elif check.incurable:
            nodes = nodes & ~(failure.nodes & check.incurable(ALL))
    return nodes


def _count_tried(violations: Vector, wanted: int) -> int:
    """After how many nodes the search stops, given each one's violations. 0 if it goes on past these."""
    candidates, harmless = (violations < inf).nonzero()[0], (violations == 0).nonzero()[0]
    return int(max(candidates[wanted - 1], harmless[0])) + 1 if len(candidates) >= wanted and len(harmless) else 0


def _cheapest(costs: Vector) -> int | None:
    """The first column with the lowest criteria, if any is a candidate."""
    places = (costs[0] < inf).nonzero()[0]
    for criterion in costs if len(places) else ():
        values = criterion.take(places)
        places = places[values == values.min()]
    return int(places[0]) if len(places) else None
