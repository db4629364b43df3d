"""Features that are not modelled, or not in the snapshot, and could change a pod's outcome under any scheduler."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec import structs

from scheduler.config.resolved import Resolved
from scheduler.model.annotations import TASK_GROUP
from scheduler.model.cards import Cards
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.columns import Vector
from scheduler.model.devices import VGPU_NUMBER
from scheduler.model.pods import Pod, Template, group_key
from scheduler.model.scheduling_groups import scheduling_group_key
from scheduler.model.state import State
from scheduler.model.volume_bindings import uses_claims
from scheduler.setups import get_spec
from scheduler.simulation.caveats import admission, dra, quotas, storage

POOLED_GPUS = (
    "Without Volcano's deviceshare, shared GPUs are fitted by each node's totals, not card by card. "
    "This flatters the result."
)

_SPREAD_OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController")


def all_unmodelled(
    state: State, pods: Sequence[Pod], config: Resolved, reported: Iterable[Unmodelled]
) -> list[Unmodelled]:
    """All of a run's unmodelled entries, the decisive ones first. `pods` are those that it had to place."""
    merged: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for entry in (*config.unmodelled, *state.cluster.assumptions, *reported, *_caveats(state, pods, config)):
        merged[entry.feature, entry.decisive] |= dict.fromkeys(entry.pods)
    entries = [Unmodelled(feature, tuple(keys), decisive) for (feature, decisive), keys in merged.items()]
    stakes = _Stakes(state, pods)
    decisive = [structs.replace(entry, pods_at_stake=stakes.of(entry.pods)) for entry in entries if entry.decisive]
    features = {entry.feature for entry in decisive}
    return decisive + [entry for entry in entries if entry.feature not in features]


def _caveats(state: State, pods: Sequence[Pod], config: Resolved) -> Iterator[Unmodelled]:
    cluster, spec = state.cluster, get_spec(config.id.name)
    by_template = defaultdict(list)
    for pod in pods:
        by_template[pod.template].append(pod.key)
    constraints: dict[str, list[str]] = defaultdict(list)
    assumptions: dict[str, list[str]] = defaultdict(list)
    volumes = storage.Volumes(state)
    for template, keys in by_template.items():
        for feature in _constraints(template, config) if config.unmodelled_for_resources else ():
            constraints[feature] += keys
        for feature in _assumptions(template, cluster, spec.spreads_by_default):
            assumptions[feature] += keys
        if uses_claims(template):
            found = volumes.caveats(template)
            for feature in found.constraints:
                constraints[feature] += keys
            for feature in found.assumptions:
                assumptions[feature] += keys
            for feature in found.uncertainties:
                yield Unmodelled(feature, tuple(keys), decisive=True)
    for constraints_of in (admission.kueue_constraints, quotas.constraints, admission.namespace_constraints):
        for feature, key in constraints_of(state, pods):
            constraints[feature].append(key)

    # A missing constraint can only hold a pod back, so it is not decisive for pods that are pending without it.
    waiting = {*state.unbound, *state.refused, *(pod.key for pod in state.uncreated_pods)}
    for feature, keys in constraints.items():
        yield Unmodelled(feature, tuple(keys), decisive=not waiting.issuperset(keys))
    yield from (Unmodelled(feature, tuple(keys)) for feature, keys in assumptions.items())
    yield from volumes.conflicts()
    yield from admission.held_by_kueue(state)
    yield from dra.unmodelled(state, by_template)
    sharing = [key for template, keys in by_template.items() if VGPU_NUMBER in template.requests for key in keys]
    if sharing and state.ledger(Cards).allocated_share() is None:
        yield Unmodelled(POOLED_GPUS, tuple(sharing))
    if state.evictions and "PodDisruptionBudget" not in cluster.kinds and spec.reads_budgets:
        feature = "The snapshot has no PodDisruptionBudgets, so no victim is taken to be protected by one."
        yield Unmodelled(feature, tuple(eviction.pod for eviction in state.evictions))
    known = state.nodes.row
    if lost := tuple(pod.key for pod in cluster.pods if pod.node and pod.node not in known and not pod.finished):
        yield Unmodelled("Some pods are bound to nodes that the snapshot lacks. They hold room on no node.", lost)


def _constraints(pod: Template, config: Resolved) -> Iterator[str]:
    for feature, resources in config.unmodelled_for_resources.items():
        if any(resources.intersection((*container.requests, *container.limits)) for container in pod.all_containers):
            yield feature


def _assumptions(pod: Template, cluster: Cluster, spreads_by_default: bool) -> Iterator[str]:
    kinds = cluster.kinds
    if "Namespace" not in kinds and (terms := pod.affinity_terms) and any(term.namespace_selector for term in terms):
        yield "The snapshot has no Namespaces. For namespace selectors, each is taken to have only its name as a label."
    if spreads_by_default and not pod.spread:
        owner = pod.owner if pod.owner and pod.owner.kind in _SPREAD_OWNERS else None
        if owner and (owner.kind, pod.namespace, owner.name) not in cluster.controllers:
            yield f"The snapshot lacks these pods' {owner.kind}, whose selector gives them default spreading."
        if pod.labels and "Service" not in kinds:
            yield "The snapshot has no Services. A Service that selects a pod would give it default spreading."


class _Stakes:
    """A bound on how many pods' outcomes an unmodelled feature could change."""

    def __init__(self, state: State, pods: Sequence[Pod]) -> None:
        """`pods` are those that the run had to place."""
        self._state, self._to_place = state, pods
        self._sums: dict[str, Vector] = {}

    def of(self, keys: Collection[str]) -> int | None:
        """These pods plus the most that could take or lose their resources, each counted as the run's largest gang.

        None if there is no bound: no pod is named, one is not the run's to place, or some pod is evicted.
        """
        if not keys or self._state.evictions or any(key not in self._pods for key in keys):
            return None
        room: Counter[str] = Counter()
        for key in keys:
            room.update(self._pods[key].template.requests)
        others = max((self._how_many_fit(name, amount) for name, amount in room.items()), default=0)
        # Freed resources add to what a node had free, so each pod can let in one that is larger than itself.
        return min(len(self._pods), (2 * len(keys) + others) * self._largest_gang)

    @cached_property
    def _pods(self) -> dict[str, Pod]:
        return {pod.key: pod for pod in self._to_place}

    def _how_many_fit(self, resource: str, amount: float) -> int:
        if resource not in self._sums:
            requests = (pod.template.requests.get(resource) for pod in self._pods.values())
            self._sums[resource] = np.cumsum(sorted(filter(None, requests)), dtype=float)
        return int(np.searchsorted(self._sums[resource], amount, side="right"))

    @cached_property
    def _largest_gang(self) -> int:
        sizes: Counter[str] = Counter()
        for pod in self._pods.values():
            group = self._state.groups.get(group_key(pod))
            if group and group.min_member > 1:
                sizes[group.key] += 1
            elif pod.template.scheduling_group:
                sizes[scheduling_group_key(pod.template)] += 1
            elif TASK_GROUP in pod.annotations:
                sizes[pod.workload] += 1
        return max(sizes.values(), default=1)
