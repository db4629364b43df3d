"""The kinds of object that a snapshot holds, and the commands that dump them."""

from collections.abc import Mapping
from typing import NamedTuple

from scheduler.model.cluster import Manifest

VOLCANO, KUBE, YUNIKORN = "volcano", "kube-scheduler", "yunikorn"

# Notes that `read` leaves among a snapshot's objects. The version is that of their stored form.
NOTE_VERSION = "weighbridge/v1"
LISTED = "Listed"
"""Its name is a kind that was listed in full, though the list may have been empty."""
SERVER_VERSION = "ServerVersion"
"""Its name is the version of the API server that the snapshot was captured from."""
UNREAD = "Unread"
"""Its name is the title of a workload manifest of a kind that we cannot turn into pods."""


class Resource(NamedTuple):
    """An API resource that we read."""

    kind: str
    api_version: str
    plural: str
    namespaced: bool = True
    optional: bool = False
    """Whether a cluster may not serve it."""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def name(self) -> str:
        """As kubectl and RBAC messages give it: `queues.scheduling.volcano.sh`."""
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def path(self) -> str:
        """Where the API server lists it, across all namespaces."""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.plural}"


RESOURCES = (
    Resource("Node", "v1", "nodes", namespaced=False),
    Resource("Pod", "v1", "pods"),
    Resource("Namespace", "v1", "namespaces", namespaced=False),
    Resource("Service", "v1", "services"),
    Resource("ConfigMap", "v1", "configmaps"),
    Resource("PersistentVolume", "v1", "persistentvolumes", namespaced=False),
    Resource("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
    Resource("ReplicationController", "v1", "replicationcontrollers"),
    Resource("ResourceQuota", "v1", "resourcequotas"),
    Resource("LimitRange", "v1", "limitranges"),
    Resource("Deployment", "apps/v1", "deployments"),
    Resource("ReplicaSet", "apps/v1", "replicasets"),
    Resource("StatefulSet", "apps/v1", "statefulsets"),
    Resource("DaemonSet", "apps/v1", "daemonsets"),
    Resource("Job", "batch/v1", "jobs"),
    Resource("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets"),
    Resource("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", namespaced=False),
    Resource("StorageClass", "storage.k8s.io/v1", "storageclasses", namespaced=False),
    Resource("CSINode", "storage.k8s.io/v1", "csinodes", namespaced=False),
    Resource("NodeMetrics", "metrics.k8s.io/v1beta1", "nodes", namespaced=False, optional=True),
    Resource("PodMetrics", "metrics.k8s.io/v1beta1", "pods", optional=True),
    Resource("Queue", "scheduling.volcano.sh/v1beta1", "queues", namespaced=False, optional=True),
    Resource("PodGroup", "scheduling.volcano.sh/v1beta1", "podgroups", optional=True),
    Resource("Job", "batch.volcano.sh/v1alpha1", "jobs", optional=True),
    Resource("Numatopology", "nodeinfo.volcano.sh/v1alpha1", "numatopologies", namespaced=False, optional=True),
    Resource("HyperNode", "topology.volcano.sh/v1alpha1", "hypernodes", namespaced=False, optional=True),
    Resource("AscendJob", "mindxdl.gitee.com/v1", "ascendjobs", optional=True),
    Resource("PyTorchJob", "kubeflow.org/v1", "pytorchjobs", optional=True),
    Resource("MPIJob", "kubeflow.org/v2beta1", "mpijobs", optional=True),
    Resource("RayCluster", "ray.io/v1", "rayclusters", optional=True),
    Resource("RayJob", "ray.io/v1", "rayjobs", optional=True),
    Resource("SparkApplication", "sparkoperator.k8s.io/v1beta2", "sparkapplications", optional=True),
)

_BY_GROUP = {(each.group, each.kind): each for each in RESOURCES}
_BY_KIND = {each.kind: each for each in reversed(RESOURCES)}


def resource_of(manifest: Manifest) -> Resource | None:
    """None for a kind that we don't read, such as another group's `Node` or `PodGroup`."""
    kind, api_version = manifest.get("kind"), manifest.get("apiVersion")
    if not isinstance(kind, str):
        return None
    if not api_version:
        return _BY_KIND.get(kind)
    return _BY_GROUP.get((str(api_version).rpartition("/")[0], kind))


def note(kind: str, name: str) -> Manifest:
    return {"apiVersion": NOTE_VERSION, "kind": kind, "metadata": {"name": name}}


def _command(*extra: str) -> str:
    # kubectl prints nothing if one resource is not served, so only those that are sure to be are named.
    names = [each.plural if each.kind != "Job" else each.name for each in RESOURCES if not each.optional]
    return f"kubectl get {','.join([*names, *extra])} --all-namespaces -o json > snapshot.json"


KUBECTL_COMMANDS: Mapping[str, str] = {
    VOLCANO: _command(
        "queues.scheduling.volcano.sh",
        "podgroups.scheduling.volcano.sh",
        "jobs.batch.volcano.sh",
        "numatopologies.nodeinfo.volcano.sh",
    ),
    KUBE: _command(),
    YUNIKORN: _command(),
}

EXTRA_COMMANDS: Mapping[str, str] = {
    "Real use, if metrics-server runs": (
        "kubectl get nodes.metrics.k8s.io,pods.metrics.k8s.io --all-namespaces -o json > metrics.json"
    ),
    "Network topology, from Volcano 1.12": "kubectl get hypernodes.topology.volcano.sh -o json > hypernodes.json",
}
