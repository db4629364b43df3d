"""MPIJobs, as Kubeflow's MPI operator runs them."""

from msgspec import field, structs

from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads import kubeflow
from scheduler.snapshot.workloads.plans import INDEX, QUEUE, SUSPENDED, Context, Plan, Role, owner_of

_LATE_LAUNCHER = "An MPIJob's launcher is submitted with its workers, though its operator waits for them to be ready"


class MpiJobSpec(Written):
    mpi_replica_specs: dict[str, kubeflow.ReplicaSpec]
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    launcher_creation_policy: str = "AtStartup"


class MpiJob(Object, kw_only=True):
    spec: MpiJobSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, MpiJob)
    meta, spec = written.metadata, written.spec
    replicas = kubeflow.in_order(spec.mpi_replica_specs, ("Launcher", "Worker"), "spec.mpiReplicaSpecs")
    if spec.run_policy.suspend:
        return SUSPENDED
    scheduler = context.scheduler_of(each.template.spec for each in replicas.values())
    ganged = context.family(scheduler) == VOLCANO
    roles = [
        Role(
            name=f"{meta.name}-launcher" if name == "launcher" else f"{meta.name}-worker-{INDEX}",
            count=1 if name == "launcher" else each.replicas or 0,
            template=each.template,
            owner=owner_of(manifest, meta),
            scheduler=scheduler if ganged else "",
            labels=kubeflow.role_labels(meta, "mpi-operator") | {"training.kubeflow.org/job-role": name},
            numbered={"training.kubeflow.org/replica-index": INDEX} if name == "worker" else {},
        )
        for name, each in replicas.items()
    ]
    assumptions = [_LATE_LAUNCHER] if spec.launcher_creation_policy == "WaitForWorkersReady" else []
    if not ganged:
        return Plan(roles=roles, assumptions=assumptions)
    gang = kubeflow.gang(meta, spec.run_policy.scheduling_policy, roles, context, merges=True)
    classes = (gang.priority_class, *(each.template.spec.priority_class_name for each in roles))
    queue = spec.run_policy.scheduling_policy.queue or meta.annotations.get(QUEUE) or "default"
    gang = structs.replace(gang, queue=queue, priority_class=next(filter(None, classes), ""))
    return Plan(roles=roles, gang=gang, assumptions=assumptions)
