"""A pod's claims, and how each gets its volume, as far as the snapshot tells."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from scheduler.model.cluster import Cluster
from scheduler.model.pods import Template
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


class PodClaim(NamedTuple):
    key: str
    """`namespace/name`, or empty for the claim of an ephemeral volume that is made with the pod."""
    claim: PersistentVolumeClaim
    binding: Binding
    storage_class: StorageClass | None


def claims_of(pod: Template, state: State) -> list[PodClaim]:
    """`pod_claims`, worked out once for all the plugins that ask."""
    return state.memo(("claims", pod), lambda: pod_claims(pod, state.cluster))


def pod_claims(pod: Template, cluster: Cluster) -> list[PodClaim]:
    """Those of the pod's claims that the cluster holds, or that are made for the pod."""
    found = []
    for key, claim in _claims(pod, cluster):
        storage_class = cluster.storage.class_of(claim.spec)
        found.append(PodClaim(key, claim, _binding(claim, storage_class, cluster), storage_class))
    return found


def bound_volumes(pod: Template, cluster: Cluster) -> list[PersistentVolume]:
    """The volumes to which the snapshot shows the pod's claims bound."""
    return [cluster.volumes[claim.volume] for _, claim in _claims(pod, cluster) if claim.volume in cluster.volumes]


def unusable_claim(pod: Template, cluster: Cluster) -> str:
    """The message for the first claim that does not exist, is lost or is being deleted, or "". As in `podHasPVCs`."""
    for name in pod.claims:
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


def _claims(pod: Template, cluster: Cluster) -> Iterator[tuple[str, PersistentVolumeClaim]]:
    storage = pod.storage
    for name in dict.fromkeys(pod.claims):
        key = f"{pod.namespace}/{name}"
        if claim := cluster.claims.get(key):
            yield key, claim
        elif storage and name in storage.claim_templates:
            yield key, storage.claim_templates[name].new_claim()
    if storage:
        yield from (("", storage.ephemeral[volume].new_claim()) for volume in storage.uncreated)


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
