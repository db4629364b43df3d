"""What could change the answer for a pod, whichever scheduler places it, and is not modelled or not known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from scheduler.config.resolved import Resolved
from scheduler.model.cards import Cards
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.simulation.caveats import kueue, namespaces, quotas, storage
from scheduler.simulation.caveats.stakes import Stakes

POOLED_GPUS = (
    "Without Volcano's deviceshare, shared GPUs are fitted by each node's totals, not card by card. "
    "This flatters the result."
)

_SPREAD_OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController")
_SHARED_GPUS = "volcano.sh/vgpu-number"
_DRA = "Not predictable: these pods depend on a DRA resource claim, and are placed as if it fitted anywhere."


def all_unmodelled(
    state: State, pods: Sequence[Pod], config: Resolved, reported: Iterable[Unmodelled]
) -> list[Unmodelled]:
    """Every entry of a run, the decisive ones first. `pods` are those that it had to place."""
    entries = merged([*config.unmodelled, *state.cluster.assumptions, *reported, *caveats(state, pods, config)])
    stakes = Stakes(state, pods)
    decisive = [structs.replace(entry, pods_at_stake=stakes.of(entry.pods)) for entry in entries if entry.decisive]
    features = {entry.feature for entry in decisive}
    return decisive + [entry for entry in entries if entry.feature not in features]


def caveats(state: State, pods: Sequence[Pod], config: Resolved) -> Iterator[Unmodelled]:
    cluster, scheduler = state.cluster, config.id.name
    by_template = defaultdict(list)
    for pod in pods:
        by_template[pod.template].append(pod.key)
    constraints: dict[str, list[str]] = defaultdict(list)
    assumptions: dict[str, list[str]] = defaultdict(list)
    volumes = storage.Volumes(state, scheduler)
    for template, keys in by_template.items():
        for feature in (*_constraints(template, config), *volumes.constraints(template)):
            constraints[feature] += keys
        for feature in (*_assumptions(template, cluster, scheduler), *volumes.assumptions(template)):
            assumptions[feature] += keys
    for admission in (kueue.constraints, quotas.constraints, namespaces.constraints):
        for feature, key in admission(state, pods):
            constraints[feature].append(key)

    # A constraint that we lack can only hold a pod back, so it decides nothing for pods that got no node without it.
    waiting = {*state.unbound, *(pod.key for group in state.groups.values() for pod in group.unborn)}
    for feature, keys in constraints.items():
        yield Unmodelled(feature, tuple(keys), decisive=not waiting.issuperset(keys))
    yield from (Unmodelled(feature, tuple(keys)) for feature, keys in assumptions.items())
    yield from kueue.held(state)
    sharing = [key for template, keys in by_template.items() if _SHARED_GPUS in template.requests for key in keys]
    if sharing and state.ledger(Cards).allocated_share() is None:
        yield Unmodelled(POOLED_GPUS, tuple(sharing))
    if state.evictions and "PodDisruptionBudget" not in cluster.kinds and scheduler != "yunikorn":
        feature = "The snapshot has no PodDisruptionBudgets, so no victim is taken to be protected by one."
        yield Unmodelled(feature, tuple(eviction.pod for eviction in state.evictions))
    if lost := [p.key for p in cluster.pods if p.node and p.node not in state.nodes.row and not p.finished]:
        yield Unmodelled(
            "Some pods are bound to nodes that the snapshot lacks. They hold room on no node.", tuple(lost)
        )


def merged(entries: Iterable[Unmodelled]) -> list[Unmodelled]:
    pods: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for entry in entries:
        pods[entry.feature, entry.decisive] |= dict.fromkeys(entry.pods)
    return [Unmodelled(feature, tuple(keys), decisive) for (feature, decisive), keys in pods.items()]


def _constraints(pod: Template, config: Resolved) -> Iterator[str]:
    if "resource-claims" in pod.features:
        yield _DRA
    for feature, resources in config.unmodelled_for_resources.items():
        containers = (*pod.containers, *pod.init_containers)
        if any(resources.intersection((*container.requests, *container.limits)) for container in containers):
            yield feature


def _assumptions(pod: Template, cluster: Cluster, scheduler: str) -> Iterator[str]:
    kinds = cluster.kinds
    terms = (*pod.affinity, *pod.anti_affinity, *pod.preferred)
    if "Namespace" not in kinds and any(term.namespace_selector for term in terms):
        yield "The snapshot has no Namespaces. For namespace selectors, each is taken to have only its name as a label."
    if scheduler != "yunikorn" and not pod.spread:
        owner = pod.owner
        if (
            owner
            and owner.kind in _SPREAD_OWNERS
            and (owner.kind, pod.namespace, owner.name) not in cluster.controllers
        ):
            yield f"The snapshot lacks these pods' {owner.kind}, whose selector gives them default spreading."
        if pod.labels and "Service" not in kinds:
            yield "The snapshot has no Services. A Service that selects a pod would give it default spreading."
