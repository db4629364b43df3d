"""RayClusters, as KubeRay runs them."""

import re
from typing import Any

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest, PodGroup
from scheduler.model.nodes import Resources
from scheduler.model.pods import Owner
from scheduler.model.selectors import Labels
from scheduler.snapshot.builders.metadata import Count, Metadata, Object, Written
from scheduler.snapshot.builders.templates import ContainerSpec, PodTemplate, Requirements
from scheduler.snapshot.kinds import VOLCANO, YUNIKORN
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads import plans, task_groups
from scheduler.snapshot.workloads.plans import INDEX, Context, Plan, Role

_HEAD = "headgroup"
_AUTOSCALER = {"limits": {"cpu": "500m", "memory": "512Mi"}}
_WAITER = {"limits": {"cpu": "200m", "memory": "256Mi"}}
_PASSED_TO_PODS = ("volcano.sh/queue-name", "ray.io/priority-class-name")
_YUNIKORN_LABELS = {"yunikorn.apache.org/app-id": "applicationId", "yunikorn.apache.org/queue": "queue"}


class HeadGroup(Written):
    template: PodTemplate


class WorkerGroup(Written):
    group_name: str
    template: PodTemplate
    replicas: Count = 0
    min_replicas: Count = 0
    max_replicas: Count = 2**31 - 1
    num_of_hosts: Count = 1
    suspend: bool = False

    @property
    def desired(self) -> int:
        return 0 if self.suspend else min(max(self.replicas, self.min_replicas), self.max_replicas) * self.num_of_hosts

    @property
    def least(self) -> int:
        return 0 if self.suspend else self.min_replicas * self.num_of_hosts


class AutoscalerOptions(Written):
    resources: Requirements | None = None


class RayClusterSpec(Written):
    head_group_spec: HeadGroup
    worker_group_specs: tuple[WorkerGroup, ...] = ()
    enable_in_tree_autoscaling: bool = False
    autoscaler_options: AutoscalerOptions | None = None
    suspend: bool = False


class RayCluster(Object, kw_only=True):
    spec: RayClusterSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, RayCluster)
    owner = plans.owner_of(manifest, written.metadata)
    return cluster_plan(written.metadata, owner, written.spec, manifest["spec"], context)


def cluster_plan(meta: Metadata, owner: Owner, spec: RayClusterSpec, source: dict[str, Any], context: Context) -> Plan:
    """`source` is `spec` as it was written."""
    if spec.suspend:
        return plans.SUSPENDED
    head = WorkerGroup(group_name=_HEAD, template=spec.head_group_spec.template, replicas=1, min_replicas=1)
    groups = [head, *spec.worker_group_specs]
    plans.check_names([each.group_name for each in groups], "spec.workerGroupSpecs")
    scheduler = meta.labels.get("ray.io/scheduler-name") or context.scheduler_of(each.template.spec for each in groups)
    family = context.family(scheduler)
    labels, annotations, role_key, gang = {}, {}, "", None

    if family == VOLCANO:
        sizes = [each.least if spec.enable_in_tree_autoscaling else each.desired for each in groups]
        role_key, labels = plans.ROLE, {key: meta.labels[key] for key in _PASSED_TO_PODS if key in meta.labels}
        gang = PodGroup(
            key=f"{meta.space}/ray-{meta.name}-pg",
            queue=meta.labels.get("volcano.sh/queue-name", "default"),
            priority_class=meta.labels.get("ray.io/priority-class-name", ""),
            annotations=meta.annotations,
            network_topology=_network_topology(meta.labels),
            min_member=sum(sizes),
            min_resources=plans.total(zip(map(_asks, groups), sizes, strict=True)),
        )
    elif family == YUNIKORN:
        labels = {label: meta.labels[key] for key, label in _YUNIKORN_LABELS.items() if key in meta.labels}
        if "ray.io/gang-scheduling-enabled" in meta.labels:
            sources = [source["headGroupSpec"], *(source.get("workerGroupSpecs") or ())]
            defined = [
                task_groups.task_group(each.group_name, each.least, _asks(each), raw["template"]["spec"])
                for each, raw in zip(groups, sources, strict=True)
            ]
            written = meta.annotations.get(plans.TASK_GROUPS) or task_groups.annotation(defined)
            role_key, annotations = plans.TASK_GROUP, {plans.TASK_GROUPS: written}

    roles = [
        Role(
            name=f"{meta.name}-head" if each is head else f"{meta.name}-{each.group_name}-worker-{INDEX}",
            count=each.desired,
            template=_with_autoscaler(each.template, spec) if each is head else _with_waiter(each.template),
            owner=owner,
            scheduler=scheduler if family in (VOLCANO, YUNIKORN) else "",
            labels=labels | _ray_labels(meta.name, each.group_name, "head" if each is head else "worker"),
            annotations=annotations | ({role_key: each.group_name} if role_key else {}),
        )
        for each in groups
    ]
    return Plan(roles=roles, gang=gang)


def _asks(group: WorkerGroup) -> Resources:
    """KubeRay sizes a gang by the main containers that were written."""
    return plans.requests_of(structs.replace(group.template.spec, init_containers=(), overhead={}))


def _network_topology(labels: Labels) -> dict[str, Any] | None:
    mode, tier = (labels.get(f"volcano.sh/network-topology-{key}") for key in ("mode", "highest-tier-allowed"))
    if mode is None:
        return None
    if tier is not None and not re.fullmatch(r"[0-9]{1,9}", tier):
        raise InputError(f"{tier!r:.60} is not a tier", place="volcano.sh/network-topology-highest-tier-allowed")
    return {"mode": mode} | ({} if tier is None else {"highestTierAllowed": int(tier)})


def _with_waiter(template: PodTemplate) -> PodTemplate:
    image = template.spec.containers[0].image
    waiter = ContainerSpec(name="wait-gcs-ready", image=image, resources=typed(_WAITER, Requirements))
    return plans.with_init_container(template, waiter)


def _with_autoscaler(template: PodTemplate, spec: RayClusterSpec) -> PodTemplate:
    if not spec.enable_in_tree_autoscaling:
        return template
    given = spec.autoscaler_options.resources if spec.autoscaler_options else None
    containers = template.spec.containers
    added = ContainerSpec(
        name="autoscaler", image=containers[0].image, resources=given or typed(_AUTOSCALER, Requirements)
    )
    return structs.replace(template, spec=structs.replace(template.spec, containers=(*containers, added)))


def _ray_labels(cluster: str, group: str, node_type: str) -> dict[str, str]:
    return {
        "ray.io/cluster": cluster,
        "ray.io/group": group,
        "ray.io/node-type": node_type,
        "ray.io/is-ray-node": "yes",
        "ray.io/identifier": f"{cluster}-{node_type}",
    }
