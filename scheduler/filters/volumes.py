"""Where a pod's bound volumes let it go. What a snapshot cannot tell is assumed to be in order."""

from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.filters.base import Check, Reach, fixed, outright
from scheduler.model.cluster import Cluster, Volume
from scheduler.model.columns import Mask, Nodes
from scheduler.model.nodes import REGION, ZONE
from scheduler.model.pods import Template
from scheduler.model.selectors import Requirement, Selector
from scheduler.model.state import State
from scheduler.model.tally import Tally

# Each label that can tie a volume to a place, and the label that a node may carry in its stead.
_PLACES = {
    ZONE: ZONE,
    REGION: REGION,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}


@dataclass(frozen=True)
class VolumeRestrictions:
    """Let one pod at a time use a ReadWriteOncePod claim."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        users: dict[Template, int] = {}
        for name in pod.claims:
            claim = state.cluster.claims.get(f"{pod.namespace}/{name}")
            if claim and claim.single_pod:
                users |= dict.fromkeys(state.templates.by_claim[pod.namespace, name], 1)
        if users:
            tally, everywhere = Tally(state, users, state.nodes.singly), state.nodes.everywhere
            reason = (
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
                "already in-use by another pod"
            )
            yield Check(reason, lambda at: everywhere[at] & ~tally.counts().any(), Reach.CLUSTER, resolvable=True)


@dataclass(frozen=True)
class VolumeBinding:
    """Keep pods to the nodes that can reach their volumes."""

    reason: str = "node(s) didn't match PersistentVolume's node affinity"

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not pod.claims:
            return
        if fault := _claim_fault(pod, state.cluster):
            yield outright(fault, state)
        for volume in bound_volumes(pod, state.cluster):
            if volume.node_terms is not None:
                yield fixed(self.reason, state.nodes.matching_any(volume.node_terms))


@dataclass(frozen=True)
class VolumeZone:
    """Keep pods to the zones and regions that their volumes' labels name."""

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        for volume in bound_volumes(pod, state.cluster):
            for key in _PLACES:
                if key in volume.labels:
                    places = tuple(each.strip() for each in volume.labels[key].split("__"))
                    yield fixed("node(s) had no available volume zone", _in_places(state.nodes, key, places))


def bound_volumes(pod: Template, cluster: Cluster) -> list[Volume]:
    claims = (cluster.claims.get(f"{pod.namespace}/{name}") for name in pod.claims)
    return [cluster.volumes[claim.volume] for claim in claims if claim and claim.volume in cluster.volumes]


def _claim_fault(pod: Template, cluster: Cluster) -> str:
    claims = {name: cluster.claims.get(f"{pod.namespace}/{name}") for name in pod.claims}
    for name, claim in claims.items():
        if claim is None and "PersistentVolumeClaim" in cluster.kinds:
            return f'persistentvolumeclaim "{name}" not found'
        if claim and claim.terminating:
            return f'persistentvolumeclaim "{name}" is being deleted'
    if any(claim and not claim.volume and claim.waits_for_pod is False for claim in claims.values()):
        return "pod has unbound immediate PersistentVolumeClaims"
    return ""


def _in_places(nodes: Nodes, key: str, places: tuple[str, ...]) -> Mask:
    def within(label: str) -> Mask:
        return nodes.selected(Selector((Requirement(label, "In", places),)))

    placeless = nodes.selected(Selector(tuple(Requirement(label, "DoesNotExist") for label in _PLACES)))
    return placeless | within(key) | (~nodes.domains(key).present & within(_PLACES[key]))
