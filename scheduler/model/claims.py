"""A pod's claims, and how each gets its volume, as far as the snapshot tells."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from msgspec import Struct

from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass


class Binding(Enum):
    BOUND = auto()
    DELAYED = auto()
    """The scheduler binds it, or has a volume provisioned, when it places the claim's first pod."""
    IMMEDIATE = auto()
    """It is new, and gets its volume before any pod of it is scheduled."""
    STUCK = auto()
    """It should be bound before its pods are scheduled, and is not."""
    UNKNOWN = auto()
    """The snapshot lacks its class, or what it asks for."""


class PodClaim(Struct, frozen=True, gc=False):
    key: str
    """`namespace/name`, or empty for the claim of an ephemeral volume that is made with the pod."""
    claim: PersistentVolumeClaim
    binding: Binding
    storage_class: StorageClass | None
    volume: PersistentVolume | None
    """The volume that the claim names, if the cluster holds it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StandIn(Template):
    """A template that has nothing but usable claims. See `stand_ins`."""

    wanted: tuple[PodClaim, ...]
    """What `claims_of` returns. `claims` tells only whether the pod names any."""
    is_nameless: bool
    """Whether all its claims have lost their names, so that no placed pod uses one of its volumes."""
    but_for_reach: "StandIn | None"
    """The first stand-in that differs from this one only in the nodes that reach its volumes, unless this is it."""


class PodClaims:
    """A ledger of each template's claims, which lasts until a timed run submits claims, volumes or classes."""

    def __init__(self, state: State) -> None:
        self._state, self._cluster, self._count = state, state.cluster, len(state.cluster.claims)
        self._claims: dict[Template, Sequence[PodClaim]] = {}
        self.version = 0
        """Incremented with each such submission."""

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        """Placements change none of this. `VolumeBindings` has what they bind."""

    def current(self) -> "PodClaims":
        old, new = self._cluster, self._state.cluster
        if new is not old:
            is_same = new.claims is old.claims and new.volumes is old.volumes and new.storage is old.storage
            if not is_same or len(new.claims) != self._count:
                self._claims, self.version = {}, self.version + 1
            self._cluster, self._count = new, len(new.claims)
        return self

    def of(self, pod: Template) -> Sequence[PodClaim]:
        if self._cluster is not self._state.cluster:
            self.current()
        found = self._claims.get(pod)
        if found is None:
            found = self._claims[pod] = pod_claims(pod, self._cluster)
        return found


def claims_of(pod: Template, state: State) -> Sequence[PodClaim]:
    """`pod_claims`, worked out once for all the plugins that ask."""
    return pod.wanted if isinstance(pod, StandIn) else state.ledger(PodClaims).of(pod)


def pod_claims(pod: Template, cluster: Cluster) -> Sequence[PodClaim]:
    """Those of the pod's claims that the cluster holds, or that are made for the pod."""
    if isinstance(pod, StandIn):
        return pod.wanted
    found, storage = [], pod.storage
    for name in pod.claims if len(pod.claims) == 1 else dict.fromkeys(pod.claims):
        key = f"{pod.namespace}/{name}"
        if claim := cluster.claims.get(key):
            found.append(_pod_claim(key, claim, cluster))
        elif storage and name in storage.claim_templates:
            found.append(_pod_claim(key, storage.claim_templates[name].new_claim(), cluster))
    if storage:
        found += (_pod_claim("", storage.ephemeral[volume].new_claim(), cluster) for volume in storage.uncreated)
    return found


def bound_volumes(pod: Template, cluster: Cluster) -> list[PersistentVolume]:
    """The volumes to which the snapshot shows the pod's claims bound."""
    return [claim.volume for claim in pod_claims(pod, cluster) if claim.volume]


def unusable_claim(pod: Template, cluster: Cluster) -> str:
    """The message for the first claim that does not exist, is lost or is being deleted, or "". As in `podHasPVCs`."""
    for name in () if isinstance(pod, StandIn) else pod.claims:
        claim = cluster.claims.get(f"{pod.namespace}/{name}")
        if claim is None:
            if "PersistentVolumeClaim" not in cluster.kinds or (pod.storage and name in pod.storage.claim_templates):
                continue
            if any(name.endswith(f"-{volume}") for volume in pod.ephemeral_volumes):
                return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
            return f'persistentvolumeclaim "{name}" not found'
        if claim.lost:
            return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.volume}"'
        if claim.terminating:
            return f'persistentvolumeclaim "{name}" is being deleted'
    return ""


def _pod_claim(key: str, claim: PersistentVolumeClaim, cluster: Cluster) -> PodClaim:
    storage_class, volume = cluster.storage.class_of(claim.spec), cluster.volumes.get(claim.volume)
    return PodClaim(key, claim, _binding(claim, storage_class, cluster), storage_class, volume)


def _binding(claim: PersistentVolumeClaim, storage_class: StorageClass | None, cluster: Cluster) -> Binding:
    if claim.volume:
        return Binding.STUCK if claim.pending else Binding.BOUND
    if storage_class is None and claim.spec.storage_class != "" and "StorageClass" not in cluster.kinds:
        return Binding.UNKNOWN
    if claim.uid and not (storage_class and storage_class.waits_for_pod):
        return Binding.STUCK
    if claim.spec.size is None or (storage_class and not storage_class.provisioner):
        return Binding.UNKNOWN
    if storage_class and storage_class.waits_for_pod:
        return Binding.DELAYED
    if storage_class and storage_class.provisions:
        return Binding.IMMEDIATE
    return Binding.UNKNOWN if cluster.kinds.isdisjoint(("PersistentVolume", "StorageClass")) else Binding.STUCK
