"""Submitting manifests to a cluster that already exists."""

from collections.abc import Iterable

from scheduler.model.cluster import Cluster, Manifest
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.loading import Loader
from scheduler.snapshot.workloads.plans import Context

_FROM_A_CLUSTER = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "generation")


def submit(cluster: Cluster, manifests: Iterable[Manifest], scheduler_name: str, *, family: str = "") -> Cluster:
    """The cluster a second after `cluster.now`, with these objects and the pods and groups that they lead to.

    New pods and groups come last. Workloads that name no scheduler get `scheduler_name`. `family` says which
    scheduler that is (`volcano`, `kube-scheduler` or `yunikorn`), where its name does not.
    """
    draft = Draft(cluster)
    submit_to(draft, manifests, context_for(scheduler_name, family))
    return draft.freeze()


def submit_to(draft: Draft, manifests: Iterable[Manifest], context: Context) -> None:
    Loader(draft, context, adding=True).load(map(as_new, manifests))


def context_for(scheduler_name: str, family: str) -> Context:
    return Context(scheduler=scheduler_name, families={scheduler_name: family} if family else {})


def as_new(manifest: Manifest) -> Manifest:
    """An object without what a cluster gave it, so that one copied from `kubectl get` is created anew."""
    meta = manifest.get("metadata")
    if not isinstance(meta, dict):
        return manifest
    new = manifest | {"metadata": {key: value for key, value in meta.items() if key not in _FROM_A_CLUSTER}}
    if meta.get("uid") and manifest.get("kind") != "Node":
        new.pop("status", None)
        if manifest.get("kind") == "Pod" and isinstance(new.get("spec"), dict):
            new["spec"] = {key: value for key, value in new["spec"].items() if key != "nodeName"}
    return new
