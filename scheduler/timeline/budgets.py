"""Disruption budgets, as their controller keeps them and the eviction API applies them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from scheduler.model.cluster import Budget
from scheduler.model.pods import Pod, Template
from scheduler.snapshot.builders.policies import BudgetObject, BudgetStatus, desired_healthy, needs_scale
from scheduler.snapshot.validation import typed
from scheduler.timeline.controller import Controller

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline
    from scheduler.timeline.workloads.base import Workload

_UNKNOWN_SCALE = (
    "A disruption budget counts on the replicas of a controller that is not modelled. It is taken to have a scale "
    "subresource, without which the budget allows nothing."
)


@dataclass(eq=False)
class _Account:
    budget: Budget
    written: BudgetStatus
    """Its status in the snapshot."""
    healthy: set[str] = field(default_factory=set)
    owners: dict["Workload", set[str]] = field(default_factory=dict)
    unseen: int = 0
    """Replicas that the written status counts, and that neither a pod nor a manifest tells of."""

    def status(self) -> tuple[int, int]:
        """How many healthy pods it wants, and how many it lets go."""
        desired = desired_healthy(self.budget, self.replicas() if needs_scale(self.budget) else 0)
        return (0, 0) if desired is None else (desired, max(0, len(self.healthy) - desired))

    def replicas(self) -> int:
        """Those of its pods' controllers, or 0 if one of them cannot be asked."""
        if any(condition.reason == "SyncFailed" for condition in self.written.conditions):
            return 0
        if any(workload.owner.has_scale is False for workload in self.owners):
            return 0
        unseen = 0 if any(workload.is_scaled for workload in self.owners) else self.unseen
        return sum(dict(workload.scale_subresource() for workload in self.owners).values()) + unseen

    @property
    def is_guessed(self) -> bool:
        proven = self.written.expected_pods or self.written.disruptions_allowed
        return (
            needs_scale(self.budget)
            and not proven
            and any(workload.owner.has_scale is None for workload in self.owners)
        )


class Disruptions(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline, self._state = timeline, timeline.state
        self._accounts: dict[str, dict[str, _Account]] = defaultdict(dict)
        self._covering: dict[Template, list[_Account]] = {}
        self._stale: set[_Account] = set()
        self.add(self._state.budgets)
        # Until one of its pods changes, a budget stands as the snapshot has it.
        self._stale.clear()
        for account in (account for named in self._accounts.values() for account in named.values()):
            if needs_scale(account.budget) and (replicas := account.replicas()):
                account.unseen = max(account.written.expected_pods - replicas, 0)

    def add(self, budgets: Iterable[Budget]) -> None:
        for budget in budgets:
            manifest = self._timeline.submissions.manifest(
                "PodDisruptionBudget", "policy", budget.namespace, budget.name
            )
            written = typed(manifest, BudgetObject).status if manifest else None
            self._accounts[budget.namespace][budget.name] = _Account(budget, written or BudgetStatus())
        self._covering = {}
        if self._accounts:
            for pod in self._state.pods.values():
                self._recount(pod)

    def covering(self, pod: Pod) -> list[Budget]:
        return [each.budget for each in self._of(pod.template)]

    def refusal(self, pod: Pod) -> str:
        """Why the eviction API would refuse to evict the pod, or nothing."""
        accounts = self._of(pod.template)
        if not accounts or pod.phase == "Pending" or pod.finished or pod.template.terminating:
            return ""
        if len(accounts) > 1:
            return f"{pod.name} has more than one PodDisruptionBudget, which the eviction API does not support."
        account, name = accounts[0], accounts[0].budget.name
        (desired, allowed), healthy = account.status(), len(account.healthy)
        unready = pod.key not in account.healthy
        if allowed > 0 or (unready and (account.budget.always_evict_unready or healthy >= desired > 0)):
            if account.is_guessed:
                self._timeline.assume(_UNKNOWN_SCALE, [pod.key], decisive=True)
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
                pods = account.owners.setdefault(owner, set())
                (pods.add if found else pods.discard)(pod.key)
                if not pods:
                    del account.owners[owner]

    def _of(self, template: Template) -> list[_Account]:
        if template not in self._covering:
            self._covering[template] = [
                each
                for each in self._accounts.get(template.namespace, {}).values()
                if each.budget.selector is not None and each.budget.selector.matches(template.labels)
            ]
        return self._covering[template]
