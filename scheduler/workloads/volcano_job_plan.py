"""A Volcano Job's manifest, and the pods and PodGroup that its controller makes of it."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, structs

from scheduler import limits
from scheduler.admission.resource_quota import written_usage
from scheduler.errors import InputError
from scheduler.formats.objects.metadata import ApiStruct, Count
from scheduler.formats.objects.storage import ClaimTemplate, PersistentVolumeClaimSpec
from scheduler.formats.objects.templates import SPEC_KEY, PodSpec, PodTemplate, Present
from scheduler.formats.objects.volcano import NetworkTopology
from scheduler.model.annotations import COOLDOWN, PREEMPTABLE, REVOCABLE_ZONE, TASK_SPEC
from scheduler.model.cluster import Manifest, PodGroup, SubGroupPolicy
from scheduler.model.nodes import Resources
from scheduler.model.scheduler_names import VOLCANO
from scheduler.model.selectors import Labels, Selector
from scheduler.workloads import plans
from scheduler.workloads.plans import INDEX, Context, Plan, Role

_INHERITED = (PREEMPTABLE, COOLDOWN, REVOCABLE_ZONE)
_DEPENDS = "A Volcano Job's tasks are submitted together, though dependsOn holds some back"
PARTITION_ID = "volcano.sh/partition-id"


class Partitions(ApiStruct):
    min_partitions: Count = 0
    partition_size: Count = 0
    total_partitions: Count = 0
    network_topology: NetworkTopology | None = None


class Task(ApiStruct):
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


class JobVolume(ApiStruct):
    volume_claim_name: str = ""
    volume_claim: PersistentVolumeClaimSpec | None = None


class JobSpec(ApiStruct):
    tasks: Annotated[tuple[Task, ...], Meta(min_length=1)]
    scheduler_name: str = ""
    min_available: Count = 0
    queue: str = ""
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None
    volumes: tuple[JobVolume, ...] = ()


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = plans.parse_workload(manifest, JobSpec)
    tasks = [structs.replace(task, name=task.name or f"default{index}") for index, task in enumerate(spec.tasks)]
    minimum = spec.min_available or sum(task.minimum for task in tasks)
    plans.check_names([task.name for task in tasks], "spec.tasks")
    if minimum > sum(task.replicas for task in tasks) or any(task.minimum > task.replicas for task in tasks):
        raise InputError("minAvailable is more than the replicas, which Volcano refuses", place="spec")

    owner, namespace, queue = plans.owner_of(manifest, meta), meta.effective_namespace, spec.queue or "default"
    scheduler = spec.scheduler_name or context.scheduler or VOLCANO
    common = {"volcano.sh/job-name": meta.name, "volcano.sh/queue-name": queue}
    roles = [
        Role(
            name=f"{meta.name}-{task.name}-{INDEX}",
            count=count,
            first=first,
            template=task.template,
            owner=owner,
            scheduler=task.template.spec.scheduler_name or scheduler,
            priority_class=task.template.spec.priority_class_name or spec.priority_class_name,
            labels={**common, **_inherited(meta.labels), TASK_SPEC: task.name, "volcano.sh/job-namespace": namespace}
            | partition,
            annotations={**common, **_inherited(meta.annotations), TASK_SPEC: task.name}
            | ({"volcano.sh/numa-topology-policy": task.topology_policy} if task.topology_policy else {}),
            numbered={"volcano.sh/task-index": INDEX},
            claims=tuple(volume.volume_claim_name for volume in spec.volumes if volume.volume_claim_name),
            claim_templates={
                f"{meta.name}-pvc-{number}": ClaimTemplate(spec=volume.volume_claim).build()
                for number, volume in enumerate(spec.volumes)
                if volume.volume_claim and not volume.volume_claim_name
            },
        )
        for task in tasks
        for first, count, partition in _partitions(task)
    ]
    min_resources, min_quota = _minimums(tasks, minimum, context)
    gang = PodGroup(
        key=meta.group_key,
        queue=queue,
        priority_class=spec.priority_class_name,
        min_member=minimum,
        min_task_member={task.name: task.minimum for task in tasks},
        min_resources=min_resources,
        min_quota=min_quota,
        labels=meta.labels,
        annotations=meta.annotations,
        network_topology=spec.network_topology.build() if spec.network_topology else None,
        sub_group_policies=tuple(
            _sub_group_policy(task.name, task.partition_policy) for task in tasks if task.partition_policy
        ),
    )
    assumptions = [_DEPENDS] * any(task.depends_on for task in tasks)
    for_volcano = any(context.family(role.scheduler) == VOLCANO for role in roles)
    group = gang if for_volcano else None
    return Plan(roles=roles, gang=group, waits=for_volcano, assumptions=assumptions)


def _partitions(task: Task) -> list[tuple[int, int, dict[str, str]]]:
    """The first index, the size and the label of each partition. A task without a policy is one, with no label."""
    if (policy := task.partition_policy) is None:
        return [(0, task.replicas, {})]
    size, place = policy.partition_size, f"the partitionPolicy of task {task.name}"
    if not task.replicas or task.replicas != policy.total_partitions * size:
        raise InputError("Volcano needs totalPartitions x partitionSize to be the replicas, and not 0", place=place)
    if policy.min_partitions and task.minimum != policy.min_partitions * size:
        raise InputError("Volcano needs minPartitions x partitionSize to be minAvailable", place=place)
    limits.REPLICAS.check(task.replicas, place=place)
    return [(number * size, size, {PARTITION_ID: str(number)}) for number in range(policy.total_partitions)]


def _sub_group_policy(name: str, partitions: Partitions) -> SubGroupPolicy:
    return SubGroupPolicy(
        name=name,
        size=partitions.partition_size,
        min_sub_groups=partitions.min_partitions,
        selector=Selector.of({TASK_SPEC: name}),
        match_label_keys=(PARTITION_ID,),
        network_topology=partitions.network_topology.build() if partitions.network_topology else None,
    )


def _inherited(entries: Labels) -> dict[str, str]:
    return {key: entries[key] for key in _INHERITED if key in entries}


def _minimums(tasks: list[Task], minimum: int, context: Context) -> tuple[Resources, Resources]:
    """The requests of the first `minimum` pods by priority, as Volcano's `CalcPGMinResources` sums them.

    If `minimum` covers the tasks' own minimums, those pods count first. The second sum is of the same pods under the
    names that quotas use, in thousandths.
    """
    each = {task.name: _amounts(_SpecKey(SPEC_KEY.encode(task.template.spec), task.template.spec)) for task in tasks}
    shares = [(each[task.name], count) for task, count in _shares(tasks, minimum, context)]
    return (
        plans.sum_resources(((requests, count) for (requests, _), count in shares), minimum),
        plans.sum_resources(((usage, count) for (_, usage), count in shares), minimum),
    )


def _shares(tasks: list[Task], minimum: int, context: Context) -> list[tuple[Task, int]]:
    tasks = sorted(tasks, key=lambda task: -context.priority(task.template.spec))
    if minimum < sum(task.minimum for task in tasks):
        return [(task, task.replicas) for task in tasks]
    return [(task, task.minimum) for task in tasks] + [(task, task.replicas - task.minimum) for task in tasks]


@dataclass(frozen=True)
class _SpecKey:
    """Makes a pod's spec hashable."""

    text: bytes
    spec: PodSpec = field(compare=False)


@lru_cache(maxsize=1024)
def _amounts(key: _SpecKey) -> tuple[Resources, Resources]:
    """One pod's requests and its usage of quotas. The jobs of a trace have few distinct specs.

    The controller sums the template as it is written, so a limit with no request counts for nothing.
    """
    return {**plans.written_requests(key.spec), "pods": 1}, written_usage(key.spec)
