"""What is not modelled, or not in the snapshot, about pods' volumes."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from scheduler.model.attached_volumes import AttachedVolumes, attachment_of, in_tree_attachments, inline_attachments
from scheduler.model.claims import Binding, PodClaim, claims_of
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Template
from scheduler.model.state import State
from scheduler.model.static_volumes import NONE
from scheduler.model.storage import PORTWORX, ClaimSpec, StorageClass
from scheduler.model.volume_bindings import VolumeBindings

_NO_CLAIMS = "The snapshot has no PersistentVolumeClaims. Each is taken to be bound to a volume that any node reaches."
UNKNOWN_CLAIM = (
    "The snapshot does not tell how these pods' unbound claims get a volume: it lacks their StorageClass, their size "
    "or the PersistentVolumes. Each is taken to get one on any node."
)
UNKNOWN_DISK = "The snapshot does not tell which inline disks these pods mount. Conflicts between them are not checked."
IMMEDIATE_TOPOLOGY = (
    "New claims of an Immediate StorageClass get their volumes wherever the provisioner chooses. Each is taken to be "
    "reachable from every node that the class allows."
)
UNKNOWN_CAPACITY = (
    "These pods' CSI driver reports its capacity, but the snapshot has no CSIStorageCapacities. Every node is taken to "
    "have enough."
)
UNKNOWN_DRIVER = (
    "The snapshot lacks these pods' CSIDriver, as do those of earlier releases, so it does not tell whether storage "
    "capacity limits them. Every node is taken to have enough. Take a new snapshot."
)
CONFLICTING = (
    "These pods replace placeholders, which have no volumes, on nodes that their own volumes rule out. They could not "
    "run there, and what follows is not modelled."
)
OVERDRAWN = (
    "This run provisions more than a CSIStorageCapacity reports. The scheduler does not subtract from it, and the "
    "provisioning that would then fail is not modelled."
)
UNKNOWN_TOPOLOGY = (
    "These pods use a volume that the run provisioned for an earlier pod, and the snapshot does not tell which nodes "
    "reach it. All that its class allows are taken to."
)
RELEASED = (
    "An ephemeral volume's claim is deleted with its pod. Its static volume is taken not to become available again."
)
CONTENDED = (
    "Pods that share a claim go to one node until its volume is provisioned. Their bindings race, and the real "
    "scheduler places the losers again, on any node that reaches the volume. Here none loses."
)
NEW_NODES = "The local volumes and storage capacity of added nodes are unknown. They are taken to have none."
STATIC_IMMEDIATE = (
    "The volume controller could bind these pods' new claims to available PersistentVolumes. That is not modelled for "
    "ephemeral volumes, or for replicas that a scale adds."
)
IN_TREE_PORTWORX = (
    "A node refused these pods at Portworx's attach limit, with in-tree Portworx volumes counted. Before Kubernetes "
    "1.36 those count only under the feature gate CSIMigrationPortworx, on nodes whose CSINode lists them as migrated."
)


class Caveats(NamedTuple):
    constraints: list[str]
    assumptions: list[str]
    uncertainties: list[str]


class Volumes:
    def __init__(self, state: State) -> None:
        self._state, self._cluster = state, state.cluster
        self._has_topology = cache(self._ties_volumes_to_nodes)
        self._has_match = cache(self._matches_available_volume)
        self._known: dict[Hashable, Caveats] = {}

    def caveats(self, pod: Template) -> Caveats:
        claims = claims_of(pod, self._state)
        key = self._likeness(pod, claims)
        if (found := self._known.get(key)) is None:
            kinds = self._constraints, self._assumptions, self._uncertainties
            found = self._known[key] = Caveats(*(list(kind(pod, claims)) for kind in kinds))
        return found

    def conflicts(self) -> Iterator[Unmodelled]:
        if (bindings := self._state.opened_ledger(VolumeBindings)) and bindings.conflicting:
            yield Unmodelled(CONFLICTING, tuple(sorted(bindings.conflicting)), decisive=True)

    def _likeness(self, pod: Template, claims: Sequence[PodClaim]) -> Hashable:
        """All that the caveats read of a pod whose claims are bound or wait for it. Any other pod is its own key."""
        if pod.storage or len(claims) != len(pod.claims) or pod in self._refused_for_in_tree_portworx:
            return pod
        key: list[Hashable] = []
        for claim in claims:
            if claim.binding is Binding.BOUND and claim.volume:
                key.append(claim.volume.attachment and claim.volume.attachment[0])
            elif claim.binding is Binding.DELAYED and claim.storage_class:
                bound = self._bindings.bound.get(claim.key)
                use = bound and (bound.contended, bound.static == NONE, bound.placements > 1)
                key.append((claim.storage_class.name, use))
            else:
                return pod
        return tuple(key)

    def _constraints(self, pod: Template, claims: Sequence[PodClaim]) -> Iterator[str]:
        """What is unknown or not modelled, and could keep this pod off a node."""
        if pod.storage and not all(disk.known for disk in pod.storage.disks):
            yield UNKNOWN_DISK
        for wanted in claims:
            storage_class = wanted.storage_class
            if wanted.binding is Binding.UNKNOWN:
                yield UNKNOWN_CLAIM
            elif storage_class and wanted.binding is Binding.IMMEDIATE and self._has_topology(storage_class):
                yield IMMEDIATE_TOPOLOGY
            elif storage_class and wanted.binding is Binding.DELAYED:
                yield from self._of_provisioning(wanted, storage_class)

    def _uncertainties(self, pod: Template, claims: Sequence[PodClaim]) -> Iterator[str]:
        """What is not modelled, and could also give a node to a pod that the run leaves pending."""
        if pod in self._refused_for_in_tree_portworx:
            yield IN_TREE_PORTWORX
        for wanted in claims:
            binding, storage_class = wanted.binding, wanted.storage_class
            if binding is Binding.DELAYED and storage_class:
                yield from [RELEASED] * (storage_class.name in self._released)
                yield from [NEW_NODES] * (storage_class.name in self._cluster.storage.unknown_on_new_nodes)
            elif binding in (Binding.IMMEDIATE, Binding.STUCK) and wanted.key not in self._cluster.claims:
                yield from [STATIC_IMMEDIATE] * self._has_match(wanted.claim.spec)

    def _assumptions(self, pod: Template, claims: Sequence[PodClaim]) -> Iterator[str]:
        """What is assumed of the pod's volumes, mostly because the snapshot lacks the objects."""
        cluster, kinds = self._cluster, self._cluster.kinds
        if "PersistentVolumeClaim" not in kinds and len(set(pod.claims)) > sum(bool(claim.key) for claim in claims):
            yield _NO_CLAIMS
        bound = [found.claim.volume for found in claims if found.binding is Binding.BOUND]
        if not all(map(cluster.volumes.__contains__, bound)):
            yield "The snapshot lacks these pods' PersistentVolumes. Each is taken to be reachable from any node."
        if len(bound) < len(claims):
            yield from self._of_unbound(claims)
        if "CSINode" in kinds and ("VolumeAttachment" in kinds or not self._limited_drivers):
            return
        attached = [attachment_of(claim, "") for claim in claims if _is_provisioned_or_bound(claim)]
        drivers = {volume[0] for volume in (*attached, *inline_attachments(pod)) if volume}
        if drivers and "CSINode" not in kinds:
            yield "The snapshot has no CSINodes. Every node is taken to have the driver, and room for the volumes."
        elif "VolumeAttachment" not in kinds and not drivers.isdisjoint(self._limited_drivers):
            yield "The snapshot has no VolumeAttachments. Only the volumes of a node's pods count against its limit."

    def _of_unbound(self, claims: Sequence[PodClaim]) -> Iterator[str]:
        kinds = self._cluster.kinds
        delayed = [claim.storage_class for claim in claims if claim.binding is Binding.DELAYED and claim.storage_class]
        if delayed and any((bound := self._bindings.bound.get(claim.key)) and bound.contended for claim in claims):
            yield CONTENDED
        is_stuck = any(claim.binding is Binding.STUCK and not claim.claim.uid for claim in claims)
        if (delayed or is_stuck) and "PersistentVolume" not in kinds:
            yield "The snapshot has no PersistentVolumes, so none is taken to be available to an unbound claim."
        if "CSIDriver" not in kinds and any(storage_class.provisions for storage_class in delayed):
            yield "The snapshot has no CSIDrivers. No driver is taken to report its storage capacity."

    def _of_provisioning(self, wanted: PodClaim, storage_class: StorageClass) -> Iterator[str]:
        if not storage_class.provisions:
            return
        if storage_class.provisioner in self._uncaptured_drivers:
            yield UNKNOWN_DRIVER
        if self._cluster.storage.reports_capacity(storage_class):
            if "CSIStorageCapacity" not in self._cluster.kinds:
                yield UNKNOWN_CAPACITY
            elif storage_class.name in self._overdrawn:
                yield OVERDRAWN
        bound = self._bindings.bound.get(wanted.key)
        is_reused = bound and bound.static == NONE and bound.placements > 1
        if is_reused and self._bindings.topology_keys(storage_class) is None:
            yield UNKNOWN_TOPOLOGY

    @cached_property
    def _bindings(self) -> VolumeBindings:
        return self._state.ledger(VolumeBindings).current()

    @cached_property
    def _uncaptured_drivers(self) -> set[str]:
        """The drivers on a real cluster's nodes, if its snapshot has none of the kinds that describe them."""
        cluster = self._cluster
        is_dump = any(manifest["metadata"].get("uid") for manifest in cluster.manifests.get("CSINode", ()))
        is_unknown = is_dump and cluster.kinds.isdisjoint(("CSIDriver", "CSIStorageCapacity", "VolumeAttachment"))
        return set(cluster.storage.topology_keys) - cluster.storage.drivers.keys() if is_unknown else set()

    @cached_property
    def _limited_drivers(self) -> set[str]:
        limits = (limit for node in self._state.nodes.list for limit in (node.attachments or {}).items())
        return {driver for driver, limit in limits if limit is not None}

    @cached_property
    def _refused_for_in_tree_portworx(self) -> set[Template]:
        if PORTWORX not in self._limited_drivers:
            return set()
        templates = {pod.template for pod in (*self._cluster.pods, *self._state.created.values())}
        drivers = {driver for pod in templates for driver, _ in in_tree_attachments(pod, self._cluster)}
        return self._state.ledger(AttachedVolumes).refused_for_portworx if PORTWORX in drivers else set()

    @cached_property
    def _overdrawn(self) -> set[str]:
        """The classes for which the run provisions more than one of their CSIStorageCapacities reports."""
        drawn: Counter[tuple[str, int]] = Counter()
        classes = set()
        for bound in self._bindings.bound.values():
            if bound.static == NONE and (storage_class := bound.claim.storage_class):
                reported = self._bindings.capacity(storage_class)
                if (report := int(reported.report_at[bound.row])) >= 0:
                    drawn[storage_class.name, report] += bound.claim.claim.spec.size or 0
                    capacity = reported.reports[report].capacity
                    if capacity is not None and drawn[storage_class.name, report] > capacity:
                        classes.add(storage_class.name)
        return classes

    @cached_property
    def _released(self) -> set[str]:
        """The classes without a provisioner of which a pod that is gone, or was replaced, had an ephemeral volume."""
        state, storage = self._state, self._cluster.storage
        specs = (
            spec
            for pod in self._cluster.pods
            if pod.template.storage and (pod.recreated or pod.key in state.created or pod.key not in state.pods)
            for spec in pod.template.storage.ephemeral.values()
        )
        classes = filter(None, map(storage.class_of, specs))
        return self._bindings.released | {found.name for found in classes if not found.provisions}

    def _ties_volumes_to_nodes(self, storage_class: StorageClass) -> bool:
        keys, nodes = self._bindings.topology_keys(storage_class), self._state.nodes
        return keys is None or any(len(nodes.domains(key).values) > 1 for key in keys)

    def _matches_available_volume(self, spec: ClaimSpec) -> bool:
        name, volumes = self._cluster.storage.class_name(spec), self._cluster.volumes.values()
        return any(volume.available and volume.storage_class == name and spec.matches(volume) for volume in volumes)


def _is_provisioned_or_bound(claim: PodClaim) -> bool:
    return claim.storage_class is None or claim.storage_class.provisions or claim.binding is Binding.BOUND
