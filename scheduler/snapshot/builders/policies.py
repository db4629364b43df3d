"""Priority classes, disruption budgets, Services and ConfigMaps."""

from typing import Annotated, Any

from msgspec import Meta, field, structs

from scheduler.model.cluster import Budget, PriorityClass
from scheduler.model.pods import Pod
from scheduler.model.selectors import LabelIndex
from scheduler.snapshot.builders.metadata import Count, Int32, Object, Written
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

    def count(bound: int | str) -> int:
        return bound if isinstance(bound, int) else -(-int(bound[:-1]) * len(own) // 100)

    if budget.max_unavailable is not None:
        desired = max(0, len(own) - count(budget.max_unavailable))
    elif budget.min_available is not None:
        desired = count(budget.min_available)
    else:
        return 0
    return max(0, sum(pod.ready and not pod.template.terminating for pod in own) - desired)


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
