"""A fault in some of a node's GPUs or NPUs."""

import re
from collections import defaultdict
from itertools import islice
from typing import TYPE_CHECKING

from scheduler.model.pods import Pod
from scheduler.snapshot.events import Fault
from scheduler.snapshot.targets import faulty_resource
from scheduler.timeline.controller import Controller

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

_UNRECORDED = "The snapshot does not say which devices these pods hold. They are taken to fill them in order, from 0."


class Devices(Controller):
    def __init__(self, timeline: "Timeline") -> None:
        self._timeline = timeline
        self.faulty: dict[str, dict[str, set[int]]] = {}
        """By node and resource, the numbers of the devices that are out of use."""

    def fail(self, name: str, fault: Fault) -> None:
        """The device plugin withdraws the devices, and the containers that use them crash."""
        timeline, node = self._timeline, self._timeline.nodes[name]
        known = self.faulty.get(name, {})
        whole = {resource: amount + len(known.get(resource, ())) for resource, amount in node.allocatable.items()}
        resource = faulty_resource(name, whole, fault)
        users = self._users(name, resource, whole[resource], set(fault.devices))
        numbers = ", ".join(map(str, fault.devices))
        timeline.note("device-failed", node=name, detail=f"{resource} {numbers}: {fault.level}")
        if fault.level == "unhealthy":
            faulty = self.faulty.setdefault(name, defaultdict(set))[resource]
            faulty.update(fault.devices)
            timeline.nodes.update(name, allocatable={**node.allocatable, resource: whole[resource] - len(faulty)})
        for each in timeline.controllers:
            each.device_failed(name, fault, users)
        for pod in users if fault.level == "unhealthy" else ():
            if timeline.workloads.is_claimed(pod):
                continue
            if pod.template.restart_policy == "Never":
                timeline.pods.finish(pod, "Failed", "its device failed")
            else:
                timeline.pods.set_ready(pod, False)

    def node_recovered(self, node: str) -> None:
        timeline = self._timeline
        if faulty := self.faulty.pop(node, None):
            offered = timeline.nodes[node].allocatable
            mended = {name: offered[name] + len(numbers) for name, numbers in faulty.items()}
            timeline.nodes.update(node, allocatable={**offered, **mended})
            for pod in timeline.pods.on(node):
                if pod.phase == "Running" and not faulty.keys().isdisjoint(pod.template.requests):
                    timeline.pods.set_ready(pod, True)

    def _users(self, name: str, resource: str, count: int, failing: set[int]) -> list[Pod]:
        pods = [pod for pod in self._timeline.pods.on(name) if pod.template.requests.get(resource)]
        held = {pod.key: self._recorded(pod, resource) for pod in pods}
        taken = set().union(*held.values(), self.faulty.get(name, {}).get(resource, ()))
        free = (number for number in range(count) if number not in taken)
        unrecorded = [pod for pod in pods if not held[pod.key]]
        for pod in unrecorded:
            held[pod.key] = set(islice(free, pod.template.requests[resource]))
        if any(pod.template.requests[resource] < count for pod in unrecorded):
            self._timeline.assume(_UNRECORDED, [pod.key for pod in unrecorded])
        return [pod for pod in pods if held[pod.key] & failing]

    def _recorded(self, pod: Pod, resource: str) -> set[int]:
        """Ascend writes them on the pod, as `Ascend910-0,Ascend910-1`. A replacement has only its forerunner's."""
        written = "" if pod.key in self._timeline.state.created else pod.annotations.get(resource, "")
        return {int(each) for each in re.findall(r"-([0-9]{1,4})\b", written)}
