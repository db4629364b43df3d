"""ReplicaSets."""

from scheduler.allow_lists.workloads import REPLICATED
from scheduler.errors import InputError
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct, Count
from scheduler.formats.objects.selectors import LabelSelector
from scheduler.formats.objects.templates import PodTemplate
from scheduler.model.cluster import Manifest
from scheduler.workloads.base import WorkloadKind
from scheduler.workloads.common import ReplicaController
from scheduler.workloads.plans import INDEX, Context, Plan, Role, owner_of, parse_workload


class ReplicaSetSpec(ApiStruct):
    selector: LabelSelector
    template: PodTemplate
    replicas: Count = 1

    def __post_init__(self) -> None:
        if not self.selector.build().matches(self.template.metadata.labels):
            raise InputError("its selector does not match its template's labels")


def plan(manifest: Manifest, context: Context) -> Plan:
    if "template" not in (manifest.get("spec") or {}):
        # Such a ReplicaSet is given only for its selector, by which the scheduler spreads its pods.
        return Plan()
    meta, spec = parse_workload(manifest, ReplicaSetSpec)
    owner = owner_of(manifest, meta)
    return Plan(roles=[Role(name=f"{meta.name}-{INDEX}", count=spec.replicas, template=spec.template, owner=owner)])


_RESOURCE = Resource("ReplicaSet", "apps/v1", "replicasets")
# `Clone` is the owner that a scenario gives to the clones of a pod that has none.
_OWNERS = ("ReplicationController", "Clone")
KIND = WorkloadKind(_RESOURCE, plan, ReplicaController, REPLICATED, _OWNERS, has_scale=True, made_by_operators=True)
