"""Kubernetes' NodePorts plugin (`nodeports/node_ports.go`)."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct

from scheduler.framework.interface import Check, Reads, Scope
from scheduler.model.pods import Template
from scheduler.model.requests import Port
from scheduler.model.state import State
from scheduler.model.tally import Tally

_ANY_ADDRESS = ("", "0.0.0.0")


class NodePorts(Struct, frozen=True):
    """Reject nodes on which one of the pod's host ports is in use."""

    reads: ClassVar[Reads] = Reads.BASE
    sidecars: bool = True
    """Whether sidecars' ports count, as they do from Kubernetes 1.34."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not (wanted := self._ports(pod)):
            return
        conflicting = {
            other: 1
            for other in state.templates.with_ports
            if any(_conflict(port, taken) for taken in self._ports(other) for port in wanted)
        }
        tally = Tally(state, conflicting, state.nodes.node_domains)
        reason = "node(s) didn't have free ports for the requested pod ports"
        yield Check(reason, lambda at: tally.counts()[tally.codes[at]] == 0, Scope.NODE, resolvable=True)

    def _ports(self, pod: Template) -> list[Port]:
        sidecars = [container for container in pod.init_containers if container.sidecar and self.sidecars]
        return [port for container in (*sidecars, *pod.containers) for port in container.host_ports]


def _conflict(port: Port, other: Port) -> bool:
    return (port.number, port.protocol) == (other.number, other.protocol) and (
        port.address == other.address or port.address in _ANY_ADDRESS or other.address in _ANY_ADDRESS
    )
