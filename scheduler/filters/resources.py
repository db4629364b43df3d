"""Whether a node has room, in kube-scheduler's way and in Volcano's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, Reach
from scheduler.model.columns import At, Columns, Mask
from scheduler.model.pods import Template
from scheduler.model.state import State


@dataclass(frozen=True)
class NodeResourcesFit:
    """Keep pods off nodes that lack room for something that they ask for."""

    ignored: frozenset[str] = frozenset()
    ignored_groups: frozenset[str] = frozenset()
    oversize_incurable: bool = True
    """Whether preemption passes over a node that is too small even when empty, as it does from Kubernetes 1.34."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        yield Check("Too many pods", has_room(state, state.requested, "pods", 1), Reach.NODE, True, adds_up=True)
        for resource, amount in pod.requests.items():
            if not self._ignores(resource):
                yield self._check(state, resource, amount)

    def _check(self, state: State, resource: str, amount: int) -> Check:
        allocatable = state.nodes.allocatable[resource]
        return Check(
            f"Insufficient {resource}",
            has_room(state, state.requested, resource, amount),
            Reach.NODE,
            resolvable=True,
            incurable=(lambda at: allocatable[at] < amount) if self.oversize_incurable else None,
            adds_up=True,
        )

    def _ignores(self, resource: str) -> bool:
        extended = "/" in resource and "kubernetes.io/" not in resource
        return extended and (resource in self.ignored or resource.partition("/")[0] in self.ignored_groups)


@dataclass(frozen=True)
class FutureIdleFit:
    """Volcano's own test, before any plugin: the request must fit once the pods that are leaving have left."""

    names_resource: bool = True

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        for resource, amount in volcano_demand(pod).items():
            reason = f"Insufficient {resource}" if self.names_resource else "node(s) resource fit failed"
            yield Check(reason, has_room(state, state.lasting, resource, amount), Reach.NODE, resolvable=True)


@dataclass(frozen=True)
class PodCount:
    """The first of Volcano's predicates."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        yield Check("node(s) pod number exceeded", has_room(state, state.requested, "pods", 1), Reach.NODE, True)


def volcano_demand(pod: Template) -> dict[str, int]:
    """Volcano always tests cpu and memory, so a node filled past either refuses even a pod that asks for neither."""
    return {"cpu": 0, "memory": 0, **pod.demand}


def has_room(state: State, taken: Columns, resource: str, amount: int) -> Callable[[At], Mask]:
    column, allocatable, asked = taken[resource], state.nodes.allocatable[resource], float(amount)
    return lambda at: column[at] + asked <= allocatable[at]
