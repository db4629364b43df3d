"""Volcano Jobs, as Volcano's webhook defaults them and its job controller runs them."""

from typing import Annotated

from msgspec import Meta, structs

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest, PodGroup
from scheduler.model.nodes import Resources
from scheduler.model.selectors import Labels
from scheduler.snapshot.builders.metadata import Count, Object, Written
from scheduler.snapshot.builders.templates import ContainerSpec, PodSpec, PodTemplate, Present, Requirements
from scheduler.snapshot.builders.volcano import NetworkTopology
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads import plans
from scheduler.snapshot.workloads.plans import INDEX, ROLE, Context, Plan, Role

_INHERITED = ("volcano.sh/preemptable", "volcano.sh/cooldown-time", "volcano.sh/revocable-zone")
_DEPENDS = "A Volcano Job's tasks are submitted together, though dependsOn holds some back"
_PARTITIONS = "The partitionPolicy of a Volcano Job's task"


class Partitions(Written):
    min_partitions: Count = 0
    partition_size: Count = 0


class Task(Written):
    template: PodTemplate
    name: str = ""
    replicas: Count = 0
    min_available: Count | None = None
    topology_policy: str = ""
    partition_policy: Partitions | None = None
    depends_on: Present | None = None

    @property
    def minimum(self) -> int:
        if self.min_available is not None:
            return self.min_available
        policy = self.partition_policy
        return (policy.min_partitions * policy.partition_size if policy else 0) or self.replicas


class JobVolume(Written):
    volume_claim_name: str = ""


class JobSpec(Written):
    tasks: Annotated[tuple[Task, ...], Meta(min_length=1)]
    scheduler_name: str = ""
    min_available: Count = 0
    queue: str = ""
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None
    volumes: tuple[JobVolume, ...] = ()


class VolcanoJob(Object, kw_only=True):
    spec: JobSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, VolcanoJob)
    meta, spec = written.metadata, written.spec
    tasks = [structs.replace(each, name=each.name or f"default{index}") for index, each in enumerate(spec.tasks)]
    minimum = spec.min_available or sum(each.minimum for each in tasks)
    plans.check_names([each.name for each in tasks], "spec.tasks")
    if minimum > sum(each.replicas for each in tasks) or any(each.minimum > each.replicas for each in tasks):
        raise InputError("minAvailable is more than the replicas, which Volcano refuses", place="spec")

    owner, queue = plans.owner_of(manifest, meta), spec.queue or "default"
    scheduler = spec.scheduler_name or context.scheduler or VOLCANO
    common = {"volcano.sh/job-name": meta.name, "volcano.sh/queue-name": queue}
    roles = [
        Role(
            name=f"{meta.name}-{task.name}-{INDEX}",
            count=task.replicas,
            template=task.template,
            owner=owner,
            scheduler=task.template.spec.scheduler_name or scheduler,
            priority_class=task.template.spec.priority_class_name or spec.priority_class_name,
            labels={**common, **_inherited(meta.labels), ROLE: task.name, "volcano.sh/job-namespace": meta.space},
            annotations={**common, **_inherited(meta.annotations), ROLE: task.name}
            | ({"volcano.sh/numa-topology-policy": task.topology_policy} if task.topology_policy else {}),
            numbered={"volcano.sh/task-index": INDEX},
            claims=tuple(each.volume_claim_name or f"{meta.name}-pvc" for each in spec.volumes),
        )
        for task in tasks
    ]
    gang = PodGroup(
        key=meta.group_key,
        queue=queue,
        priority_class=spec.priority_class_name,
        min_member=minimum,
        min_task_member={each.name: each.minimum for each in tasks},
        min_resources=_min_resources(tasks, minimum, context),
        labels=meta.labels,
        annotations=meta.annotations,
        network_topology=spec.network_topology.build() if spec.network_topology else None,
    )
    assumptions = [_DEPENDS] * any(each.depends_on for each in tasks)
    unmodelled = [_PARTITIONS] * any(each.partition_policy for each in tasks)
    for_volcano = any(context.family(each.scheduler) == VOLCANO for each in roles)
    return Plan(
        roles=roles,
        gang=gang if for_volcano else None,
        waits=for_volcano,
        assumptions=assumptions,
        unmodelled=unmodelled,
    )


def _inherited(entries: Labels) -> dict[str, str]:
    return {key: entries[key] for key in _INHERITED if key in entries}


def _min_resources(tasks: list[Task], minimum: int, context: Context) -> Resources:
    """What `minimum` pods ask, by falling priority, with each task's own minimum first if all of those count."""
    tasks = sorted(tasks, key=lambda each: -context.priority(each.template.spec))
    if minimum < sum(each.minimum for each in tasks):
        shares = [(each, each.replicas) for each in tasks]
    else:
        shares = [(each, each.minimum) for each in tasks] + [(each, each.replicas - each.minimum) for each in tasks]
    counts = plans.first_of((count for _, count in shares), minimum)
    asks = ({**_written_requests(task.template.spec), "pods": 1} for task, _ in shares)
    return plans.total(zip(asks, counts, strict=True))


def _written_requests(spec: PodSpec) -> Resources:
    """The controller sums the template as it is written, so a limit with no request counts for nothing."""

    def bare(containers: tuple[ContainerSpec, ...]) -> tuple[ContainerSpec, ...]:
        return tuple(structs.replace(c, resources=Requirements(requests=c.resources.requests)) for c in containers)

    return plans.requests_of(
        structs.replace(spec, containers=bare(spec.containers), init_containers=bare(spec.init_containers))
    )
