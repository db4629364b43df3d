"""Nodes, and the objects that tell more of them."""

from typing import Annotated, Literal

from msgspec import Meta, field

from scheduler.model.nodes import Node, Resources, Taint, Usage
from scheduler.model.quantities import parse_measure, parse_resources
from scheduler.snapshot.builders.metadata import Condition, Count, Object, Quantities, Time, Written, resources


class TaintSpec(Written):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""
    time_added: Time | None = None


class NodeSpec(Written):
    unschedulable: bool = False
    taints: tuple[TaintSpec, ...] = ()


class Image(Written):
    names: tuple[str, ...] = ()
    size_bytes: Annotated[int, Meta(ge=-1, le=2**53)] = 0


class NodeInfo(Written):
    kubelet_version: str | float = ""


class NodeStatus(Written):
    allocatable: Quantities | None = None
    capacity: Quantities = {}
    conditions: tuple[Condition, ...] = ()
    images: tuple[Image, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class NodeObject(Object):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    def build(self) -> Node:
        status = self.status
        allocatable = resources(status.capacity if status.allocatable is None else status.allocatable)
        return Node(
            name=self.metadata.name,
            allocatable=allocatable,
            capacity=resources(status.capacity) or allocatable,
            labels=self.metadata.labels,
            annotations=self.metadata.annotations,
            taints=tuple(Taint(each.key, each.effect, each.value) for each in self.spec.taints),
            unschedulable=self.spec.unschedulable,
            ready=all(each.status == "True" for each in status.conditions if each.type == "Ready"),
            reports_unready=any(
                condition.status == "False" for condition in status.conditions if condition.type == "Ready"
            ),
            images={name: each.size_bytes for each in status.images for name in each.names},
            kubelet_version=str(status.node_info.kubelet_version),
            tainted_at={
                taint.key: taint.time_added.timestamp()
                for taint in self.spec.taints
                if taint.time_added and taint.effect == "NoExecute"
            },
        )


class VolumeLimit(Written):
    count: Count | None = None


class Driver(Written):
    name: str
    allocatable: VolumeLimit = field(default_factory=VolumeLimit)


class CsiNodeSpec(Written):
    drivers: tuple[Driver, ...] = ()


class CsiNodeObject(Object):
    spec: CsiNodeSpec = field(default_factory=CsiNodeSpec)

    def build(self) -> dict[str, int | None]:
        return {each.name: each.allocatable.count for each in self.spec.drivers}


class NodeMetricsObject(Object):
    usage: dict[str, str | float] = {}
    timestamp: Time | None = None

    def __post_init__(self) -> None:
        parse_resources(self.usage)

    def build(self, node: Node) -> Usage | None:
        used = {name: max(parse_measure(each), 0.0) for name, each in self.usage.items()}
        if not all(name in used and node.capacity.get(name) for name in ("cpu", "memory")):
            return None
        return Usage(1000 * used["cpu"] / node.capacity["cpu"], used["memory"] / node.capacity["memory"])


class ContainerMetrics(Written):
    usage: Quantities = {}


class PodMetricsObject(Object):
    containers: tuple[ContainerMetrics, ...] = ()

    def build(self) -> Resources:
        parts = [resources(each.usage) for each in self.containers]
        return {name: sum(part.get(name, 0) for part in parts) for name in ("cpu", "memory")}
