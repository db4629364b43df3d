"""MPIJobs, as Kubeflow's MPI operator runs them."""

from msgspec import field, structs

from scheduler.allow_lists.workloads import TRAINING_JOB
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct
from scheduler.model.annotations import QUEUE_NAME
from scheduler.model.cluster import Manifest
from scheduler.model.scheduler_names import VOLCANO
from scheduler.workloads import kubeflow
from scheduler.workloads.base import WorkloadKind
from scheduler.workloads.common import TrainingJobController
from scheduler.workloads.plans import INDEX, SUSPENDED, Context, Plan, Role, owner_of, parse_workload

_LATE_LAUNCHER = "An MPIJob's launcher is submitted with its workers, though its operator waits for them to be ready"


class MpiJobSpec(ApiStruct):
    mpi_replica_specs: dict[str, kubeflow.ReplicaSpec]
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    launcher_creation_policy: str = "AtStartup"


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = parse_workload(manifest, MpiJobSpec)
    replicas = kubeflow.in_order(spec.mpi_replica_specs, ("Launcher", "Worker"), "spec.mpiReplicaSpecs")
    if spec.run_policy.suspend:
        return SUSPENDED
    scheduler = context.scheduler_of(replica.template.spec for replica in replicas.values())
    ganged = context.family(scheduler) == VOLCANO
    roles = [
        Role(
            name=f"{meta.name}-launcher" if name == "launcher" else f"{meta.name}-worker-{INDEX}",
            count=1 if name == "launcher" else replica.replicas or 0,
            template=replica.template,
            owner=owner_of(manifest, meta),
            scheduler=scheduler if ganged else "",
            labels=kubeflow.role_labels(meta, "mpi-operator") | {"training.kubeflow.org/job-role": name},
            numbered={"training.kubeflow.org/replica-index": INDEX} if name == "worker" else {},
        )
        for name, replica in replicas.items()
    ]
    assumptions = [_LATE_LAUNCHER] if spec.launcher_creation_policy == "WaitForWorkersReady" else []
    if not ganged:
        return Plan(roles=roles, assumptions=assumptions)
    gang = kubeflow.gang(meta, spec.run_policy.scheduling_policy, roles, context, merges=True)
    classes = (gang.priority_class, *(role.template.spec.priority_class_name for role in roles))
    queue = spec.run_policy.scheduling_policy.queue or meta.annotations.get(QUEUE_NAME) or "default"
    gang = structs.replace(gang, queue=queue, priority_class=next(filter(None, classes), ""))
    return Plan(roles=roles, gang=gang, assumptions=assumptions)


_RESOURCE = Resource("MPIJob", "kubeflow.org/v2beta1", "mpijobs", optional=True)
KIND = WorkloadKind(_RESOURCE, plan, TrainingJobController, TRAINING_JOB, owners=("TFJob",))
