"""The nodes and devices that an event names."""

from collections.abc import Mapping

from scheduler.errors import InputError
from scheduler.model.nodes import Node, Resources
from scheduler.model.quantities import is_accelerator
from scheduler.snapshot.events import Fault
from scheduler.snapshot.validation import suggest


def nodes_named(nodes: Mapping[str, Node], target: str) -> list[str]:
    """One node by its name, or all that have these labels: `key=value,key=value`."""
    if target in nodes:
        return [target]
    if "=" not in target:
        raise InputError(f"the snapshot has no node {target:.300}{suggest(target, nodes)}")
    wanted = [(key.strip(), value.strip()) for key, _, value in (each.partition("=") for each in target.split(","))]
    found = sorted(name for name, node in nodes.items() if all(node.labels.get(key) == each for key, each in wanted))
    if not found:
        labels = {f"{key}={value}" for node in nodes.values() for key, value in node.labels.items()}
        raise InputError(f"no node has the labels {target:.300}{suggest(target, sorted(labels))}")
    return found


def faulty_resource(node: str, allocatable: Resources, fault: Fault) -> str:
    offered = [name for name, amount in allocatable.items() if amount and is_accelerator(name)]
    if fault.resource and (fault.resource not in allocatable or "/" not in fault.resource):
        raise InputError(f"{node} has no device {fault.resource:.300}{suggest(fault.resource, offered)}")
    if not fault.resource and len(offered) != 1:
        raise InputError(
            f"{node} has {' and '.join(offered)}: say which as `resource`"
            if offered
            else f"{node} has no whole GPUs or NPUs, and a fault in a shared card is not modelled"
        )
    resource = fault.resource or offered[0]
    if max(fault.devices) >= allocatable[resource]:
        raise InputError(f"{node} has {allocatable[resource]} of {resource}, numbered from 0", place="devices")
    return resource
