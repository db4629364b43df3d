from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, Reach, fixed
from scheduler.model.arrivals import arrivals
from scheduler.model.cells import Cells, CpuAsk, named_policy
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Template
from scheduler.model.state import State


@dataclass(frozen=True)
class NumaPolicy:
    """Keep Guaranteed pods to nodes with the topology policy that they name, and with CPUs that meet the node's."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        cells = state.ledger(Cells)
        if policy := named_policy(pod):
            yield fixed("numa info is empty", cells.known)
            yield fixed("cpu manager policy isn't static", cells.static)
            for other, nodes in cells.policies.items():
                if other != policy:
                    yield fixed(f"task topology policy[{policy}] is different with node[{other}]", ~nodes)
            yield Check("cpu allocatable map is empty", cells.any_free, Reach.NODE)
        if (ask := cells.ask(pod)) and cells.strict.any():
            for number, container in enumerate(pod.containers, 1):
                if ask[number - 1]:
                    yield _assignable(cells, ask, number, container.name)

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        cells = state.ledger(Cells)
        if not cells.known.any() and "Numatopology" not in state.cluster.kinds:
            yield Unmodelled(
                "numa-aware: the snapshot has no Numatopology objects, so every node counts as having none. Pods "
                "that name a topology policy fit nowhere, and other pods are held to no node's policy",
                tuple(pod.key for pod in arrivals(state) if not pod.node and cells.ask(pod.template)),
            )
        if left := cells.guesses_used():
            yield Unmodelled(
                "numa-aware: a Numatopology does not say which CPUs a running pod holds, so the cells that these "
                "pods freed are a guess",
                tuple(left),
                decisive=True,
            )


def _assignable(cells: Cells, ask: CpuAsk, number: int, name: str) -> Check:
    reason = f"container {name} cannot be assigned by numa"
    return Check(reason, lambda at: cells.offers(ask).refusal[at] != number, Reach.NODE)
