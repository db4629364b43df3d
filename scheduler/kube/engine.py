"""kube-scheduler's cycle: one pod at a time, to the best of the nodes that admit it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest

import numpy as np

from scheduler.kube import messages
from scheduler.kube.nominees import Nominees
from scheduler.kube.preemption import Candidate, Preemptor
from scheduler.kube.profiles import KubeConfig, Profile
from scheduler.kube.queue import PodQueue
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.columns import Mask
from scheduler.model.nodes import Node
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Eviction, QueueReport
from scheduler.model.state import State
from scheduler.placement.accounting import as_counted
from scheduler.placement.budgets import Budgets
from scheduler.placement.engine import Options, Report, Verdict
from scheduler.placement.ranker import Ranker
from scheduler.placement.refusals import Refusal, refusals
from scheduler.placement.sampling import Sampler, nodes_to_find
from scheduler.placement.ties import Ties
from scheduler.placement.view import Fit


class KubeEngine:
    def __init__(self, cluster: Cluster, config: KubeConfig, options: Options, *, state: State | None = None) -> None:
        """With a `state`, this is the scheduler after a restart."""
        see = partial(as_counted, pod_level=config.version >= (1, 34, 0), resizing=config.version >= (1, 33, 0))
        self.state = state or State(cluster, _dealt_by_zone(cluster.nodes), see)
        self._config, self._options = config, options
        self._rankers = {
            name: Ranker(self.state, {plugin: {plugin: each} for plugin, each in p.filters.items()}, p.scorers)
            for name, p in config.profiles.items()
        }
        self._wanted = {
            # With nothing to score, the first feasible node will do.
            name: nodes_to_find(len(self.state.nodes), profile.percentage) if profile.scorers else 1
            for name, profile in config.profiles.items()
        }
        self._ties = Ties(self.state.nodes.names, options.seed, options.prefer)
        self._sampler = Sampler()
        self._queue = PodQueue(self.state, self._tries)
        self._messages: dict[str, str] = {}
        self._failures: dict[Template, tuple[int, str]] = {}
        """A template's last message, with the count of changes at which it held."""

    def serves(self, pod: Pod) -> bool:
        return pod.template.scheduler in self._config.profiles

    def cycle(self, now: float) -> bool:
        queue = self._queue
        queue.notice()
        budgets = Budgets(self.state.budgets)
        # Victims must be dealt with before the next decision, so an eviction ends the cycle.
        while not self.state.evicted and (pod := queue.pop()):
            self._options.tick()
            if not self._place(pod):
                self._fail(pod, budgets, now)
        queue.skip_own_steps()
        return bool(self.state.evicted) or queue.retry()

    def wakes_at(self, now: float) -> float | None:
        return None

    def open_cycle(self, now: float) -> None:
        """Its decisions depend on the state alone."""

    def verdict(self, pod: Pod, start: int | None = None, within: Mask | None = None) -> Verdict:
        name, nodes = pod.template.scheduler, self.state.nodes
        ranker = self._rankers[name]
        fit = ranker.fit(pod.template)
        scope = nodes.everywhere if within is None else within
        feasible = (self._feasible(pod, fit) & scope).nonzero()[0]
        rows = feasible if start is None else Sampler(start).take(feasible, self._wanted[name], len(nodes))
        refused = self._refusals(pod, fit, scope)
        return Verdict(
            feasible=feasible,
            candidates=rows,
            scores=ranker.scores(pod.template).by_scorer(rows) if len(rows) else {},
            refusals=refused,
            message="" if len(rows) else self._sentence(refused),
        )

    def queues(self) -> dict[str, QueueReport]:
        return {}

    def report(self) -> Report:
        pending = {
            key: self._messages.get(key, messages.GATED)
            for key, pod in self.state.unbound.items()
            if self.serves(pod) and not pod.template.terminating
        }
        listed = {name for profile in self._config.profiles.values() for name in profile.scorers}
        active = {name for ranker in self._rankers.values() for name in ranker.active()}
        unmodelled = [*self._sampler.unmodelled(), *self._unmodelled_of_profiles()]
        return Report(pending=pending, idle_scorers=sorted(listed - active), unmodelled=unmodelled)

    def _unmodelled_of_profiles(self) -> Iterator[Unmodelled]:
        for feature, profiles in self._config.unmodelled_for_profiles.items():
            pods = (*self.state.cluster.pods, *self.state.created.values())
            waiting = (pod for pod in pods if not pod.node and not pod.finished)
            if keys := tuple(pod.key for pod in waiting if pod.template.scheduler in profiles):
                yield Unmodelled(feature, keys, decisive=True)

    def _tries(self, pod: Pod) -> bool:
        template = pod.template
        profile = self._config.profiles.get(template.scheduler)
        return profile is not None and not template.terminating and not (template.gates and profile.gates)

    def _place(self, pod: Pod) -> bool:
        state, template, sampler = self.state, pod.template, self._sampler
        ranker = self._rankers[template.scheduler]
        fit = ranker.fit(template)
        mask = self._feasible(pod, fit)
        row, start, total = state.nominated.get(pod.key, -1), sampler.start, None
        if row >= 0 and mask[row]:
            state.attempts += 1
            state.narrow("passed over: the pod's nominated node had room", np.arange(len(mask)) != row)
        else:
            rows = sampler.take(mask.nonzero()[0], self._wanted[template.scheduler], len(mask))
            state.attempts += sampler.visited
            if not len(rows):
                return False
            row = int(rows[0])
            if len(rows) > 1:
                row, total = self._ties.best(pod.key, rows, ranker.totals(template, rows))
        state.bind(pod, row, start, total)
        if pod.key in state.nominated:
            state.nominate(pod, -1)
        self._queue.changes += 1
        return True

    def _feasible(self, pod: Pod, fit: Fit) -> Mask:
        mask = fit.mask()
        if self.state.nominated:
            mask, nominees = mask.copy(), Nominees(pod, self.state)
            for row in nominees.by_row:
                mask[row] = mask[row] and nominees.admits(fit, row)
        return mask

    def _refusals(self, pod: Pod, fit: Fit, scope: Mask) -> list[Refusal]:
        nominees, found = Nominees(pod, self.state), []
        for row in nominees.by_row:
            if scope[row] and fit.fixed[row]:
                only = np.arange(len(scope)) == row
                found += [Refusal(check, only) for check in nominees.refusals(fit, row)]
                scope = scope & ~only
        return refusals(fit.checks, scope) + found

    def _sentence(self, refused: list[Refusal]) -> str:
        counts_narrowed = self._config.version >= (1, 32, 0)
        return messages.unschedulable(len(self.state.nodes), refused, counts_narrowed=counts_narrowed)

    def _fail(self, pod: Pod, budgets: Budgets, now: float) -> None:
        state, template = self.state, pod.template
        state.fail(pod)
        changes, message = self._failures.get(template, (-1, ""))
        if changes != self._queue.changes or pod.key in state.nominated:
            profile = self._config.profiles[template.scheduler]
            fit = self._rankers[template.scheduler].fit(template)
            refused = self._refusals(pod, fit, state.nodes.everywhere)
            message = self._sentence(refused)
            if profile.preemption and refused:
                outcome = Preemptor(pod, fit, state, self._ties, budgets, now).choose(profile.preemption, refused)
                if isinstance(outcome, Candidate):
                    self._messages[pod.key] = message
                    self._preempt(pod, outcome, budgets)
                    return
                message += _after_filters(profile, outcome)
                if pod.key in state.nominated and not outcome.startswith("not eligible"):
                    state.nominate(pod, -1)
                    self._queue.changes += 1
            if pod.key not in state.nominated:
                self._failures[template] = (self._queue.changes, message)
        self._messages[pod.key] = message
        self._queue.park(pod)

    def _preempt(self, pod: Pod, chosen: Candidate, budgets: Budgets) -> None:
        state = self.state
        rule = "DefaultPreemption: lower priority" + (", though it breaks a budget" if chosen.violations else "")
        node = state.nodes.names[chosen.row]
        leaving = [each for each in chosen.victims if not each.template.terminating]
        for victim in leaving:
            state.evict(victim)
            state.evictions.append(Eviction(pod=victim.key, node=node, reason="preempt", by=pod.key, rule=rule))
        state.budgets = budgets.without(leaving)
        for key, row in list(state.nominated.items()):
            if row == chosen.row and state.pods[key].template.priority < pod.template.priority:
                state.nominate(state.pods[key], -1)
        state.nominate(pod, chosen.row)
        self._queue.changes += 1
        self._queue.put_first(pod)


def _after_filters(profile: Profile, preemption: str) -> str:
    return f" no new claims to deallocate, preemption: {preemption}" if profile.claims else f" preemption: {preemption}"


def _dealt_by_zone(nodes: Sequence[Node]) -> list[Node]:
    """The order in which the scheduler searches: one node of each zone in turn."""
    zones = defaultdict(list)
    for node in nodes:
        zones[node.zone].append(node)
    return [node for hand in zip_longest(*zones.values()) for node in hand if node]
