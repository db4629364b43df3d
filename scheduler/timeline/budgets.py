"""Disruption budgets, as their controller keeps them and the eviction API applies them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scheduler.model.cluster import Budget
from scheduler.model.pods import Pod, Template
from scheduler.timeline.controller import Controller

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline
    from scheduler.timeline.workloads.base import Workload


@dataclass(eq=False)
class _Account:
    budget: Budget
    healthy: set[str] = field(default_factory=set)
    owners: dict["Workload", set[str]] = field(default_factory=lambda: defaultdict(set))

    def status(self) -> tuple[int, int]:
        """How many healthy pods it wants, and how many it lets go."""
        budget = self.budget
        if budget.max_unavailable is None and isinstance(budget.min_available, int):
            return budget.min_available, max(0, len(self.healthy) - budget.min_available)
        owners = [each for each, pods in self.owners.items() if pods]
        expected = sum(each.replicas for each in owners)
        bound = budget.min_available if budget.max_unavailable is None else budget.max_unavailable
        if bound is None or not expected or not all(each.has_scale for each in owners):
            return 0, 0
        count = bound if isinstance(bound, int) else -(-int(bound[:-1]) * expected // 100)
        desired = count if budget.max_unavailable is None else max(0, expected - count)
        return desired, max(0, len(self.healthy) - desired)


class Disruptions(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._state = timeline, timeline.state
        self._accounts: dict[str, dict[str, _Account]] = defaultdict(dict)
        self._covering: dict[Template, list[_Account]] = {}
        self._stale: set[_Account] = set()
        self.add(self._state.budgets)
        # Until one of its pods changes, a budget stands as the snapshot has it.
        self._stale.clear()

    def add(self, budgets: Iterable[Budget]) -> None:
        for budget in budgets:
            self._accounts[budget.namespace][budget.name] = _Account(budget)
        self._covering = {}
        if self._accounts:
            for pod in self._state.pods.values():
                self._recount(pod)

    def covering(self, pod: Pod) -> list[Budget]:
        return [each.budget for each in self._of(pod.template)]

    def refusal(self, pod: Pod) -> str:
        """Why the eviction API would refuse to evict the pod, or nothing."""
        accounts = self._of(pod.template)
        if not accounts or pod.phase != "Running" or pod.template.terminating:
            return ""
        if len(accounts) > 1:
            return f"{pod.name} has more than one PodDisruptionBudget, which the eviction API does not support."
        account, name = accounts[0], accounts[0].budget.name
        (desired, allowed), healthy = account.status(), len(account.healthy)
        unready = pod.key not in account.healthy
        if allowed > 0 or (unready and (account.budget.always_evict_unready or healthy >= desired > 0)):
            return ""
        if not desired:
            return f"The disruption budget {name} allows nothing: it counts on replicas that its pods' owners lack."
        return f"The disruption budget {name} needs {desired} healthy pods and has {healthy} currently."

    def publish(self) -> None:
        """Let the scheduler's preemption see the budgets as they now are."""
        if self._stale:
            for account in self._stale:
                account.budget = replace(account.budget, allowed=account.status()[1], disrupted=frozenset())
            self._stale.clear()
            self._state.budgets = [each.budget for named in self._accounts.values() for each in named.values()]

    def pod_created(self, pod: Pod, replaces: Pod | None) -> None:
        self._recount(pod)

    def pod_ready(self, pod: Pod) -> None:
        self._recount(pod)

    def pod_unready(self, pod: Pod) -> None:
        self._recount(pod)

    def pod_finished(self, pod: Pod, cause: str) -> None:
        self._recount(pod)

    def pod_deleted(self, pod: Pod, cause: str) -> None:
        self._recount(pod)

    def pod_gone(self, pod: Pod) -> None:
        self._recount(pod)

    def _recount(self, pod: Pod) -> None:
        if not (accounts := self._of(pod.template)):
            return
        found, owner = self._state.pods.get(pod.key), self._timeline.workloads.of(pod)
        healthy = found is not None and found.ready and not found.template.terminating
        for account in accounts:
            self._stale.add(account)
            (account.healthy.add if healthy else account.healthy.discard)(pod.key)
            if owner:
                (account.owners[owner].add if found else account.owners[owner].discard)(pod.key)

    def _of(self, template: Template) -> list[_Account]:
        if template not in self._covering:
            self._covering[template] = [
                each
                for each in self._accounts.get(template.namespace, {}).values()
                if each.budget.selector is not None and each.budget.selector.matches(template.labels)
            ]
        return self._covering[template]
