"""The volumes that each node has attached, which count against its CSINode's limits."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from scheduler.model.claims import Binding, PodClaim, PodClaims, pod_claims
from scheduler.model.cluster import Cluster
from scheduler.model.columns import Columns
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.model.storage import MIGRATED_DRIVERS, VolumeId
from scheduler.model.volume_bindings import VolumeBindings, uses_claims

K = TypeVar("K")


def attachment_of(wanted: PodClaim, own_handle: str) -> VolumeId | None:
    """As in `getCSIDriverInfo`, a claim without a volume counts as one of its class's provisioner."""
    if wanted.volume:
        return wanted.volume.attachment
    return (wanted.storage_class.driver, wanted.key or own_handle) if wanted.storage_class else None


def inline_attachments(pod: Template) -> set[VolumeId]:
    return {disk.attachment for disk in pod.storage.disks if disk.attachment} if pod.storage else set()


def in_tree_attachments(pod: Template, cluster: Cluster, key: str = "") -> set[VolumeId]:
    """The pod's volumes that count for a CSI driver only by migration. `key` tells apart the pods of one template."""
    found = inline_attachments(pod)
    for index, wanted in enumerate(pod_claims(pod, cluster)):
        volume, storage_class = wanted.volume, wanted.storage_class
        is_in_tree = not volume.driver if volume else storage_class and storage_class.provisioner in MIGRATED_DRIVERS
        if is_in_tree and (attachment := attachment_of(wanted, f"{key}/new/{index}")):
            found.add(attachment)
    return found


class AttachedVolumes:
    """A ledger of the distinct volumes of each node's pods, and of its VolumeAttachments.

    A VolumeAttachment outlasts a pod's removal in a dry run, and its eviction. It ends when the pod is gone.
    """

    def __init__(self, state: State) -> None:
        self._state, self._bindings, self._claims = state, state.ledger(VolumeBindings), state.ledger(PodClaims)
        self._of_pods, self._with_attachments = (Columns(lambda _: np.zeros(len(state.nodes))) for _ in range(2))
        self._users: dict[VolumeId, dict[int, int]] = defaultdict(dict)
        self._holders: dict[tuple[VolumeId, int], int] = {}
        """How many VolumeAttachments keep the volume on the row, whether or not a pod uses it there."""
        self.refused_for_portworx: set[Template] = set()
        """The pods that some node refused at Portworx's limit, in a release that may not count in-tree volumes."""
        self._held: dict[str, list[VolumeId]] = {}
        self._leaving: dict[str, tuple[int, list[VolumeId]]] = {}
        self._attachments: set[tuple[VolumeId, int]] = set()
        for attachment in state.cluster.storage.attachments.values():
            if (row := state.nodes.row.get(attachment.node)) is not None:
                self._attachments.add((attachment.volume, row))
                self._hold([] if attachment.in_use else [attachment.volume], row, 1)
        self._attaching = {driver for (driver, _), _ in self._attachments}
        for row, pods in enumerate(state.pods_on_node):
            for pod in pods.values():
                self.shift(pod, row, 1)
        for key, row in state.evicted.items():
            self.shift(state.pods[key], row, 1)
            self.shift(state.pods[key], row, -1)

    def counts(self, *, with_attachments: bool) -> Columns:
        """How many volumes each node has, by driver."""
        if self._leaving:
            state = self._state
            for key in [key for key in self._leaving if key not in state.where and key not in state.evicted]:
                self._detach(key)
        return self._with_attachments if with_attachments else self._of_pods

    def rows_using(self, volume: VolumeId) -> list[int]:
        return list(self._users.get(volume, ()))

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        if not uses_claims(pod.template):
            return
        if sign > 0:
            self._detach(pod.key)
            volumes = self._held[pod.key] = self._volumes(pod)
        else:
            volumes = self._held.pop(pod.key)
            if lasting := [volume for volume in volumes if self._has_attachment(pod, volume, row)]:
                self._leaving[pod.key] = row, lasting
                self._hold(lasting, row, 1)
        for volume in volumes:
            if _is_first_or_last(self._users[volume], row, sign):
                self._of_pods[volume[0]][row] += sign
                if (volume, row) not in self._holders:
                    self._with_attachments[volume[0]][row] += sign

    def _has_attachment(self, pod: Pod, volume: VolumeId, row: int) -> bool:
        """A pod that starts during the run has one if the snapshot shows that its driver uses them."""
        if pod.started is not None and pod.started > self._state.cluster.now:
            return volume[0] in self._attaching
        return bool(pod.node) and (volume, row) in self._attachments

    def _detach(self, pod: str) -> None:
        if pod in self._leaving:
            row, volumes = self._leaving.pop(pod)
            self._hold(volumes, row, -1)

    def _hold(self, volumes: Iterable[VolumeId], row: int, sign: int) -> None:
        for volume in volumes:
            if _is_first_or_last(self._holders, (volume, row), sign) and row not in self._users.get(volume, ()):
                self._with_attachments[volume[0]][row] += sign

    def _volumes(self, pod: Pod) -> list[VolumeId]:
        claims = self._claims.of(pod.template)
        found: set[VolumeId | None] = {*inline_attachments(pod.template)} if pod.template.storage else set()
        delayed = [claim for claim in claims if claim.binding is Binding.DELAYED]
        if delayed and (bound := self._bindings.current().volumes_of(pod.key)):
            found.update([entry.volume.attachment for entry in bound])
            claims = [claim for claim in claims if claim.binding is not Binding.DELAYED]
        for index, claim in enumerate(claims):
            found.add(claim.volume.attachment if claim.volume else attachment_of(claim, f"{pod.key}/new/{index}"))
        return list(filter(None, found))


def _is_first_or_last(counts: dict[K, int], key: K, sign: int) -> bool:
    """Add `sign` to a count, which is dropped at 0. Return whether it was 0 or has become 0."""
    count = counts[key] = counts.get(key, 0) + sign
    if not count:
        del counts[key]
    return count == (sign > 0)
