"""Volcano's numa-aware plugin (`numaaware/numaaware.go`)."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from msgspec import Struct

from scheduler.config.controls import Slider
from scheduler.framework.interface import MAX_NODE_SCORE, Check, Reads, Scope, Score, fixed_check, normalize_score
from scheduler.model.arrivals import arrivals
from scheduler.model.cluster import Unmodelled
from scheduler.model.numa import CpuAsk, NumaCells, named_policy
from scheduler.model.pods import Template
from scheduler.model.state import State


class NumaAwareFilter(Struct, frozen=True):
    """Reject nodes that lack a Guaranteed pod's topology policy, or cannot assign its CPUs under their own policy."""

    reads: ClassVar[Reads] = Reads.BASE

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        cells = state.ledger(NumaCells)
        if policy := named_policy(pod):
            yield fixed_check("numa info is empty", cells.known)
            yield fixed_check("cpu manager policy isn't static", cells.static)
            for other, nodes in cells.policies.items():
                if other != policy:
                    yield fixed_check(f"task topology policy[{policy}] is different with node[{other}]", ~nodes)
            yield Check("cpu allocatable map is empty", cells.any_free, Scope.NODE)
        if (ask := cells.ask(pod)) and cells.strict.any():
            for number, container in enumerate(pod.containers, 1):
                if ask[number - 1]:
                    yield _assignable(cells, ask, number, container.name)

    def unmodelled(self, state: State) -> Iterator[Unmodelled]:
        cells = state.ledger(NumaCells)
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


def _assignable(cells: NumaCells, ask: CpuAsk, number: int, name: str) -> Check:
    reason = f"container {name} cannot be assigned by numa"
    return Check(reason, lambda at: cells.offers(ask).refusal[at] != number, Scope.NODE)


class NumaAwareScorer(Struct, frozen=True):
    """Prefer, for a pod that names a topology policy, the nodes on which its CPUs span the fewest NUMA cells."""

    reads: ClassVar[Reads] = Reads.BASE
    weight: Annotated[int, Slider("NUMA affinity", 0, 100)]

    def score(self, pod: Template, state: State) -> Score | float:
        cells = state.ledger(NumaCells)
        if not named_policy(pod):
            return 0.0
        ask = cells.ask(pod)
        if ask is None:
            return MAX_NODE_SCORE
        return Score(lambda rows: MAX_NODE_SCORE - normalize_score(cells.offers(ask).score[rows]), Scope.CLUSTER)
