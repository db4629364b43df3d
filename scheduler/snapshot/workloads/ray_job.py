"""RayJobs, each of which makes a RayCluster."""

from dataclasses import replace

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.builders.templates import ContainerSpec, PodSpec, PodTemplate, Requirements
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads.plans import SUSPENDED, Context, Plan, owner_of, requests_of, total
from scheduler.snapshot.workloads.ray_cluster import HeadGroup, RayClusterSpec, cluster_plan

_SUBMITTER = "A RayJob's submitter pod, which is made once its cluster is ready, is left out, as is its placeholder"
_SUBMITTER_SIZE = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


class RayJobSpec(Written):
    ray_cluster_spec: RayClusterSpec | None = None
    cluster_selector: dict[str, str] = {}
    submission_mode: str = "K8sJobMode"
    submitter_pod_template: PodTemplate | None = None
    suspend: bool = False


class RayJob(Object, kw_only=True):
    spec: RayJobSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, RayJob)
    meta, spec = written.metadata, written.spec
    if spec.suspend:
        return SUSPENDED
    assumptions = [_SUBMITTER] if spec.submission_mode == "K8sJobMode" else []
    if spec.cluster_selector:
        return Plan(assumptions=assumptions)
    if spec.ray_cluster_spec is None:
        raise InputError("it lacks rayClusterSpec or clusterSelector", place="spec")
    cluster, head = spec.ray_cluster_spec, spec.ray_cluster_spec.head_group_spec.template
    image = head.spec.containers[0].image
    submitter = ContainerSpec(name="ray-job-submitter", image=image, resources=typed(_SUBMITTER_SIZE, Requirements))
    if spec.submission_mode == "SidecarMode":
        head = structs.replace(head, spec=structs.replace(head.spec, containers=(*head.spec.containers, submitter)))
        cluster = structs.replace(cluster, head_group_spec=HeadGroup(template=head))
    made = cluster_plan(meta, owner_of(manifest, meta), cluster, manifest["spec"]["rayClusterSpec"], context)
    if made.gang and assumptions:
        # The gang is admitted with room for the submitter, which is not one of its members.
        containers = spec.submitter_pod_template.spec.containers if spec.submitter_pod_template else (submitter,)
        asks = total([(made.gang.min_resources or {}, 1), (requests_of(PodSpec(containers=containers)), 1)])
        made = replace(made, gang=structs.replace(made.gang, min_resources=asks))
    return replace(made, assumptions=assumptions)
