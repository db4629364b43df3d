"""PyTorchJobs, as Kubeflow's training operator runs them."""

from msgspec import field, structs

from scheduler.allow_lists.workloads import TRAINING_JOB
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct
from scheduler.formats.objects.templates import ContainerSpec
from scheduler.formats.validation import parse_as
from scheduler.model.annotations import TASK_SPEC
from scheduler.model.cluster import Manifest
from scheduler.model.scheduler_names import VOLCANO
from scheduler.workloads import kubeflow
from scheduler.workloads.base import WorkloadKind
from scheduler.workloads.common import TrainingJobController
from scheduler.workloads.plans import INDEX, SUSPENDED, Context, Plan, Role, owner_of, parse_workload, with_container

# The operator adds this init container, which waits for the master's address. So no worker is best-effort.
_INIT_SIZE = {"requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "100m", "memory": "20Mi"}}
_INIT = parse_as({"name": "init-pytorch", "image": "alpine:3.10", "resources": _INIT_SIZE}, ContainerSpec)


class PyTorchJobSpec(ApiStruct):
    pytorch_replica_specs: dict[str, kubeflow.ReplicaSpec]
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)


def plan(manifest: Manifest, context: Context) -> Plan:
    meta, spec = parse_workload(manifest, PyTorchJobSpec)
    replicas = kubeflow.in_order(spec.pytorch_replica_specs, ("Master", "Worker"), "spec.pytorchReplicaSpecs")
    if spec.run_policy.suspend:
        return SUSPENDED
    scheduler = context.scheduler_of(replica.template.spec for replica in replicas.values())
    ganged = context.family(scheduler) == VOLCANO
    waiting = "worker" if "master" in replicas else ""
    roles = [
        Role(
            name=f"{meta.name}-{name}-{INDEX}",
            count=1 if replica.replicas is None else replica.replicas,
            template=with_container(replica.template, _INIT, init=True) if name == waiting else replica.template,
            owner=owner_of(manifest, meta),
            scheduler=replica.template.spec.scheduler_name or (scheduler if ganged else ""),
            labels=kubeflow.role_labels(meta, "pytorchjob-controller")
            | {"training.kubeflow.org/replica-type": name}
            | ({"training.kubeflow.org/job-role": "master"} if name == "master" else {}),
            annotations={TASK_SPEC: name} if ganged else {},
            numbered={"training.kubeflow.org/replica-index": INDEX},
        )
        for name, replica in replicas.items()
    ]
    if not ganged:
        return Plan(roles=roles)
    gang = kubeflow.gang(meta, spec.run_policy.scheduling_policy, roles, context)
    return Plan(roles=roles, gang=structs.replace(gang, annotations=meta.annotations), waits=True)


_RESOURCE = Resource("PyTorchJob", "kubeflow.org/v1", "pytorchjobs", optional=True)
KIND = WorkloadKind(_RESOURCE, plan, TrainingJobController, TRAINING_JOB, has_scale=True, awaits_admission=True)
