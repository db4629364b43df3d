from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, Reach
from scheduler.model.pods import Template
from scheduler.model.requests import Port
from scheduler.model.state import State
from scheduler.model.tally import Tally

_ANY_ADDRESS = ("", "0.0.0.0")


@dataclass(frozen=True)
class NodePorts:
    """Keep apart pods that want the same host port."""

    sidecars: bool = True
    """Whether sidecars' ports count, as they do from Kubernetes 1.34."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not (wanted := self._ports(pod)):
            return
        rivals = {
            other: 1
            for other in state.templates.with_ports
            if any(_clash(port, taken) for taken in self._ports(other) for port in wanted)
        }
        tally = Tally(state, rivals, state.nodes.singly)
        reason = "node(s) didn't have free ports for the requested pod ports"
        yield Check(reason, lambda at: tally.counts()[tally.codes[at]] == 0, Reach.NODE, resolvable=True)

    def _ports(self, pod: Template) -> list[Port]:
        sidecars = [each for each in pod.init_containers if each.sidecar and self.sidecars]
        return [port for container in (*sidecars, *pod.containers) for port in container.host_ports]


def _clash(one: Port, other: Port) -> bool:
    return (one.number, one.protocol) == (other.number, other.protocol) and (
        one.address == other.address or one.address in _ANY_ADDRESS or other.address in _ANY_ADDRESS
    )
