"""Volcano's own resource checks: the fit test of its actions, and the pod count in `predicates/predicates.go`."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct

from scheduler.framework.interface import Check, Reads, Scope
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.plugins.noderesources import has_room


class FutureIdleFit(Struct, frozen=True):
    """Runs before any plugin. The request must fit in `FutureIdle`: the room left once releasing pods are gone."""

    reads: ClassVar[Reads] = Reads.BASE
    only_room: ClassVar[bool] = True
    names_resource: bool = True

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        for resource, amount in volcano_demand(pod).items():
            reason = f"Insufficient {resource}" if self.names_resource else "node(s) resource fit failed"
            yield Check(reason, has_room(state, state.future_used, resource, amount), Scope.NODE, resolvable=True)


class PodCount(Struct, frozen=True):
    """Reject nodes that already run their maximum number of pods. It is the first of Volcano's predicates."""

    reads: ClassVar[Reads] = Reads.BASE
    only_room: ClassVar[bool] = True

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        yield Check("node(s) pod number exceeded", has_room(state, state.requested, "pods", 1), Scope.NODE, True)


def volcano_demand(pod: Template) -> dict[str, int]:
    """Volcano always tests cpu and memory, so a node filled past either refuses even a pod that asks for neither."""
    return {"cpu": 0, "memory": 0, **pod.demand}
