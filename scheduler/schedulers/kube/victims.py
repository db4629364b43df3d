"""What preemption may evict, and which of that it spares (`framework/preemption/types.go` and `util.go`)."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from scheduler.framework.budgets import Budgets
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod, Template
from scheduler.model.scheduling_groups import scheduling_group_key
from scheduler.model.state import State
from scheduler.schedulers.kube.demand import PlacedDemand
from scheduler.schedulers.kube.pod_groups import PodGroups

PRIORITY_OFFSET = 2**31
"""It makes every victim cost something, even one of negative priority."""


class Victim(NamedTuple):
    """One pod, or all the pods of a group that is disrupted together."""

    importance: tuple[int, int, float]
    """The lowest is spared first: higher priority, then more pods of a group, then an earlier start."""
    pods: Sequence[Pod]


class VictimFinder:
    def __init__(self, state: State, now: float, groups: PodGroups | None, *, first_budget: bool) -> None:
        """`groups` is given if preemption knows of PodGroups. `first_budget` is `first_only` of `Budgets.violators`."""
        self._state, self.now, self._groups, self._first_budget = state, now, groups, first_budget

    def occupied(self, priority: int) -> Mask:
        """The nodes that hold a pod of lower priority."""
        state, mask = self._state, ~self._state.nodes.everywhere
        if self._groups:
            counts = state.template_counts.items()
            mask[[row for pod, rows in counts if self._priority(pod) < priority for row in rows]] = True
        elif state.templates.lowest_priority < priority:
            mask = state.ledger(PlacedDemand).occupied(priority)
        return mask

    def below(self, priority: int, rows: Iterable[int]) -> list[Victim]:
        """The victims of lower priority that have a pod on these nodes, most important first."""
        found, whole, now, groups = [], set(), self.now, self._groups
        for row in rows:
            for pod in self._state.pods_on_node[row].values():
                template = pod.template
                if not (groups and template.scheduling_group):
                    if template.priority < priority:
                        found.append(
                            Victim((-template.priority, 0, now if pod.started is None else pod.started), [pod])
                        )
                elif (own := self._priority(template)) < priority and (
                    key := scheduling_group_key(template)
                ) not in whole:
                    pods, group = [pod], groups.get(key)
                    if group and group.disrupted_together:
                        whole.add(key)
                        pods = [member for member in groups.members(key) if member.key in self._state.where]
                    found.append(Victim((-own, -len(pods), min(map(self.started, pods))), pods))
        return sorted(found, key=lambda victim: victim.importance)

    def started(self, pod: Pod) -> float:
        return self.now if pod.started is None else pod.started

    def in_order_of_reprieve(self, victims: list[Victim]) -> tuple[list[Victim], set[str]]:
        """The victims, those that break a budget first, and the keys of the pods that do."""
        pods = (pod for victim in victims for pod in victim.pods)
        violators = Budgets.of(self._state).violators(pods, first_only=self._first_budget)
        if violators:
            victims = sorted(victims, key=lambda victim: violators.isdisjoint([pod.key for pod in victim.pods]))
        return victims, violators

    def count(self, victims: Iterable[Victim], sign: int) -> None:
        """Take the victims off their nodes (-1), or put them back (1), for a dry run."""
        state = self._state
        for victim in victims:
            for pod in victim.pods:
                state.count_pod(pod, state.where[pod.key], sign)

    def reprieve(self, removed: list[Victim], still_fits: Callable[[Victim], bool]) -> tuple[list[Pod], int]:
        """Put back the removed victims that leave room, those that break a budget first, and at last the rest.

        Return the pods of the rest, most important first, and how many of them break a budget.
        """
        state, chosen = self._state, []
        removed, violators = self.in_order_of_reprieve(removed)
        for victim in removed:
            for pod in victim.pods:
                state.count_pod(pod, state.where[pod.key], 1)
            if not still_fits(victim):
                self.count([victim], -1)
                chosen.append(victim)
        self.count(chosen, 1)
        pods = [pod for victim in sorted(chosen, key=lambda victim: victim.importance) for pod in victim.pods]
        return pods, sum(pod.key in violators for pod in pods)

    def is_vacating(self, row: int, priority: int) -> bool:
        """Whether a pod of lower priority is terminating on the node."""
        pods = self._state.pods_on_node[row].values()
        return any(pod.template.terminating and self._priority(pod.template) < priority for pod in pods)

    def _priority(self, pod: Template) -> int:
        group = self._groups.get(scheduling_group_key(pod)) if self._groups else None
        return pod.priority if group is None or group.priority is None else group.priority
