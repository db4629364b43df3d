"""Kubernetes' VolumeBinding plugin (`volumebinding/volume_binding.go`). What a snapshot lacks is assumed to be fine."""

from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.framework.interface import Check, fixed_check, prefilter_rejection
from scheduler.model.cluster import Cluster, PersistentVolume, PersistentVolumeClaim
from scheduler.model.pods import Template
from scheduler.model.state import State


@dataclass(frozen=True)
class VolumeBinding:
    """Reject nodes that do not match the node affinity of the pod's bound volumes."""

    reason: str = "node(s) didn't match PersistentVolume's node affinity"

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if not pod.claims:
            return
        if reason := missing_claim(pod, state.cluster):
            yield prefilter_rejection(reason, state)
        elif any(not claim.volume and claim.waits_for_pod is False for claim in _claims(pod, state.cluster)):
            yield prefilter_rejection("pod has unbound immediate PersistentVolumeClaims", state)
        for volume in bound_volumes(pod, state.cluster):
            if volume.node_terms is not None:
                yield fixed_check(self.reason, state.nodes.matching_any(volume.node_terms))


def bound_volumes(pod: Template, cluster: Cluster) -> list[PersistentVolume]:
    return [cluster.volumes[claim.volume] for claim in _claims(pod, cluster) if claim.volume in cluster.volumes]


def missing_claim(pod: Template, cluster: Cluster) -> str:
    """Return the message for the first claim that does not exist or is being deleted, or ""."""
    for name in pod.claims:
        claim = cluster.claims.get(f"{pod.namespace}/{name}")
        if claim is None and "PersistentVolumeClaim" in cluster.kinds:
            return f'persistentvolumeclaim "{name}" not found'
        if claim and claim.terminating:
            return f'persistentvolumeclaim "{name}" is being deleted'
    return ""


def _claims(pod: Template, cluster: Cluster) -> list[PersistentVolumeClaim]:
    return [claim for name in pod.claims if (claim := cluster.claims.get(f"{pod.namespace}/{name}"))]
