from functools import cached_property

from scheduler.framework.budgets import Budgets
from scheduler.schedulers.volcano.jobs import Task
from scheduler.schedulers.volcano.plugins.base import SessionPlugin


class PdbPlugin(SessionPlugin):
    """Keeps victims within their budgets, counted anew for each node, and spares unlabelled pods. Mirrors `pdb.go`."""

    @cached_property
    def _budgets(self) -> Budgets:
        return Budgets.of(self.info.state)

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        violators = self._budgets.violators(victim.pod for victim in candidates)
        return [victim for victim in candidates if victim.pod.template.labels and victim.pod.key not in violators]

    reclaimable = preemptable
