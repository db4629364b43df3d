"""Volumes, claims and their classes."""

from collections.abc import Mapping

from msgspec import field

from scheduler.model.cluster import Claim, Volume
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.builders.selectors import NodeSelector


class VolumeAffinity(Written):
    required: NodeSelector | None = None


class CsiSource(Written):
    driver: str = ""


class HostPathSource(Written):
    path: str = ""


class PersistentVolumeSpec(Written):
    node_affinity: VolumeAffinity = field(default_factory=VolumeAffinity)
    csi: CsiSource = field(default_factory=CsiSource)
    host_path: HostPathSource | None = None


class VolumeObject(Object):
    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)

    def build(self) -> Volume:
        required = self.spec.node_affinity.required
        return Volume(
            name=self.metadata.name,
            labels=self.metadata.labels,
            node_terms=required.build() if required else None,
            driver=self.spec.csi.driver,
            host_path=self.spec.host_path is not None,
        )


class StorageClassObject(Object):
    volume_binding_mode: str = "Immediate"


class ClaimSpec(Written):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()


class ClaimObject(Object):
    spec: ClaimSpec = field(default_factory=ClaimSpec)

    def build(self, classes: Mapping[str, StorageClassObject] | None) -> Claim:
        name = self.metadata.annotations.get("volume.beta.kubernetes.io/storage-class", self.spec.storage_class_name)
        waits = None
        if classes is not None:
            if name is None and not self.metadata.uid:
                name = next((key for key, each in classes.items() if _is_default(each)), None)
            found = classes.get(name or "")
            waits = found is not None and found.volume_binding_mode == "WaitForFirstConsumer"
        return Claim(
            volume=self.spec.volume_name,
            waits_for_pod=waits,
            single_pod="ReadWriteOncePod" in self.spec.access_modes,
            terminating=self.metadata.deletion_timestamp is not None,
        )


def _is_default(storage_class: StorageClassObject) -> bool:
    return storage_class.metadata.annotations.get("storageclass.kubernetes.io/is-default-class") == "true"
