"""PersistentVolumes, PersistentVolumeClaims and StorageClasses."""

from collections.abc import Mapping

from msgspec import field

from scheduler.formats.objects.metadata import ApiStruct, Object
from scheduler.formats.objects.selectors import NodeSelector
from scheduler.model.cluster import PersistentVolume, PersistentVolumeClaim

_DEFAULT = "storageclass.kubernetes.io/is-default-class"


class VolumeAffinity(ApiStruct):
    required: NodeSelector | None = None


class CsiSource(ApiStruct):
    driver: str = ""


class HostPathSource(ApiStruct):
    path: str = ""


class PersistentVolumeSpec(ApiStruct):
    node_affinity: VolumeAffinity = field(default_factory=VolumeAffinity)
    csi: CsiSource = field(default_factory=CsiSource)
    host_path: HostPathSource | None = None


class VolumeObject(Object):
    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)

    def build(self) -> PersistentVolume:
        required = self.spec.node_affinity.required
        return PersistentVolume(
            name=self.metadata.name,
            labels=self.metadata.labels,
            node_terms=required.build() if required else None,
            driver=self.spec.csi.driver,
            host_path=self.spec.host_path is not None,
        )


class StorageClassObject(Object):
    volume_binding_mode: str = "Immediate"


class ClaimSpec(ApiStruct):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()


class ClaimObject(Object):
    spec: ClaimSpec = field(default_factory=ClaimSpec)

    def build(self, classes: Mapping[str, StorageClassObject] | None) -> PersistentVolumeClaim:
        name = self.metadata.annotations.get("volume.beta.kubernetes.io/storage-class", self.spec.storage_class_name)
        waits = None
        if classes is not None:
            if name is None and not self.metadata.uid:
                name = next((key for key in classes if classes[key].metadata.annotations.get(_DEFAULT) == "true"), None)
            found = classes.get(name or "")
            waits = found is not None and found.volume_binding_mode == "WaitForFirstConsumer"
        return PersistentVolumeClaim(
            volume=self.spec.volume_name,
            waits_for_pod=waits,
            single_pod="ReadWriteOncePod" in self.spec.access_modes,
            terminating=self.metadata.deletion_timestamp is not None,
        )
