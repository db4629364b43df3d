"""AscendJobs, as MindCluster's Ascend Operator runs them."""

from msgspec import field, structs

from scheduler.allow_lists.workloads import TRAINING_JOB
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct
from scheduler.model.annotations import TASK_SPEC
from scheduler.model.cluster import Manifest
from scheduler.model.scheduler_names import VOLCANO
from scheduler.workloads import kubeflow
from scheduler.workloads.base import WorkloadKind
from scheduler.workloads.common import TrainingJobController
from scheduler.workloads.plans import INDEX, Context, Plan, Role, owner_of, parse_workload

_TYPES = ("Master", "Chief", "Scheduler", "Worker")


class AscendJobSpec(ApiStruct):
    replica_specs: dict[str, kubeflow.ReplicaSpec]
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    scheduler_name: str = ""


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = parse_workload(manifest, AscendJobSpec)
    replicas = kubeflow.in_order(spec.replica_specs, _TYPES, "spec.replicaSpecs")
    owner, policy = owner_of(manifest, meta), spec.run_policy.scheduling_policy
    # Once any role names a scheduler, the job's own goes to none of them.
    named = any(replica.template.spec.scheduler_name for replica in replicas.values())
    scheduler = "" if named else spec.scheduler_name or context.scheduler or VOLCANO
    roles = [
        Role(
            name=f"{meta.name}-{name}-{INDEX}",
            count=1 if replica.replicas is None else replica.replicas,
            template=replica.template,
            owner=owner,
            scheduler=replica.template.spec.scheduler_name or scheduler,
            labels=kubeflow.role_labels(meta, "ascendjob-controller")
            | {"group-name": "mindxdl.gitee.com", "job-name": meta.name, "replica-type": name}
            | {"training.kubeflow.org/replica-type": name}
            | ({} if name == "worker" else {"training.kubeflow.org/job-role": "master"}),
            annotations={TASK_SPEC: name},
            numbered={"training.kubeflow.org/replica-index": INDEX, "replica-index": INDEX},
        )
        for name, replica in replicas.items()
    ]
    if all(context.family(role.scheduler or context.scheduler) != VOLCANO for role in roles):
        return Plan(roles=roles)
    gang = structs.replace(
        kubeflow.gang(meta, policy, roles, context),
        key=meta.group_key,
        min_task_member={name: role.count for name, role in zip(replicas, roles, strict=True)},
        labels=meta.labels,
        annotations=meta.annotations,
    )
    return Plan(roles=roles, gang=gang, waits=True)


_RESOURCE = Resource("AscendJob", "mindxdl.gitee.com/v1", "ascendjobs", optional=True)
KIND = WorkloadKind(_RESOURCE, plan, TrainingJobController, TRAINING_JOB, awaits_admission=True)
