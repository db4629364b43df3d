"""Kubernetes' VolumeRestrictions plugin (`volumerestrictions/volume_restrictions.go`)."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct

from scheduler.framework.interface import Check, Reads, Scope
from scheduler.model.claims import claims_of
from scheduler.model.columns import Mask
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.model.storage import Disk
from scheduler.model.tally import Tally

DISK_CONFLICT = "node(s) had no available disk"
CLAIM_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)


class VolumeRestrictions(Struct, frozen=True):
    """Keep apart pods that mount the same inline disk, and let one pod at a time use a ReadWriteOncePod claim."""

    reads: ClassVar[Reads] = Reads.UNLOCATED_CLAIMS

    def checks(self, pod: Template, state: State) -> Iterator[Check]:
        if pod.storage and (disks := pod.storage.disks):
            mounts = state.ledger(_InlineDisks)
            yield Check(DISK_CONFLICT, lambda at: mounts.free_of(disks)[at], Scope.NODE, resolvable=True)
        if not pod.claims:
            return
        users: dict[Template, int] = {}
        for wanted in claims_of(pod, state):
            if wanted.key and "ReadWriteOncePod" in wanted.claim.spec.access_modes:
                namespace, _, name = wanted.key.partition("/")
                users |= dict.fromkeys(state.templates.by_claim[namespace, name], 1)
        if users:
            tally, everywhere = Tally(state, users, state.nodes.node_domains), state.nodes.everywhere
            yield Check(CLAIM_IN_USE, lambda at: everywhere[at] & tally.is_empty(), Scope.CLUSTER, resolvable=True)


class _InlineDisks:
    """A ledger of the nodes on which each inline disk is mounted."""

    def __init__(self, state: State) -> None:
        self._everywhere = state.nodes.everywhere
        self._mounts: dict[str, Counter[tuple[int, bool]]] = defaultdict(Counter)
        for row, pods in enumerate(state.pods_on_node):
            for pod in pods.values():
                self.shift(pod, row, 1)

    def shift(self, pod: Pod, row: int, sign: int) -> None:
        for disk in pod.template.storage.disks if pod.template.storage else ():
            for name in disk.names:
                self._mounts[name][row, disk.shared] += sign

    def free_of(self, disks: tuple[Disk, ...]) -> Mask:
        """The nodes on which no mount conflicts with these."""
        free = self._everywhere.copy()
        for disk in disks:
            mounts = (mount for name in disk.names for mount, pods in self._mounts[name].items() if pods)
            free[[row for row, shared in mounts if not (shared and disk.shared)]] = False
        return free
