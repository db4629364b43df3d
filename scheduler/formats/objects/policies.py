"""PriorityClasses, PodDisruptionBudgets, ConfigMaps, and the objects that are read only for their selector."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, field, structs

from scheduler.formats.objects.metadata import ApiStruct, Condition, Count, Int32, Object
from scheduler.formats.objects.selectors import LabelSelector, selector_of
from scheduler.model.cluster import PodDisruptionBudget, PriorityClass
from scheduler.model.pods import Owner, Pod
from scheduler.model.selectors import LabelIndex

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


class BudgetSpec(ApiStruct):
    selector: LabelSelector | None = None
    min_available: Bound = None
    max_unavailable: Bound = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(ApiStruct):
    disruptions_allowed: Int32 = 0
    disrupted_pods: dict[str, Any] = {}
    expected_pods: Int32 = 0
    conditions: tuple[Condition, ...] = ()


class BudgetObject(Object):
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus | None = None

    def build(self, pods: LabelIndex[Pod], has_scale: Callable[[Owner], bool | None]) -> PodDisruptionBudget:
        """If the manifest has no status, the allowed disruptions are computed from `pods`."""
        budget = PodDisruptionBudget(
            namespace=self.metadata.effective_namespace,
            name=self.metadata.name,
            selector=selector_of(self.spec.selector),
            allowed=self.status.disruptions_allowed if self.status else 0,
            disrupted=frozenset(self.status.disrupted_pods if self.status else ()),
            min_available=self.spec.min_available,
            max_unavailable=self.spec.max_unavailable,
            always_evict_unready=self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        )
        if self.status or budget.selector is None:
            return budget
        own = pods.selected(budget.namespace, budget.selector)
        owners = [(pod, pod.template.owner) for pod in own if pod.template.owner]
        expected = sum(not pod.finished and not pod.template.terminating for pod, _ in owners)
        desired = desired_healthy(budget, 0 if any(has_scale(owner) is False for _, owner in owners) else expected)
        healthy = sum(pod.ready and not pod.template.terminating for pod in own)
        return structs.replace(budget, allowed=0 if desired is None else max(0, healthy - desired))


def needs_scale(budget: PodDisruptionBudget) -> bool:
    """Whether the budget depends on the replica counts of its pods' controllers."""
    return budget.max_unavailable is not None or not isinstance(budget.min_available, int)


def desired_healthy(budget: PodDisruptionBudget, replicas: int) -> int | None:
    """How many pods must stay healthy, as in the disruption controller's `getExpectedPodCount`.

    None if the budget allows no disruption at all, as when it needs `replicas` and the pods' controllers have none.
    """
    bound = budget.min_available if budget.max_unavailable is None else budget.max_unavailable
    if bound is None or (needs_scale(budget) and not replicas):
        return None
    count = bound if isinstance(bound, int) else -(-int(bound[:-1]) * replicas // 100)
    return count if budget.max_unavailable is None else max(0, replicas - count)


class MapSelectorSpec(ApiStruct):
    selector: dict[str, str] = {}


class MapSelectorObject(Object):
    """A Service or a ReplicationController."""

    spec: MapSelectorSpec = field(default_factory=MapSelectorSpec)


class LabelSelectorSpec(ApiStruct):
    selector: LabelSelector | None = None


class LabelSelectorObject(Object):
    """A ReplicaSet or a StatefulSet, for its selector."""

    spec: LabelSelectorSpec = field(default_factory=LabelSelectorSpec)


class ConfigMapObject(Object):
    data: dict[str, str] = {}
    binary_data: dict[str, str] = {}
