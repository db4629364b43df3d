"""What is not modelled, or not in the snapshot, about pods' volumes."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.plugins.volumebinding import bound_volumes

_NO_CLAIMS = "The snapshot has no PersistentVolumeClaims. Each is taken to be bound to a volume that any node reaches."
_UNBOUND = "Unbound claims are taken to get a volume on any node. Storage capacity and topology are not modelled."


class Volumes:
    def __init__(self, state: State, limits_modelled: bool) -> None:
        self._state, self._cluster, self._limits_modelled = state, state.cluster, limits_modelled

    def constraints(self, pod: Template) -> Iterator[str]:
        """Unmodelled volume constraints in the snapshot that could keep this pod off a node."""
        if "inline-disk" in pod.features and not self._limits_modelled:
            yield "Conflicts between pods that mount the same inline disk are not checked."
        claims = (self._cluster.claims.get(f"{pod.namespace}/{name}") for name in pod.claims)
        if any(claim and not claim.volume and claim.waits_for_pod is not False for claim in claims):
            yield _UNBOUND
        drivers = {volume.driver for volume in bound_volumes(pod, self._cluster)}
        if drivers and not self._limits_modelled and drivers & self._drivers_over_limit:
            yield "A node's limit on attached CSI volumes is not checked, and this run exceeds one."

    def assumptions(self, pod: Template) -> Iterator[str]:
        """What is assumed of the pod's volumes, because the snapshot lacks the objects."""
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
        """The CSI drivers whose attachment limit some node exceeds at the end of the run."""
        over = set()
        for node, pods in zip(self._state.nodes.list, self._state.pods_on_node, strict=True):
            if limits := node.attachments:
                mounting = {pod.template for pod in pods.values() if pod.template.claims}
                volumes = (volume for pod in mounting for volume in bound_volumes(pod, self._cluster))
                attached = {volume.name: volume.driver for volume in volumes}
                for driver, count in Counter(attached.values()).items():
                    if (limit := limits.get(driver)) is not None and count > limit:
                        over.add(driver)
        return over
