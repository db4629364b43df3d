"""Priority classes, disruption budgets, Services and ConfigMaps."""

from typing import Annotated, Any

from msgspec import Meta, field, structs

from scheduler.model.cluster import Budget, PriorityClass
from scheduler.model.pods import Pod
from scheduler.model.selectors import LabelIndex
from scheduler.snapshot.builders.metadata import Condition, Count, Int32, Object, Written
from scheduler.snapshot.builders.selectors import LabelSelector, selector_of

Bound = Count | Annotated[str, Meta(pattern=r"^[0-9]{1,3}%\Z")] | None


class PriorityClassObject(Object):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = ""

    def build(self) -> PriorityClass:
        return PriorityClass(
            value=self.value,
            default=self.global_default,
            preempts=self.preemption_policy != "Never",
            annotations=self.metadata.annotations,
        )


class BudgetSpec(Written):
    selector: LabelSelector | None = None
    min_available: Bound = None
    max_unavailable: Bound = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Written):
    disruptions_allowed: Int32 = 0
    disrupted_pods: dict[str, Any] = {}
    expected_pods: Int32 = 0
    conditions: tuple[Condition, ...] = ()


class BudgetObject(Object):
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus | None = None

    def build(self, pods: LabelIndex[Pod]) -> Budget:
        """A manifest with no status gets the one that its controller would work out from `pods`."""
        budget = Budget(
            namespace=self.metadata.space,
            name=self.metadata.name,
            selector=selector_of(self.spec.selector),
            allowed=self.status.disruptions_allowed if self.status else 0,
            disrupted=frozenset(self.status.disrupted_pods if self.status else ()),
            min_available=self.spec.min_available,
            max_unavailable=self.spec.max_unavailable,
            always_evict_unready=self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        )
        return budget if self.status else structs.replace(budget, allowed=_allowed(budget, pods))


def _allowed(budget: Budget, pods: LabelIndex[Pod]) -> int:
    if budget.selector is None:
        return 0
    own = pods.selected(budget.namespace, budget.selector)
    owners = [(pod, pod.template.owner) for pod in own if pod.template.owner]
    expected = sum(not pod.finished and not pod.template.terminating for pod, _ in owners)
    desired = desired_healthy(budget, 0 if any(owner.has_scale is False for _, owner in owners) else expected)
    return 0 if desired is None else max(0, sum(pod.ready and not pod.template.terminating for pod in own) - desired)


def needs_scale(budget: Budget) -> bool:
    """Whether it counts on the replicas of its pods' controllers."""
    return budget.max_unavailable is not None or not isinstance(budget.min_available, int)


def desired_healthy(budget: Budget, replicas: int) -> int | None:
    """None if it allows nothing, as when it needs `replicas` and its pods' controllers tell of none."""
    bound = budget.min_available if budget.max_unavailable is None else budget.max_unavailable
    if bound is None or (needs_scale(budget) and not replicas):
        return None
    count = bound if isinstance(bound, int) else -(-int(bound[:-1]) * replicas // 100)
    return count if budget.max_unavailable is None else max(0, replicas - count)


class SelectorSpec(Written):
    selector: dict[str, str] = {}


class SelectingObject(Object):
    """A Service or a ReplicationController."""

    spec: SelectorSpec = field(default_factory=SelectorSpec)


class SetSpec(Written):
    selector: LabelSelector | None = None


class SetObject(Object):
    """A ReplicaSet or a StatefulSet, for its selector."""

    spec: SetSpec = field(default_factory=SetSpec)


class ConfigMapObject(Object):
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}
