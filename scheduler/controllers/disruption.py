"""Disruption budgets, as controller/disruption/disruption.go updates them and pod/storage/eviction.go applies them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from scheduler.controllers.workloads import WorkloadManager
from scheduler.formats.objects.policies import BudgetObject, BudgetStatus, desired_healthy, needs_scale
from scheduler.formats.validation import parse_as
from scheduler.framework.budgets import Budgets
from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.cluster import PodDisruptionBudget
from scheduler.model.pods import Pod, Template
from scheduler.workloads.base import WorkloadController
from scheduler.workloads.registry import has_scale

_UNKNOWN_SCALE = (
    "A disruption budget counts on the replicas of a controller that is not modelled. It is taken to have a scale "
    "subresource, without which the budget allows nothing."
)


@dataclass(eq=False)
class _Account:
    budget: PodDisruptionBudget
    written: BudgetStatus
    """The budget's status in the snapshot."""
    healthy: set[str] = field(default_factory=set)
    owners: dict[WorkloadController, set[str]] = field(default_factory=dict)
    unseen: int = 0
    """Replicas that the snapshot's status counts, but that no pod or manifest shows."""

    def status(self) -> tuple[int, int]:
        """The budget's `desiredHealthy` and `disruptionsAllowed`."""
        desired = desired_healthy(self.budget, self.replicas() if needs_scale(self.budget) else 0)
        return (0, 0) if desired is None else (desired, max(0, len(self.healthy) - desired))

    def replicas(self) -> int:
        """The replicas of the pods' controllers (`getExpectedScale`), or 0 if one has no scale subresource."""
        if any(condition.reason == "SyncFailed" for condition in self.written.conditions):
            return 0
        if any(has_scale(workload.owner) is False for workload in self.owners):
            return 0
        unseen = 0 if any(workload.is_scaled for workload in self.owners) else self.unseen
        return sum(dict(workload.scale_subresource() for workload in self.owners).values()) + unseen

    @property
    def assumes_scale(self) -> bool:
        proven = self.written.expected_pods or self.written.disruptions_allowed
        unknown = any(has_scale(workload.owner) is None for workload in self.owners)
        return needs_scale(self.budget) and not proven and unknown


class DisruptionController(Controller):
    order = 30

    def __init__(self, handle: Handle) -> None:
        self._handle, self._state = handle, handle.state
        self._workloads = handle.controller(WorkloadManager)
        self._accounts: dict[str, dict[str, _Account]] = defaultdict(dict)
        self._covering: dict[Template, list[_Account]] = {}
        self._by_label: dict[tuple[str, ...], list[_Account]] = {}
        """By namespace and a label that the budget's pods must have, or by namespace alone if there is none."""
        self._stale: dict[_Account, None] = {}
        self._unpublished: list[_Account] = []
        self._budgets = Budgets.of(self._state)
        self.add(self._budgets)
        # A budget keeps its status from the snapshot until one of its pods changes.
        self._stale.clear()
        self._unpublished.clear()
        for account in self._all_accounts():
            if needs_scale(account.budget) and (replicas := account.replicas()):
                account.unseen = max(account.written.expected_pods - replicas, 0)

    def add(self, budgets: Iterable[PodDisruptionBudget]) -> None:
        manifests = self._handle.submissions.manifests("PodDisruptionBudget")
        for budget in budgets:
            manifest = manifests.get(("policy", budget.namespace, budget.name))
            written = parse_as(manifest, BudgetObject).status if manifest else None
            account = self._accounts[budget.namespace][budget.name] = _Account(budget, written or BudgetStatus())
            self._unpublished.append(account)
        self._covering, self._by_label = {}, defaultdict(list)
        for account in self._all_accounts():
            self._index(account)
        if self._accounts:
            for pod in self._state.pods.values():
                self._recount(pod)

    def refusal(self, pod: Pod) -> str:
        """Why the eviction API would refuse to evict the pod. Empty if it would not."""
        accounts = self._accounts_for(pod.template)
        if not accounts or pod.phase == "Pending" or pod.finished or pod.template.terminating:
            return ""
        if len(accounts) > 1:
            return f"{pod.name} has more than one PodDisruptionBudget, which the eviction API does not support."
        account, name = accounts[0], accounts[0].budget.name
        (desired, allowed), healthy = account.status(), len(account.healthy)
        unready = pod.key not in account.healthy
        if allowed > 0 or (unready and (account.budget.always_evict_unready or healthy >= desired > 0)):
            if account.assumes_scale:
                self._handle.assume(_UNKNOWN_SCALE, [pod.key], decisive=True)
            return ""
        if not desired:
            return f"The disruption budget {name} allows nothing: it counts on replicas that its pods' owners lack."
        return f"The disruption budget {name} needs {desired} healthy pods and has {healthy} currently."

    def overlap(self, pod: Pod) -> bool:
        """Whether several budgets cover the pod. The eviction API then answers with an error, not with "try again"."""
        return len(self._accounts_for(pod.template)) > 1

    def publish(self) -> None:
        """Copy the budgets' current status to the state, where the scheduler's preemption reads it."""
        if not self._stale:
            return
        for account in self._stale:
            account.budget = replace(account.budget, allowed=account.status()[1], disrupted=frozenset())
        # New budgets come first, so that they are listed in the order of their submission.
        for account in (*self._unpublished, *self._stale):
            if self._accounts[account.budget.namespace][account.budget.name] is account:
                self._budgets.put(account.budget)
        self._stale.clear()
        self._unpublished.clear()

    def _all_accounts(self) -> Iterator[_Account]:
        return (account for named in self._accounts.values() for account in named.values())

    def _index(self, account: _Account) -> None:
        """List the account under whichever of its labels the fewest others are. A pod has at most one of the keys."""
        namespace, selector = account.budget.namespace, account.budget.selector
        choices: list[list[tuple[str, ...]]] = [
            [(namespace, requirement.key, value) for value in dict.fromkeys(requirement.values)]
            for requirement in (selector.requirements if selector else ())
            if requirement.operator == "In"
        ]
        choices = choices or [[(namespace,)]]
        for key in min(choices, key=lambda keys: sum(len(self._by_label[key]) for key in keys)):
            self._by_label[key].append(account)

    def _recount(self, pod: Pod, *_: object, **__: object) -> None:
        if not (accounts := self._accounts_for(pod.template)):
            return
        found, owner = self._state.pods.get(pod.key), self._workloads.of(pod)
        healthy = found is not None and found.ready and not found.template.terminating
        for account in accounts:
            self._stale[account] = None
            (account.healthy.add if healthy else account.healthy.discard)(pod.key)
            if owner:
                pods = account.owners.setdefault(owner, set())
                (pods.add if found else pods.discard)(pod.key)
                if not pods:
                    del account.owners[owner]

    pod_created = pod_ready = pod_unready = pod_finished = pod_deleted = pod_gone = _recount

    def _accounts_for(self, template: Template) -> list[_Account]:
        if not self._accounts:
            return []
        if template not in self._covering:
            labels = ((), *template.labels.items())
            self._covering[template] = [
                account
                for label in labels
                for account in self._by_label.get((template.namespace, *label), ())
                if account.budget.selector is not None and account.budget.selector.matches(template.labels)
            ]
        return self._covering[template]
