"""Workload manifests, and the pods and gangs that their controllers would make. One kind a file."""

from collections.abc import Callable

from scheduler import limits
from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import resource_of
from scheduler.snapshot.workloads import (
    ascend_job,
    deployment,
    job,
    mpi_job,
    pytorch_job,
    ray_cluster,
    ray_job,
    replica_set,
    spark_application,
    stateful_set,
    volcano_job,
)
from scheduler.snapshot.workloads.plans import Context, Plan

_PLANNERS: dict[str, Callable[[Manifest, Context], Plan]] = {
    "deployments.apps": deployment.plan,
    "replicasets.apps": replica_set.plan,
    "statefulsets.apps": stateful_set.plan,
    "jobs.batch": job.plan,
    "jobs.batch.volcano.sh": volcano_job.plan,
    "ascendjobs.mindxdl.gitee.com": ascend_job.plan,
    "pytorchjobs.kubeflow.org": pytorch_job.plan,
    "mpijobs.kubeflow.org": mpi_job.plan,
    "rayclusters.ray.io": ray_cluster.plan,
    "rayjobs.ray.io": ray_job.plan,
    "sparkapplications.sparkoperator.k8s.io": spark_application.plan,
}


def plan_of(manifest: Manifest, context: Context) -> Plan | None:
    """None if it is not a workload that we can turn into pods."""
    resource = resource_of(manifest)
    if resource is None or resource.name not in _PLANNERS:
        return None
    if resource.kind == "ReplicaSet" and "template" not in (manifest.get("spec") or {}):
        # It is there only for its selector, which spreads the pods that it owns.
        return Plan()
    plan = _PLANNERS[resource.name](manifest, context)
    limits.REPLICAS.check(sum(each.count for each in plan.roles))
    return plan


def makes_pods(value: object) -> bool:
    """Whether there is a pod spec anywhere in a manifest."""
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(makes_pods, value.values()))
    return isinstance(value, list) and any(map(makes_pods, value))
