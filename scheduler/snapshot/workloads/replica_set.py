"""ReplicaSets."""

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders.metadata import Count, Object, Written
from scheduler.snapshot.builders.selectors import LabelSelector
from scheduler.snapshot.builders.templates import PodTemplate
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads.plans import INDEX, Context, Plan, Role, owner_of


class ReplicaSetSpec(Written):
    selector: LabelSelector
    template: PodTemplate
    replicas: Count = 1

    def __post_init__(self) -> None:
        if not self.selector.build().matches(self.template.metadata.labels):
            raise InputError("its selector does not match its template's labels")


class ReplicaSet(Object, kw_only=True):
    spec: ReplicaSetSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, ReplicaSet)
    meta, spec = written.metadata, written.spec
    role = Role(
        name=f"{meta.name}-{INDEX}", count=spec.replicas, template=spec.template, owner=owner_of(manifest, meta)
    )
    return Plan(roles=[role])
