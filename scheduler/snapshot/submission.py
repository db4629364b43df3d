"""Submitting manifests to a cluster that already exists."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from scheduler.model.cluster import Manifest
from scheduler.model.nodes import HOSTNAME
from scheduler.model.pods import GROUP_ANNOTATION
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.loader import Loader
from scheduler.workloads.plans import Context
from scheduler.workloads.registry import is_workload

APPLICATION_KEYS = ("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector")
"""The labels and annotations that make pods one YuniKorn application."""

_MEMBERSHIP = (GROUP_ANNOTATION, "podGroupName", *APPLICATION_KEYS)
_SERVER_FIELDS = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "generation")


def submit_to(draft: ClusterDraft, manifests: Iterable[Manifest], context: Context) -> None:
    """Add these objects a second after `draft.now`, with the pods and groups that they lead to, which come last."""
    Loader(draft, context, adding=True).load((as_new(manifest), None) for manifest in manifests)


def context_for(scheduler_name: str, family: str) -> Context:
    """Workloads that name no scheduler get `scheduler_name`. `family` says which scheduler serves it, if known."""
    return Context(scheduler=scheduler_name, families={scheduler_name: family} if family else {})


def as_new(manifest: Manifest) -> Manifest:
    """A copy without the uid, status and node that a cluster gave it, so that `kubectl get` output can be submitted."""
    meta = manifest.get("metadata")
    if not isinstance(meta, dict):
        return manifest
    new = manifest | {"metadata": {key: value for key, value in meta.items() if key not in _SERVER_FIELDS}}
    if meta.get("uid") and manifest.get("kind") != "Node":
        new.pop("status", None)
        if manifest.get("kind") == "Pod" and isinstance(new.get("spec"), dict):
            new["spec"] = {key: value for key, value in new["spec"].items() if key != "nodeName"}
    return new


def copies_of(manifests: Sequence[Manifest], numbers: range, mark: str = "copy") -> Iterator[Manifest]:
    """A copy of each workload, PodGroup and Node for each number, named `copyN-NAME`. Other objects come once."""
    repeated = []
    for manifest in manifests:
        if manifest.get("kind") in ("PodGroup", "Node") or is_workload(manifest):
            repeated.append(manifest)
        else:
            yield manifest
    # The mark goes in front, since Volcano orders a gang's pods by the number that ends their names.
    yield from (_renamed(manifest, f"{mark}{number}-") for number in numbers for manifest in repeated)


def _renamed(manifest: Manifest, prefix: str) -> Manifest:
    """A copy with a name, and a gang or application, of its own."""

    def own(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                key: prefix + entry if key in _MEMBERSHIP and isinstance(entry, str) else own(entry)
                for key, entry in value.items()
            }
        return [own(item) for item in value] if isinstance(value, list) else value

    copy: Manifest = own(manifest)
    if isinstance(meta := copy.get("metadata"), dict):
        meta["name"] = f"{prefix}{meta.get('name') or str(meta.get('generateName', '')).rstrip('-')}"
        if copy.get("kind") == "Node" and isinstance(labels := meta.setdefault("labels", {}), dict):
            labels[HOSTNAME] = meta["name"]
    return copy
