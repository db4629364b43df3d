from functools import cached_property

from scheduler.placement.budgets import Budgets
from scheduler.volcano.jobs import Task
from scheduler.volcano.policies.base import Policy


class DisruptionBudgets(Policy):
    """Victims stay within their budgets, which are counted afresh on each node. A pod without labels is never one."""

    @cached_property
    def _budgets(self) -> Budgets:
        return Budgets(self.opening.state.budgets)

    def preempt_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        violators = self._budgets.violators(each.pod for each in candidates)
        return [each for each in candidates if each.pod.template.labels and each.pod.key not in violators]

    reclaim_victims = preempt_victims
