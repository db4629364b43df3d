"""PyTorchJobs, as Kubeflow's training operator runs them."""

from msgspec import field, structs

from scheduler.model.cluster import Manifest
from scheduler.snapshot.builders.metadata import Object, Written
from scheduler.snapshot.builders.templates import ContainerSpec
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.validation import typed
from scheduler.snapshot.workloads import kubeflow
from scheduler.snapshot.workloads.plans import (
    INDEX,
    ROLE,
    SUSPENDED,
    Context,
    Plan,
    Role,
    owner_of,
    with_init_container,
)

# It waits for the master's address, so a worker is never best-effort.
_WAITER = {
    "name": "init-pytorch",
    "image": "alpine:3.10",
    "resources": {"requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "100m", "memory": "20Mi"}},
}


class PyTorchJobSpec(Written):
    pytorch_replica_specs: dict[str, kubeflow.ReplicaSpec]
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)


class PyTorchJob(Object, kw_only=True):
    spec: PyTorchJobSpec


def plan(manifest: Manifest, context: Context) -> Plan:
    written = typed(manifest, PyTorchJob)
    meta, policy = written.metadata, written.spec.run_policy
    replicas = kubeflow.in_order(written.spec.pytorch_replica_specs, ("Master", "Worker"), "spec.pytorchReplicaSpecs")
    if policy.suspend:
        return SUSPENDED
    scheduler = context.scheduler_of(each.template.spec for each in replicas.values())
    ganged = context.family(scheduler) == VOLCANO
    roles = [
        Role(
            name=f"{meta.name}-{name}-{INDEX}",
            count=1 if each.replicas is None else each.replicas,
            template=with_init_container(each.template, typed(_WAITER, ContainerSpec))
            if name == "worker" and "master" in replicas
            else each.template,
            owner=owner_of(manifest, meta),
            scheduler=each.template.spec.scheduler_name or (scheduler if ganged else ""),
            labels=kubeflow.role_labels(meta, "pytorchjob-controller")
            | {"training.kubeflow.org/replica-type": name}
            | ({"training.kubeflow.org/job-role": "master"} if name == "master" else {}),
            annotations={ROLE: name} if ganged else {},
            numbered={"training.kubeflow.org/replica-index": INDEX},
        )
        for name, each in replicas.items()
    ]
    if not ganged:
        return Plan(roles=roles)
    gang = kubeflow.gang(meta, policy.scheduling_policy, roles, context)
    return Plan(roles=roles, gang=structs.replace(gang, annotations=meta.annotations), waits=True)
