"""Which evictions would violate a PodDisruptionBudget, as in kube-scheduler's `filterPodsWithPDBViolation`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from scheduler.model.cluster import PodDisruptionBudget
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State


class Budgets(Sequence[PodDisruptionBudget]):
    """A run's budgets, indexed by the labels that they select. Each keeps its position."""

    def __init__(self, budgets: Iterable[PodDisruptionBudget]) -> None:
        self._budgets: list[PodDisruptionBudget] = []
        self._positions: dict[tuple[str, str], int] = {}
        self._by_label: dict[tuple[str, ...], list[int]] = defaultdict(list)
        """By namespace and a label that the budget needs, or by namespace alone."""
        self._covering: dict[Template, list[int]] = {}
        self.selectors = 0
        """Counts the changes in which pods the budgets cover."""
        self.changed: list[int] = []
        """The position of each budget whose status has changed, in order of time."""
        for budget in budgets:
            self.put(budget)

    @classmethod
    def of(cls, state: State) -> "Budgets":
        """The state's budgets, which are indexed on first use."""
        if not isinstance(state.budgets, Budgets):
            state.budgets = Budgets(state.budgets)
        return state.budgets

    def __len__(self) -> int:
        return len(self._budgets)

    def __iter__(self) -> Iterator[PodDisruptionBudget]:
        return iter(self._budgets)

    def __getitem__(self, position: Any) -> Any:
        return self._budgets[position]

    def put(self, budget: PodDisruptionBudget) -> None:
        """Add the budget, or replace the one of its name."""
        position = self._positions.setdefault((budget.namespace, budget.name), len(self._budgets))
        if position == len(self._budgets):
            self._budgets.append(budget)
            self._index(position)
            return
        before, self._budgets[position] = self._budgets[position], budget
        if before.selector != budget.selector:
            self._index(position)
        elif (before.allowed, before.disrupted) != (budget.allowed, budget.disrupted):
            self.changed.append(position)

    def covering(self, pod: Template) -> list[int]:
        """The positions of the pod's budgets. To a scheduler, an empty selector covers no pod."""
        if pod not in self._covering:
            labels = ((), *pod.labels.items()) if pod.labels else ()
            listed = {position for label in labels for position in self._by_label.get((pod.namespace, *label), ())}
            self._covering[pod] = [
                position
                for position in sorted(listed)
                if (selector := self._budgets[position].selector)
                and selector.requirements
                and selector.matches(pod.labels)
            ]
        return self._covering[pod]

    def violators(self, pods: Iterable[Pod], *, first_only: bool = False) -> set[str]:
        """Each pod in turn takes one from every budget that covers it, and violates if one goes below zero.

        With `first_only`, as in kube-scheduler 1.37, a pod that violates one budget takes nothing from the rest.
        """
        left: dict[int, int] = {}
        found = set()
        for pod in pods:
            for position in self.covering(pod.template):
                budget = self._budgets[position]
                if pod.name not in budget.disrupted:
                    left[position] = left.get(position, budget.allowed) - 1
                    if left[position] < 0:
                        found.add(pod.key)
                        if first_only:
                            break
        return found

    def disrupt(self, victims: Iterable[Pod]) -> None:
        """Take deleted pods from their budgets. The disruption controller counts only ready pods."""
        for pod in victims:
            for position in self.covering(pod.template):
                budget = self._budgets[position]
                if pod.ready and pod.name not in budget.disrupted:
                    self.put(replace(budget, allowed=max(0, budget.allowed - 1)))

    def _index(self, position: int) -> None:
        """List the budget under whichever of its labels the fewest other budgets are."""
        budget = self._budgets[position]
        choices: list[list[tuple[str, ...]]] = [
            [(budget.namespace, requirement.key, value) for value in requirement.values]
            for requirement in (budget.selector.requirements if budget.selector else ())
            if requirement.operator == "In"
        ]
        choices = choices or [[(budget.namespace,)]]
        for label in min(choices, key=lambda labels: sum(len(self._by_label.get(label, ())) for label in labels)):
            self._by_label[label].append(position)
        self._covering.clear()
        self.selectors += 1
