"""Faults in some of a node's GPUs or NPUs."""

import re
from collections import defaultdict
from itertools import islice

from scheduler.framework.controller import Controller
from scheduler.framework.handle import Handle
from scheduler.model.events import Fault
from scheduler.model.pods import Pod
from scheduler.scenario.event_targets import faulty_resource

_UNRECORDED = "The snapshot does not say which devices these pods hold. They are taken to fill them in order, from 0."


class DeviceFaults(Controller):
    order = 50

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self.faulty: dict[str, dict[str, set[int]]] = {}
        """By node and resource, the numbers of the devices that are out of use."""

    def fail(self, name: str, fault: Fault) -> None:
        """The device plugin withdraws the devices, and the containers that use them crash."""
        handle, node = self._handle, self._handle.nodes[name]
        known = self.faulty.get(name, {})
        totals = {resource: amount + len(known.get(resource, ())) for resource, amount in node.allocatable.items()}
        resource = faulty_resource(name, totals, fault)
        users = self._users(name, resource, totals[resource], set(fault.devices))
        numbers = ", ".join(map(str, fault.devices))
        handle.record_event("device-failed", node=name, detail=f"{resource} {numbers}: {fault.level}")
        if fault.level == "unhealthy":
            faulty = self.faulty.setdefault(name, defaultdict(set))[resource]
            faulty.update(fault.devices)
            handle.nodes.update(name, allocatable={**node.allocatable, resource: totals[resource] - len(faulty)})
        for controller in handle.controllers:
            controller.device_failed(name, fault, users)
        for pod in users if fault.level == "unhealthy" else ():
            if pod.template.restart_policy == "Never":
                handle.pods.finish(pod, "Failed", "its device failed")
            else:
                handle.pods.set_ready(pod, False)

    def node_recovered(self, node: str) -> None:
        handle = self._handle
        if faulty := self.faulty.pop(node, None):
            offered = handle.nodes[node].allocatable
            restored = {name: offered[name] + len(numbers) for name, numbers in faulty.items()}
            handle.nodes.update(node, allocatable={**offered, **restored})
            for pod in handle.pods.on(node):
                if pod.phase == "Running" and not faulty.keys().isdisjoint(pod.template.requests):
                    handle.pods.set_ready(pod, True)

    def _users(self, name: str, resource: str, count: int, failing: set[int]) -> list[Pod]:
        pods = [pod for pod in self._handle.pods.on(name) if pod.template.requests.get(resource)]
        held = {pod.key: self._recorded(pod, resource) for pod in pods}
        taken = set().union(*held.values(), self.faulty.get(name, {}).get(resource, ()))
        free = (number for number in range(count) if number not in taken)
        unrecorded = [pod for pod in pods if not held[pod.key]]
        for pod in unrecorded:
            held[pod.key] = set(islice(free, pod.template.requests[resource]))
        if any(pod.template.requests[resource] < count for pod in unrecorded):
            self._handle.assume(_UNRECORDED, [pod.key for pod in unrecorded])
        return [pod for pod in pods if held[pod.key] & failing]

    def _recorded(self, pod: Pod, resource: str) -> set[int]:
        """The devices that Ascend's annotation lists, as `Ascend910-0,Ascend910-1`. A replacement's is out of date."""
        written = "" if pod.key in self._handle.state.created else pod.annotations.get(resource, "")
        return {int(number) for number in re.findall(r"-([0-9]{1,4})\b", written)}
