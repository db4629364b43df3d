"""The nodes and devices that an event names."""

from collections.abc import Collection, Iterable, Mapping

from scheduler.errors import InputError
from scheduler.formats.validation import did_you_mean
from scheduler.model.events import Fault
from scheduler.model.nodes import Node, Resources
from scheduler.model.quantities import is_accelerator


def check_nodes(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"the snapshot has no node {name:.300}{did_you_mean(name, known)}")


def nodes_named(nodes: Mapping[str, Node], target: str) -> list[str]:
    """One node by its name, or all that have these labels: `key=value,key=value`."""
    if target in nodes or "=" not in target:
        check_nodes([target], nodes)
        return [target]
    wanted = [(key.strip(), value.strip()) for key, _, value in (pair.partition("=") for pair in target.split(","))]
    found = sorted(name for name, node in nodes.items() if all(node.labels.get(key) == value for key, value in wanted))
    if not found:
        labels = {f"{key}={value}" for node in nodes.values() for key, value in node.labels.items()}
        raise InputError(f"no node has the labels {target:.300}{did_you_mean(target, sorted(labels))}")
    return found


def faulty_resource(node: str, allocatable: Resources, fault: Fault) -> str:
    offered = [name for name, amount in allocatable.items() if amount and is_accelerator(name)]
    if fault.resource and (fault.resource not in allocatable or "/" not in fault.resource):
        raise InputError(f"{node} has no device {fault.resource:.300}{did_you_mean(fault.resource, offered)}")
    if not fault.resource and not offered:
        raise InputError(f"{node} has no whole GPUs or NPUs, and a fault in a shared card is not modelled")
    if not fault.resource and len(offered) > 1:
        raise InputError(f"{node} has {' and '.join(offered)}: say which as `resource`")
    resource = fault.resource or offered[0]
    if max(fault.devices) >= allocatable[resource]:
        raise InputError(f"{node} has {allocatable[resource]} of {resource}, numbered from 0", place="devices")
    return resource
