"""What Kubeflow's kinds of job share."""

from collections.abc import Mapping

from msgspec import field, structs

from scheduler.errors import InputError
from scheduler.model.cluster import PodGroup
from scheduler.model.nodes import Resources
from scheduler.snapshot.builders.metadata import Count, Metadata, Quantities, Written
from scheduler.snapshot.builders.templates import PodSpec, PodTemplate, Requirements
from scheduler.snapshot.builders.volcano import counted
from scheduler.snapshot.validation import suggest
from scheduler.snapshot.workloads import plans


class ReplicaSpec(Written):
    template: PodTemplate
    replicas: Count | None = None


class SchedulingPolicy(Written):
    min_available: Count | None = None
    min_resources: Quantities | None = None
    queue: str = ""
    priority_class: str = ""


class RunPolicy(Written):
    suspend: bool = False
    scheduling_policy: SchedulingPolicy = field(default_factory=SchedulingPolicy)


def in_order(replicas: Mapping[str, ReplicaSpec], names: tuple[str, ...], place: str) -> dict[str, ReplicaSpec]:
    """The replica types by their lower-case names, in the order of `names`."""
    lowered = {name.lower(): each for name, each in replicas.items()}
    for name in replicas:
        if name.capitalize() not in names:
            raise InputError(f"{name!r:.60} is not {' or '.join(names)}{suggest(name, names)}", place=place)
    if not lowered:
        raise InputError(f"it lacks {' and '.join(names)}", place=place)
    return {name.lower(): lowered[name.lower()] for name in names if name.lower() in lowered}


def gang(
    meta: Metadata, policy: SchedulingPolicy, roles: list[plans.Role], context: plans.Context, *, merges: bool = False
) -> PodGroup:
    """The job's PodGroup. Its minResources sums the main containers of its first pods by priority.

    Unless the operator `merges` them, a container's limits count only if it requests nothing at all.
    """
    minimum = sum(each.count for each in roles) if policy.min_available is None else policy.min_available
    roles = sorted(roles, key=lambda each: -context.priority(each.template.spec))
    asks = (_asks(each.template.spec, merges) for each in roles)
    summed = plans.total(zip(asks, plans.first_of((each.count for each in roles), minimum), strict=True))
    return PodGroup(
        key=meta.key,
        queue=policy.queue or "default",
        priority_class=policy.priority_class,
        min_member=minimum,
        min_resources=summed if policy.min_resources is None else counted(policy.min_resources),
    )


def _asks(spec: PodSpec, merges: bool) -> Resources:
    containers = tuple(
        structs.replace(each, resources=Requirements(requests=each.resources.requests))
        if each.resources.requests and not merges
        else each
        for each in spec.containers
    )
    return plans.requests_of(structs.replace(spec, containers=containers, init_containers=(), overhead={}))


def role_labels(meta: Metadata, operator: str) -> dict[str, str]:
    return {"training.kubeflow.org/job-name": meta.name, "training.kubeflow.org/operator-name": operator}
