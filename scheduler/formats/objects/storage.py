"""PersistentVolumes, their claims and claim templates, and the kinds of storage.k8s.io."""

from functools import lru_cache
from typing import Any, Literal

from msgspec import field, structs

from scheduler.formats.objects.disks import DiskSources
from scheduler.formats.objects.metadata import ApiStruct, Metadata, Object, Quantities, to_resources
from scheduler.formats.objects.selectors import LabelSelector, NodeSelector, selector_of
from scheduler.formats.validation import Quantity
from scheduler.model.selectors import NodeSelectorTerm, Requirement
from scheduler.model.storage import (
    ClaimSpec,
    CsiDriver,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageCapacity,
    StorageClass,
)

_CLASS = "volume.beta.kubernetes.io/storage-class"
_DEFAULT = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"

VolumeMode = Literal["", "Filesystem", "Block"]


class Status(ApiStruct):
    phase: str = ""


class VolumeAffinity(ApiStruct):
    required: NodeSelector | None = None


class CsiSource(ApiStruct):
    driver: str = ""
    volume_handle: str = ""


class HostPathSource(ApiStruct):
    path: str = ""


class ClaimReference(ApiStruct):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class PersistentVolumeSpec(DiskSources):
    node_affinity: VolumeAffinity = field(default_factory=VolumeAffinity)
    csi: CsiSource = field(default_factory=CsiSource)
    host_path: HostPathSource | None = None
    capacity: Quantities = {}
    access_modes: tuple[str, ...] = ()
    storage_class_name: str = ""
    volume_attributes_class_name: str | None = None
    volume_mode: VolumeMode | None = None
    claim_ref: ClaimReference | None = None


class VolumeObject(Object):
    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)
    status: Status = field(default_factory=Status)

    def build(self) -> PersistentVolume:
        meta, spec = self.metadata, self.spec
        required, claim, disk = spec.node_affinity.required, spec.claim_ref, spec.disk()
        csi = (spec.csi.driver, spec.csi.volume_handle or meta.name) if spec.csi.driver else None
        return PersistentVolume(
            name=meta.name,
            labels=meta.labels,
            node_terms=_shared(required.build()) if required else None,
            driver=spec.csi.driver,
            attachment=disk.attachment if disk else csi,
            host_path=spec.host_path is not None,
            storage_class=meta.annotations.get(_CLASS, spec.storage_class_name),
            size=_bytes(spec.capacity.get("storage")) or 0,
            access_modes=_mode_set(spec.access_modes),
            block=spec.volume_mode == "Block",
            attributes_class=spec.volume_attributes_class_name or "",
            available=claim is None and self.status.phase in ("", "Available"),
            terminating=meta.deletion_timestamp is not None,
            claim=f"{claim.namespace}/{claim.name}" if claim else "",
            claim_uid=claim.uid if claim else "",
        )


class ClaimResources(ApiStruct):
    requests: Quantities = {}


class PersistentVolumeClaimSpec(ApiStruct):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()
    resources: ClaimResources = field(default_factory=ClaimResources)
    selector: LabelSelector | None = None
    volume_attributes_class_name: str | None = None
    volume_mode: VolumeMode | None = None

    def build(self, meta: Metadata) -> ClaimSpec:
        return ClaimSpec(
            storage_class=meta.annotations.get(_CLASS, self.storage_class_name),
            size=_bytes(self.resources.requests.get("storage")),
            access_modes=self.access_modes,
            block=self.volume_mode == "Block",
            attributes_class=self.volume_attributes_class_name or "",
            selector=selector_of(self.selector),
        )


class ClaimTemplate(ApiStruct):
    metadata: Metadata = field(default_factory=Metadata)
    spec: PersistentVolumeClaimSpec = field(default_factory=PersistentVolumeClaimSpec)

    def build(self) -> ClaimSpec:
        return structs.replace(self.spec.build(self.metadata), volume=self.spec.volume_name)


class EphemeralSource(ApiStruct):
    volume_claim_template: ClaimTemplate = field(default_factory=ClaimTemplate)


class ClaimObject(Object):
    spec: PersistentVolumeClaimSpec = field(default_factory=PersistentVolumeClaimSpec)
    status: Status = field(default_factory=Status)

    def build(self) -> PersistentVolumeClaim:
        meta, phase = self.metadata, self.status.phase
        return PersistentVolumeClaim(
            spec=_shared(self.spec.build(meta)),
            uid=meta.uid,
            volume=self.spec.volume_name,
            pending=bool(meta.uid) and phase == "Pending" and _BIND_COMPLETED not in meta.annotations,
            lost=phase == "Lost",
            selected_node=meta.annotations.get(_SELECTED_NODE, ""),
            terminating=meta.deletion_timestamp is not None,
        )


class TopologyRequirement(ApiStruct):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(ApiStruct):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()

    def build(self) -> NodeSelectorTerm:
        return NodeSelectorTerm(
            tuple(Requirement(rule.key, "In", rule.values) for rule in self.match_label_expressions)
        )


class ClassParameters(ApiStruct):
    driver: str | None = field(default=None, name="csi.storage.k8s.io/csi-driver-name")


class StorageClassObject(Object):
    provisioner: str = ""
    parameters: ClassParameters = field(default_factory=ClassParameters)
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    def build(self, now: float) -> StorageClass:
        meta = self.metadata
        return StorageClass(
            name=meta.name,
            provisioner=self.provisioner,
            named_driver=self.parameters.driver,
            waits_for_pod=self.volume_binding_mode == "WaitForFirstConsumer",
            topologies=tuple(term.build() for term in self.allowed_topologies) or None,
            default=any(meta.annotations.get(key) == "true" for key in _DEFAULT),
            created=meta.created(now),
        )


class CsiDriverSpec(ApiStruct):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CsiDriverObject(Object):
    spec: CsiDriverSpec = field(default_factory=CsiDriverSpec)

    def build(self) -> CsiDriver:
        spec = self.spec
        return CsiDriver(
            reports_capacity=spec.storage_capacity, required_on_node=spec.prevent_pod_scheduling_if_missing
        )


class StorageCapacityObject(Object):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    def build(self) -> StorageCapacity:
        return StorageCapacity(
            storage_class=self.storage_class_name,
            nodes=selector_of(self.node_topology),
            capacity=_bytes(self.capacity),
            largest_volume=_bytes(self.capacity if self.maximum_volume_size is None else self.maximum_volume_size),
        )


class AttachmentSource(ApiStruct):
    persistent_volume_name: str = ""


class AttachmentSpec(ApiStruct):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = field(default_factory=AttachmentSource)


class AttachmentObject(Object):
    spec: AttachmentSpec = field(default_factory=AttachmentSpec)


@lru_cache(maxsize=256)
def _bytes(quantity: Quantity | None) -> int | None:
    return None if quantity is None else to_resources({"storage": quantity})["storage"]


@lru_cache(maxsize=16384)
def _shared(value: Any) -> Any:
    """One object for equal values."""
    return value


@lru_cache(maxsize=64)
def _mode_set(modes: tuple[str, ...]) -> frozenset[str]:
    return frozenset(modes)
