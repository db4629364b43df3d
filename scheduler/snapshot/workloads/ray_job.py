"""RayJobs, each of which makes a RayCluster."""

from dataclasses import replace

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads.plans import SUSPENDED, Context, Plan, owner_of
from scheduler.snapshot.workloads.ray_cluster import RayClusterSpec, cluster_plan

_SUBMITTER = "A RayJob's submitter pod, which is made once its cluster is ready, is left out"


class RayJobSpec(Written):
    ray_cluster_spec: RayClusterSpec | None = None
    cluster_selector: dict[str, str] = {}
    submission_mode: str = "K8sJobMode"
    suspend: bool = False


class RayJob(Object, kw_only=True):
    spec: RayJobSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, RayJob)
    meta, spec = written.metadata, written.spec
    if spec.suspend:
        return SUSPENDED
    assumptions = [_SUBMITTER] if spec.submission_mode in ("K8sJobMode", "SidecarMode") else []
    if spec.cluster_selector:
        return Plan(assumptions=assumptions)
    if spec.ray_cluster_spec is None:
        raise InputError("it lacks rayClusterSpec or clusterSelector", place="spec")
    source = manifest["spec"]["rayClusterSpec"]
    made = cluster_plan(meta, owner_of(manifest, meta), spec.ray_cluster_spec, source, context)
    return replace(made, assumptions=assumptions)
