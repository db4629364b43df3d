"""What could change the answer for a pod, whichever scheduler places it, and is not modelled or not known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from scheduler.config.resolved import Resolved
from scheduler.filters.volumes import bound_volumes
from scheduler.model.cards import Cards
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State

_SPREAD_OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController")
_SHARED_GPUS = "volcano.sh/vgpu-number"


def caveats(state: State, pods: Sequence[Pod], config: Resolved) -> Iterator[Unmodelled]:
    """`pods` are those that the run had to place."""
    cluster, scheduler = state.cluster, config.id.name
    by_template = defaultdict(list)
    for pod in pods:
        by_template[pod.template].append(pod.key)
    touched: dict[str, list[str]] = defaultdict(list)
    for template, keys in by_template.items():
        for feature in _of_template(template, cluster, scheduler):
            touched[feature] += keys
    yield from (Unmodelled(feature, tuple(keys)) for feature, keys in touched.items())
    sharing = [key for template, keys in by_template.items() if _SHARED_GPUS in template.requests for key in keys]
    if sharing and state.ledger(Cards).allocated_share() is None:
        feature = "Without Volcano's deviceshare, shared GPUs are fitted by each node's totals, not card by card."
        yield Unmodelled(f"{feature} This flatters the result.", tuple(sharing))
    if state.evictions and "PodDisruptionBudget" not in cluster.kinds and scheduler != "yunikorn":
        feature = "The snapshot has no PodDisruptionBudgets, so no victim is taken to be protected by one."
        yield Unmodelled(feature, tuple(each.pod for each in state.evictions))
    if lost := [p.key for p in cluster.pods if p.node and p.node not in state.nodes.row and not p.finished]:
        yield Unmodelled(
            "Some pods are bound to nodes that the snapshot lacks. They hold room on no node.", tuple(lost)
        )


def merged(entries: Iterable[Unmodelled]) -> list[Unmodelled]:
    pods: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for entry in entries:
        pods[entry.feature, entry.decisive] |= dict.fromkeys(entry.pods)
    return [Unmodelled(feature, tuple(keys), decisive) for (feature, decisive), keys in pods.items()]


def _of_template(pod: Template, cluster: Cluster, scheduler: str) -> Iterator[str]:
    kinds = cluster.kinds
    if "resource-claims" in pod.features:
        yield "Not predictable: these pods depend on a DRA resource claim, and are placed as if it fitted anywhere."
    if "inline-disk" in pod.features and scheduler != "volcano":
        yield "Conflicts between pods that mount the same inline disk are not checked."
    yield from _of_volumes(pod, cluster, scheduler)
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


def _of_volumes(pod: Template, cluster: Cluster, scheduler: str) -> Iterator[str]:
    claims = [cluster.claims.get(f"{pod.namespace}/{name}") for name in pod.claims]
    if claims and "PersistentVolumeClaim" not in cluster.kinds:
        yield "The snapshot has no PersistentVolumeClaims. Each is taken to be bound to a volume that any node reaches."
    if any(claim and claim.volume and claim.volume not in cluster.volumes for claim in claims):
        yield "The snapshot lacks these pods' PersistentVolumes. Each is taken to be reachable from any node."
    if any(claim and not claim.volume and claim.waits_for_pod is not False for claim in claims):
        yield "Unbound claims are taken to get a volume on any node. Storage capacity and topology are not modelled."
    if any(volume.driver for volume in bound_volumes(pod, cluster)):
        if "CSINode" not in cluster.kinds:
            yield "The snapshot has no CSINodes. Every node is taken to have the driver, and room for the volumes."
        elif scheduler != "volcano":
            yield "A node's limit on attached CSI volumes is not checked."
