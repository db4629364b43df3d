from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, fixed
from scheduler.model.nodes import Taint
from scheduler.model.pods import Template
from scheduler.model.state import State

CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


@dataclass(frozen=True)
class NodeUnschedulable:
    """Keep pods off cordoned nodes, unless they tolerate the cordon."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if state.nodes.unschedulable.any() and not pod.tolerates(CORDON):
            yield fixed("node(s) were unschedulable", ~state.nodes.unschedulable)
