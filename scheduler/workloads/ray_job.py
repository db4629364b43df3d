"""RayJobs, each of which makes a RayCluster."""

from dataclasses import replace

from msgspec import structs

from scheduler.allow_lists.filters import only
from scheduler.allow_lists.metadata import object_with
from scheduler.allow_lists.pods import POD_TEMPLATE
from scheduler.allow_lists.workloads import RAY_CLUSTER_SPEC, RAY_STATUS
from scheduler.errors import InputError
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct
from scheduler.formats.objects.templates import ContainerSpec, PodSpec, PodTemplate, Requirements
from scheduler.formats.validation import parse_as
from scheduler.model.cluster import Manifest
from scheduler.workloads.base import WorkloadKind
from scheduler.workloads.plans import (
    SUSPENDED,
    Context,
    Plan,
    owner_of,
    parse_workload,
    requests_of,
    sum_resources,
    with_container,
)
from scheduler.workloads.ray_cluster import HeadGroup, RayClusterController, RayClusterSpec, cluster_plan

_SUBMITTER = "A RayJob's submitter pod, which is planned once its cluster is ready, is left out, as is its placeholder"
_SUBMITTER_SIZE = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


class RayJobSpec(ApiStruct):
    ray_cluster_spec: RayClusterSpec | None = None
    cluster_selector: dict[str, str] = {}
    submission_mode: str = "K8sJobMode"
    submitter_pod_template: PodTemplate | None = None
    suspend: bool = False


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = parse_workload(manifest, RayJobSpec)
    if spec.suspend:
        return SUSPENDED
    assumptions = [_SUBMITTER] if spec.submission_mode == "K8sJobMode" else []
    if spec.cluster_selector:
        return Plan(assumptions=assumptions)
    if spec.ray_cluster_spec is None:
        raise InputError("it lacks rayClusterSpec or clusterSelector", place="spec")
    cluster, head = spec.ray_cluster_spec, spec.ray_cluster_spec.head_group_spec.template
    image = head.spec.containers[0].image
    submitter = ContainerSpec(name="ray-job-submitter", image=image, resources=parse_as(_SUBMITTER_SIZE, Requirements))
    if spec.submission_mode == "SidecarMode":
        cluster = structs.replace(cluster, head_group_spec=HeadGroup(template=with_container(head, submitter)))
    planned = cluster_plan(meta, owner_of(manifest, meta), cluster, manifest["spec"]["rayClusterSpec"], context)
    if planned.gang and assumptions:
        # The gang is admitted with room for the submitter, which is not one of its members.
        containers = spec.submitter_pod_template.spec.containers if spec.submitter_pod_template else (submitter,)
        parts = [(planned.gang.min_resources or {}, 1), (requests_of(PodSpec(containers=containers)), 1)]
        planned = replace(planned, gang=structs.replace(planned.gang, min_resources=sum_resources(parts)))
    return replace(planned, assumptions=assumptions)


_KEPT_SPEC = only(
    "clusterSelector submissionMode suspend managedBy backoffLimit activeDeadlineSeconds shutdownAfterJobFinishes"
    " ttlSecondsAfterFinished preRunningDeadlineSeconds deletionStrategy",
    rayClusterSpec=RAY_CLUSTER_SPEC,
    submitterPodTemplate=POD_TEMPLATE,
)
_ALLOW_LIST = object_with(spec=_KEPT_SPEC, status=RAY_STATUS)
KIND = WorkloadKind(Resource("RayJob", "ray.io/v1", "rayjobs", optional=True), plan, RayClusterController, _ALLOW_LIST)
