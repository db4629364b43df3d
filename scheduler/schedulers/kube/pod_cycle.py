"""The scheduling cycle of one pod, as in schedule_one.go: it is bound, or it preempts, or it waits."""

from collections.abc import Mapping
from functools import lru_cache, partial

import numpy as np

from scheduler.dra.extended import needs_claims
from scheduler.framework.budgets import Budgets
from scheduler.framework.filter_failures import FilterFailure
from scheduler.framework.fits import Fit
from scheduler.framework.scheduler import Options
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Eviction
from scheduler.model.state import State
from scheduler.schedulers.kube.algorithm import Algorithm, Choice
from scheduler.schedulers.kube.config import KubeConfig
from scheduler.schedulers.kube.messages import NOT_TRIED_AGAIN
from scheduler.schedulers.kube.nominator import Nominations, Nominator
from scheduler.schedulers.kube.pod_groups import PodGroups
from scheduler.schedulers.kube.preemption import Candidate, Evaluator
from scheduler.schedulers.kube.resource_checks import ResourceChecks
from scheduler.schedulers.kube.scheduling_queue import SchedulingQueue
from scheduler.schedulers.kube.victim_table import VictimTable
from scheduler.schedulers.kube.victims import VictimFinder

_MOST_TABLES, _MOST_DIAGNOSES = 8, 256


class PodCycle:
    def __init__(self, state: State, config: KubeConfig, options: Options, groups: PodGroups) -> None:
        self.state, self.config = state, config
        self.algorithm = Algorithm(state, config, options)
        self.queue = SchedulingQueue(state, self.is_schedulable)
        self._messages: dict[str, str] = {}
        self._unworded: set[str] = set()
        """The pods whose last message is worked out only when it is read."""
        self._worded_at = 0
        knows_groups = config.groups.enabled and config.version >= (1, 37) and state.cluster.scheduling_groups
        self._victim_groups = groups if knows_groups else None
        self._tables = None if knows_groups else lru_cache(_MOST_TABLES)(partial(VictimTable, state))
        self._last_failures: dict[Template, tuple[int, str]] = {}
        """Each template's last failure message, with the queue's count of changes at that time."""
        self.open(state.cluster.now)

    @property
    def messages(self) -> Mapping[str, str]:
        """Each pod's message at its last failure."""
        if self._worded_at != len(self.state.log):
            self._worded_at = len(self.state.log)
            self._word()
        return self._messages

    def open(self, now: float) -> None:
        self._now = now
        self._diagnoses: dict[tuple[Fit, int], tuple[str, int]] = {}
        """By fit and the queue's count of changes, the message and the attempts of a failure in this cycle."""

    def is_schedulable(self, pod: Pod) -> bool:
        template = pod.template
        profile = self.config.profiles.get(template.scheduler)
        return profile is not None and not template.terminating and not (template.gates and profile.gates)

    def schedule(self, pod: Pod) -> None:
        if choice := self.algorithm.choose(pod):
            self.bind(pod, choice)
        else:
            self._fail(pod)

    def bind(self, pod: Pod, choice: Choice, *, for_good: bool = True) -> None:
        state, nominated = self.state, self.state.nominated.get(pod.key)
        if nominated == choice[0]:
            state.narrow("passed over: the pod's nominated node had room", np.arange(len(state.nodes)) != nominated)
        state.bind(pod, *choice)
        if for_good:
            if nominated is not None:
                state.nominate(pod, -1)
            self.queue.changes += 1

    def reject(self, pod: Pod, message: str) -> None:
        self._messages[pod.key] = message
        self._unworded.discard(pod.key)
        self.queue.add_unschedulable(pod)

    def post_filter(self, pod: Pod, failures: list[FilterFailure]) -> tuple[str, Candidate | None]:
        """The message of a pod that fits nowhere, and the node on which it could preempt."""
        profile, message = self.config.profiles[pod.template.scheduler], self.algorithm.fit_error(failures)
        if not profile.preemption or not failures:
            return message, None
        fit, ties = self.algorithm.fit(pod.template), self.algorithm.ties
        evaluator = Evaluator(pod, fit, self.state, ties, self.victim_finder(), profile, self._tables)
        outcome = evaluator.find_candidate(profile.preemption, failures)
        if isinstance(outcome, Candidate):
            if self.config.version >= (1, 37):
                place = f"on node {self.state.nodes.names[outcome.row]}, preempting {len(outcome.victims)} victims"
                message += f" preemption: found a potential placement for pod {place}"
            return message, outcome
        if not outcome.startswith("not eligible"):
            self.nominate(pod, -1)
        has_claims = needs_claims(pod.template, self.state) and not failures[0].check.outright
        claims = " still not schedulable," if has_claims else " no new claims to deallocate,"
        return f"{message}{claims if profile.claims else ''} preemption: {outcome}", None

    def victim_finder(self) -> VictimFinder:
        return VictimFinder(self.state, self._now, self._victim_groups, first_budget=self.config.version >= (1, 37))

    def evict(self, victims: list[Pod], preemptor: Pod, violations: int) -> None:
        state = self.state
        rule = "DefaultPreemption: lower priority" + (", though it breaks a budget" if violations else "")
        leaving = [victim for victim in victims if not victim.template.terminating and victim.key in state.where]
        for victim in leaving:
            node = state.nodes.names[state.where[victim.key]]
            state.evict(victim)
            state.evictions.append(Eviction(pod=victim.key, node=node, reason="preempt", by=preemptor.key, rule=rule))
        if leaving:
            Budgets.of(state).disrupt(leaving)
            self.queue.changes += 1

    def nominate(self, pod: Pod, row: int) -> None:
        """Row -1 clears the pod's nomination."""
        if self.state.nominated.get(pod.key, -1) != row:
            self.state.nominate(pod, row)
            self.queue.changes += 1

    def preempt(self, pod: Pod, chosen: Candidate) -> None:
        """Evict the victims. Pods of lower priority lose their nominations to the same node."""
        self.evict(chosen.victims, pod, chosen.violations)
        if self.state.nominated:
            for other in list(self.state.ledger(Nominations).current().by_row[chosen.row].values()):
                if other.template.priority < pod.template.priority:
                    self.nominate(other, -1)

    def _fail(self, pod: Pod) -> None:
        state, template, is_nominated = self.state, pod.template, pod.key in self.state.nominated
        state.fail(pod)
        if self._wait_for_victims(pod) if is_nominated else self._wait_for_room(pod):
            return
        changes, message = self._last_failures.get(template, (-1, ""))
        if changes != self.queue.changes or is_nominated:
            message, candidate = self._diagnose(pod)
            if candidate:
                self._messages[pod.key] = message
                self._unworded.discard(pod.key)
                self.preempt(pod, candidate)
                self.nominate(pod, candidate.row)
                self.queue.activate(pod)
                return
            if pod.key not in state.nominated:
                self._last_failures[template] = (self.queue.changes, message)
                if is_nominated and self._wait_for_room(pod):
                    return
        self.reject(pod, message)

    def _diagnose(self, pod: Pod) -> tuple[str, Candidate | None]:
        """`post_filter` on all nodes. A failure holds for all pods of one fit, while nothing changes."""
        state, fit, changes = self.state, self.algorithm.fit(pod.template), self.queue.changes
        is_nominated, before = pod.key in state.nominated, state.attempts
        if not is_nominated and (known := self._diagnoses.get((fit, changes))):
            state.attempts += known[1]
            return known[0], None
        profile = self.config.profiles[pod.template.scheduler]
        message, candidate = self.post_filter(pod, Nominator(pod, state).all_failures(fit, profile))
        if not is_nominated and not candidate:
            if len(self._diagnoses) == _MOST_DIAGNOSES:
                self._diagnoses.clear()
            self._diagnoses[fit, changes] = message, state.attempts - before
        return message, candidate

    def _wait_for_room(self, pod: Pod) -> bool:
        """Put the pod in a backlog, if no node has room for it even by preemption."""
        state, template, changes = self.state, pod.template, self.queue.changes
        preempts = template.preempts and self.config.profiles[template.scheduler].preemption is not None
        if template.scheduling_group or (preempts and self._victim_groups) or not state.nodes:
            return False
        preempts = preempts and state.templates.lowest_priority < template.priority
        shortage = self.queue.shortage(template.priority, preempts=preempts)
        if (slot := shortage.enter(template, partial(self._checks, template))) is None:
            return False
        attempts = shortage.fail_preemption(slot, changes)
        if self._last_failures.get(template, (-1,))[0] != changes:
            state.attempts += attempts
        self.queue.add_lacking_room(pod, shortage, slot)
        self._unworded.add(pod.key)
        return True

    def _wait_for_victims(self, pod: Pod) -> bool:
        if awaits := self._awaits_victims(pod):
            self.queue.add_unschedulable(pod)
            self._unworded.add(pod.key)
        return awaits

    def _awaits_victims(self, pod: Pod) -> bool:
        """Whether a nominated pod lacks nothing but room, and may not preempt again while its victims terminate."""
        template, row = pod.template, self.state.nominated[pod.key]
        if not template.preempts or not self.config.profiles[template.scheduler].preemption:
            return False
        checks = self._checks(template) if self.victim_finder().is_vacating(row, template.priority) else None
        nodes = checks.nodes_to_preempt_on if checks and checks.are_all else None
        return nodes is not None and bool(nodes[row])

    def _checks(self, pod: Template) -> ResourceChecks | None:
        return ResourceChecks.of(pod, self.algorithm.fit(pod), self.state, self.config.profiles[pod.scheduler])

    def _word(self) -> None:
        """Work out the messages of the pods that wait for room or for victims, as of now.

        Any change that bears on them has had them tried again, unless the run was cut short before that cycle.
        """
        state, attempts = self.state, self.state.attempts
        self._diagnoses.clear()
        for pod in filter(self.is_schedulable, filter(None, map(state.unbound.get, self._unworded))):
            template = pod.template
            fit, profile = self.algorithm.fit(template), self.config.profiles[template.scheduler]
            is_due = pod.key in state.nominated and not self._awaits_victims(pod)
            is_due = is_due or bool(Nominator(pod, state).feasible(fit, profile).any())
            self._messages[pod.key] = NOT_TRIED_AGAIN if is_due else self._diagnose(pod)[0]
        state.attempts = attempts
