"""AscendJobs, as MindCluster's Ascend Operator runs them."""

from msgspec import field, structs

from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads import kubeflow
from scheduler.snapshot.workloads.plans import INDEX, ROLE, Context, Plan, Role, owner_of

_TYPES = ("Master", "Chief", "Scheduler", "Worker")


class AscendJobSpec(Written):
    replica_specs: dict[str, kubeflow.ReplicaSpec]
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    scheduler_name: str = ""


class AscendJob(Object, kw_only=True):
    spec: AscendJobSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, AscendJob)
    meta, spec = written.metadata, written.spec
    replicas = kubeflow.in_order(spec.replica_specs, _TYPES, "spec.replicaSpecs")
    owner, policy = owner_of(manifest, meta), spec.run_policy.scheduling_policy
    # Once any role names a scheduler, the job's own goes to none of them.
    named = any(each.template.spec.scheduler_name for each in replicas.values())
    scheduler = "" if named else spec.scheduler_name or context.scheduler or VOLCANO
    roles = [
        Role(
            name=f"{meta.name}-{name}-{INDEX}",
            count=1 if each.replicas is None else each.replicas,
            template=each.template,
            owner=owner,
            scheduler=each.template.spec.scheduler_name or scheduler,
            labels=kubeflow.role_labels(meta, "ascendjob-controller")
            | {"group-name": "mindxdl.gitee.com", "job-name": meta.name, "replica-type": name}
            | {"training.kubeflow.org/replica-type": name}
            | ({} if name == "worker" else {"training.kubeflow.org/job-role": "master"}),
            annotations={ROLE: name},
            numbered={"training.kubeflow.org/replica-index": INDEX, "replica-index": INDEX},
        )
        for name, each in replicas.items()
    ]
    if all(context.family(each.scheduler or context.scheduler) != VOLCANO for each in roles):
        return Plan(roles=roles)
    gang = structs.replace(
        kubeflow.gang(meta, policy, roles, context),
        key=meta.group_key,
        min_task_member={name: role.count for name, role in zip(replicas, roles, strict=True)},
        labels=meta.labels,
        annotations=meta.annotations,
    )
    return Plan(roles=roles, gang=gang, waits=True)
