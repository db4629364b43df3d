"""What is not modelled or not known of pods' volumes."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from scheduler.filters.volumes import bound_volumes
from scheduler.model.pods import Template
from scheduler.model.state import State

_NO_CLAIMS = "The snapshot has no PersistentVolumeClaims. Each is taken to be bound to a volume that any node reaches."
_UNBOUND = "Unbound claims are taken to get a volume on any node. Storage capacity and topology are not modelled."


class Volumes:
    def __init__(self, state: State, scheduler: str) -> None:
        self._state, self._cluster, self._scheduler = state, state.cluster, scheduler

    def constraints(self, pod: Template) -> Iterator[str]:
        """What the snapshot shows, and could keep this pod off a node."""
        if "inline-disk" in pod.features and self._scheduler != "volcano":
            yield "Conflicts between pods that mount the same inline disk are not checked."
        claims = (self._cluster.claims.get(f"{pod.namespace}/{name}") for name in pod.claims)
        if any(claim and not claim.volume and claim.waits_for_pod is not False for claim in claims):
            yield _UNBOUND
        drivers = {volume.driver for volume in bound_volumes(pod, self._cluster)}
        if drivers and self._scheduler != "volcano" and drivers & self._drivers_over_limit:
            yield "A node's limit on attached CSI volumes is not checked, and this run exceeds one."

    def assumptions(self, pod: Template) -> Iterator[str]:
        """What is taken to be in order, since the snapshot does not show it."""
        cluster = self._cluster
        claims = [cluster.claims.get(f"{pod.namespace}/{name}") for name in pod.claims]
        if claims and "PersistentVolumeClaim" not in cluster.kinds:
            yield _NO_CLAIMS
        if any(claim and claim.volume and claim.volume not in cluster.volumes for claim in claims):
            yield "The snapshot lacks these pods' PersistentVolumes. Each is taken to be reachable from any node."
        if "CSINode" not in cluster.kinds and any(volume.driver for volume in bound_volumes(pod, cluster)):
            yield "The snapshot has no CSINodes. Every node is taken to have the driver, and room for the volumes."

    @cached_property
    def _drivers_over_limit(self) -> set[str]:
        """Those of which some node ends the run with more volumes than it may attach."""
        over = set()
        for node, residents in zip(self._state.nodes.list, self._state.residents, strict=True):
            if limits := node.attachments:
                mounting = {pod.template for pod in residents.values() if pod.template.claims}
                attached = {
                    volume.name: volume.driver for pod in mounting for volume in bound_volumes(pod, self._cluster)
                }
                for driver, count in Counter(attached.values()).items():
                    if (limit := limits.get(driver)) is not None and count > limit:
                        over.add(driver)
        return over
