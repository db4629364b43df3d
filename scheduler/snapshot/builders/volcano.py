"""Volcano's groups and queues."""

from typing import Any, Literal

from msgspec import field, to_builtins

from scheduler.errors import InputError
from scheduler.model.cluster import PodGroup, Queue
from scheduler.model.nodes import Resources
from scheduler.snapshot.builders.metadata import Condition, Count, Int32, Object, Quantities, Written, resources
from scheduler.snapshot.validation import typed

_NATIVE = ("cpu", "memory", "pods", "ephemeral-storage")


class NetworkTopology(Written, omit_defaults=True):
    mode: Literal["hard", "soft"] | None = None
    highest_tier_allowed: Count | None = None
    highest_tier_name: str = ""

    def build(self) -> dict[str, Any]:
        return {"mode": "hard", **to_builtins(self)}


class GroupSpec(Written):
    queue: str = ""
    priority_class_name: str = ""
    min_member: Count = 0
    min_task_member: dict[str, Count] = {}
    min_resources: Quantities | None = None
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[Any, ...] = ()


class GroupStatus(Written):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()


class GroupObject(Object):
    spec: GroupSpec = field(default_factory=GroupSpec)
    status: GroupStatus = field(default_factory=GroupStatus)

    def build(self, now: float) -> PodGroup:
        meta, spec = self.metadata, self.spec
        refusals = [each for each in self.status.conditions if each.type == "Unschedulable" and each.status == "True"]
        return PodGroup(
            key=meta.key,
            uid=meta.uid_as("PodGroup"),
            created=meta.created(now),
            queue=spec.queue or "default",
            priority_class=spec.priority_class_name,
            min_member=spec.min_member,
            min_task_member=spec.min_task_member,
            min_resources=None if spec.min_resources is None else counted(spec.min_resources),
            phase=self.status.phase or "Pending",
            labels=meta.labels,
            annotations=meta.annotations,
            network_topology=spec.network_topology.build() if spec.network_topology else None,
            message=refusals[-1].message if refusals else "",
        )


class Guarantee(Written):
    resource: Quantities = {}


class NodeGroups(Written):
    required: tuple[str, ...] = field(default=(), name="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: tuple[str, ...] = field(default=(), name="preferredDuringSchedulingIgnoredDuringExecution")


class QueueAffinity(Written, omit_defaults=True):
    node_group_affinity: NodeGroups | None = None
    node_group_anti_affinity: NodeGroups | None = None


class QueueSpec(Written):
    weight: Count = 1
    priority: Int32 = 0
    parent: str = ""
    reclaimable: bool = True
    capability: Quantities = {}
    guarantee: Guarantee = field(default_factory=Guarantee)
    deserved: Quantities = {}
    affinity: QueueAffinity | None = None


class QueueStatus(Written):
    state: str = ""
    allocated: dict[str, Any] | None = None

    def allocated_amounts(self) -> Resources | None:
        """None if the scheduler's count has gone below zero, which says nothing against the queue's spec."""
        try:
            return None if self.allocated is None else counted(typed(self.allocated, Quantities))
        except InputError:
            return None


class QueueObject(Object):
    spec: QueueSpec = field(default_factory=QueueSpec)
    status: QueueStatus = field(default_factory=QueueStatus)

    def build(self, now: float) -> Queue:
        spec, status = self.spec, self.status
        return Queue(
            name=self.metadata.name,
            created=self.metadata.created(now),
            weight=spec.weight or 1,
            priority=spec.priority,
            parent=spec.parent,
            open=status.state in ("", "Open"),
            reclaimable=spec.reclaimable,
            capability=counted(spec.capability),
            guarantee=counted(spec.guarantee.resource),
            deserved=counted(spec.deserved),
            affinity=to_builtins(spec.affinity) if spec.affinity else None,
            allocated=status.allocated_amounts(),
        )


def counted(quantities: Quantities) -> Resources:
    """Those that Volcano counts. Its controllers also write quota names, such as `requests.cpu` and `count/pods`."""
    return {
        name: amount
        for name, amount in resources(quantities).items()
        if name in _NATIVE
        or name.startswith(("hugepages-", "attachable-volumes-"))
        or ("/" in name and not name.startswith(("requests.", "count/")))
    }
