"""The scheduling cycle of one pod, as in schedule_one.go: it is bound, or it preempts, or it waits."""

import numpy as np

from scheduler.dra.extended import needs_claims
from scheduler.framework.budgets import Budgets
from scheduler.framework.filter_failures import FilterFailure
from scheduler.framework.scheduler import Options
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Eviction
from scheduler.model.state import State
from scheduler.schedulers.kube.algorithm import Algorithm, Choice
from scheduler.schedulers.kube.config import KubeConfig
from scheduler.schedulers.kube.pod_groups import PodGroups
from scheduler.schedulers.kube.preemption import Candidate, Evaluator
from scheduler.schedulers.kube.scheduling_queue import SchedulingQueue
from scheduler.schedulers.kube.victims import VictimFinder


class PodCycle:
    def __init__(self, state: State, config: KubeConfig, options: Options, groups: PodGroups) -> None:
        self.state, self.config = state, config
        self.algorithm = Algorithm(state, config, options)
        self.queue = SchedulingQueue(state, self.is_schedulable)
        self.messages: dict[str, str] = {}
        knows_groups = config.groups.enabled and config.version >= (1, 37) and state.cluster.scheduling_groups
        self._victim_groups = groups if knows_groups else None
        self._last_failures: dict[Template, tuple[int, str]] = {}
        """Each template's last failure message, with the queue's count of changes at that time."""
        self.open(state.cluster.now)

    def open(self, now: float) -> None:
        self._now = now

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
        self.messages[pod.key] = message
        self.queue.add_unschedulable(pod)

    def post_filter(self, pod: Pod, failures: list[FilterFailure]) -> tuple[str, Candidate | None]:
        """The message of a pod that fits nowhere, and the node on which it could preempt."""
        profile, message = self.config.profiles[pod.template.scheduler], self.algorithm.fit_error(failures)
        if not profile.preemption or not failures:
            return message, None
        evaluator = Evaluator(
            pod, self.algorithm.fit(pod.template), self.state, self.algorithm.ties, self.victim_finder()
        )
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
        for key, row in list(self.state.nominated.items()):
            if row == chosen.row and self.state.pods[key].template.priority < pod.template.priority:
                self.nominate(self.state.pods[key], -1)

    def _fail(self, pod: Pod) -> None:
        state, template = self.state, pod.template
        state.fail(pod)
        changes, message = self._last_failures.get(template, (-1, ""))
        if changes != self.queue.changes or pod.key in state.nominated:
            message, candidate = self.post_filter(pod, self.algorithm.failures(pod, state.nodes.everywhere))
            if candidate:
                self.messages[pod.key] = message
                self.preempt(pod, candidate)
                self.nominate(pod, candidate.row)
                self.queue.activate(pod)
                return
            if pod.key not in state.nominated:
                self._last_failures[template] = (self.queue.changes, message)
        self.reject(pod, message)
