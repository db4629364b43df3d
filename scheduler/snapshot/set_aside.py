"""Objects of a real cluster that cannot be read. Each is set aside by name, so that the rest of its dump loads."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import field

from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest, Unmodelled
from scheduler.model.pods import GROUP_ANNOTATION
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.kinds import VOLCANO, Resource, note
from scheduler.snapshot.validation import title, typed

SET_ASIDE = "SetAside"
"""The kind of a note whose name is the title of such an object, and its key in `Cluster.manifests`."""

# The API server decodes its own kinds into typed fields, so it cannot have written a value of another type.
_EDITED = re.compile(r"expected .*, got |expected a time|.* is not a quantity|it lacks")
# Their pods are in the dump, or they only refine a score.
_WITHOUT_EFFECT = frozenset(
    {
        *("Service", "ReplicationController", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"),
        *("AscendJob", "PyTorchJob", "MPIJob", "RayCluster", "RayJob", "SparkApplication", "PodMetrics"),
    }
)
_VOLCANO_ONLY = frozenset({"Queue", "PodGroup", "Numatopology", "HyperNode", "NodeMetrics"})


class SetAsideSpec(Written, omit_defaults=True):
    cause: str = ""
    ended: bool = False
    busy: bool = False
    """Whether a PodGroup holds room in its queue or waits for a controller's pods, even with no pod of its own."""


class SetAsideNote(Object):
    spec: SetAsideSpec = field(default_factory=SetAsideSpec)

    def manifest(self) -> Manifest:
        return note(SET_ASIDE, self.metadata.name) | {"spec": msgspec.to_builtins(self.spec)}


def set_aside_note(manifest: Manifest, resource: Resource, error: InputError) -> Manifest | None:
    """The note that takes an object's place. None if someone wrote or edited it, and so can mend it."""
    meta, status = manifest.get("metadata"), manifest.get("status")
    if not isinstance(meta, dict) or not meta.get("uid") or not meta.get("name"):
        return None
    if not resource.optional and _EDITED.match(error.cause):
        return None
    phase = status.get("phase") if isinstance(status, dict) else None
    busy = phase == "Inqueue" or bool(meta.get("ownerReferences")) or _reserves(manifest.get("spec"))
    spec = SetAsideSpec(
        cause=f"{error!s:.400}",
        ended=phase in ("Succeeded", "Failed", "Completed"),
        busy=resource.kind == "PodGroup" and busy,
    )
    return note(SET_ASIDE, title(manifest)) | {"spec": msgspec.to_builtins(spec)}


def set_aside_entries(cluster: Cluster, scheduler: str = "") -> Iterator[Unmodelled]:
    """An entry for each object, decisive if it could change an outcome under this scheduler or, with none, any."""
    if not (notes := cluster.manifests.get(SET_ASIDE)):
        return
    used = _in_use(cluster)
    for manifest in notes:
        aside = typed(manifest, SetAsideNote)
        kind, _, key = aside.metadata.name.partition(" ")
        if aside.spec.ended or kind in _WITHOUT_EFFECT or (kind in _VOLCANO_ONLY and scheduler not in ("", VOLCANO)):
            decisive = False
        elif kind in ("PodGroup", "PersistentVolume", "PersistentVolumeClaim"):
            decisive = aside.spec.busy or (kind, key) in used
        elif kind in ("PodDisruptionBudget", "ResourceQuota", "LimitRange"):
            decisive = ("Namespace", key.partition("/")[0]) in used
        else:
            decisive = True
        yield Unmodelled(f"{aside.metadata.name} cannot be read, and is set aside: {aside.spec.cause}", (), decisive)


def _in_use(cluster: Cluster) -> set[tuple[str, str]]:
    """The kind and key of each object that an unfinished pod depends on."""
    used = set()
    for pod in cluster.pods:
        if not pod.finished:
            namespace = pod.template.namespace
            used |= {("Namespace", namespace), ("PodGroup", f"{namespace}/{pod.annotations.get(GROUP_ANNOTATION)}")}
            for key in (f"{namespace}/{name}" for name in pod.template.claims):
                used.add(("PersistentVolumeClaim", key))
                if claim := cluster.claims.get(key):
                    used.add(("PersistentVolume", claim.volume))
    return used


def _reserves(spec: Any) -> bool:
    amounts = spec.get("minResources") if isinstance(spec, dict) else None
    return isinstance(amounts, dict) and any(re.match(r"\+?[0.]*[1-9]", str(amount)) for amount in amounts.values())
