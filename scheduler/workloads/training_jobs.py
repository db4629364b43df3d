"""Kubeflow's kinds of training job, as its training operator and its MPI operator run them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import field, structs

from scheduler.allow_lists.workloads import TRAINING_JOB
from scheduler.formats.api_resources import Resource
from scheduler.formats.objects.metadata import ApiStruct, Count, Metadata
from scheduler.formats.objects.templates import ContainerPort, ContainerSpec, PodTemplate, Present
from scheduler.formats.validation import parse_as
from scheduler.framework.controller import Outcome
from scheduler.model.annotations import QUEUE_NAME, TASK_SPEC
from scheduler.model.cluster import Manifest
from scheduler.model.pods import Owner, Pod
from scheduler.model.scheduler_names import VOLCANO
from scheduler.model.start_rules import Awaited, StartRule
from scheduler.workloads import kubeflow, plans
from scheduler.workloads.base import JOB_ENDED, WorkloadKind, ordinal
from scheduler.workloads.common import TrainingJobController
from scheduler.workloads.plans import INDEX, Context, Plan, Role

_PREFIX = "training.kubeflow.org/"
_TYPE, _INDEX, _ROLE = f"{_PREFIX}replica-type", f"{_PREFIX}replica-index", f"{_PREFIX}job-role"
_MPI_OPERATOR = "kubeflow.org/v2beta1"
_EXIT_CODE = "A training job's restartPolicy ExitCode: a scenario's failures have no exit code, and fail the job."
_NO_MANIFEST = "The snapshot lacks these pods' {}, whose policies say what follows when a pod ends."

# A PyTorch worker waits in this init container for its master's address, so it is never best-effort.
_PYTORCH_SIZE = {"requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "100m", "memory": "20Mi"}}
_INIT_PYTORCH = parse_as({"name": "init-pytorch", "image": "alpine:3.10", "resources": _PYTORCH_SIZE}, ContainerSpec)
_KUBECTL_SIZE = {"limits": {"cpu": "100m", "memory": "512Mi", "ephemeral-storage": "5Gi"}}
_KUBECTL_DELIVERY = parse_as({"name": "kubectl-delivery", "resources": _KUBECTL_SIZE}, ContainerSpec)


@dataclass(frozen=True)
class Framework:
    """What tells one kind of training job from the others. But for `types`, replica types are in lower case."""

    field: str
    """Its replicas are in `spec.FIELDReplicaSpecs`."""
    types: tuple[str, ...]
    leaders: tuple[str, ...]
    """The types whose success is the job's. With none of them, its workers' is."""
    container: str = ""
    """The container that gets `port` if it has none. With `hostNetwork`, that keeps the pods on separate nodes."""
    port: int = 0
    restart_policy: str = "Never"
    servers: str = ""
    """The type whose pods never end by themselves."""
    is_master: Callable[[str, bool], bool] = lambda name, _: name == "master"
    """Whether a type's pods have the role master, given whether the job has any of `leaders`. Of workers, only one."""


def _leader_or_first_worker(name: str, has_leader: bool) -> bool:
    return name in ("chief", "master") if has_leader else name == "worker"


_MASTER_AND_WORKERS = ("Master", "Worker")
FRAMEWORKS: Mapping[str, Framework] = {
    "PyTorchJob": Framework(
        "pytorch", _MASTER_AND_WORKERS, ("master",), "pytorch", 23456, "OnFailure", is_master=_leader_or_first_worker
    ),
    "MPIJob": Framework("mpi", ("Launcher", "Worker"), ("launcher",), is_master=lambda name, _: name == "launcher"),
    "TFJob": Framework(
        "tf",
        ("Chief", "Master", "PS", "Worker", "Evaluator"),
        ("chief", "master"),
        "tensorflow",
        2222,
        servers="ps",
        is_master=_leader_or_first_worker,
    ),
    "XGBoostJob": Framework("xgb", _MASTER_AND_WORKERS, ("master",), "xgboost", 9999),
    "PaddleJob": Framework("paddle", _MASTER_AND_WORKERS, ("master",), "paddle", 36543, "OnFailure"),
    "JAXJob": Framework("jax", ("Worker",), (), "jax", 6666, is_master=_leader_or_first_worker),
    "MXJob": Framework(
        "mx",
        ("Scheduler", "Server", "Worker", "TunerTracker", "TunerServer", "Tuner"),
        ("scheduler",),
        "mxnet",
        9091,
        is_master=lambda name, _: name == "server",
    ),
}

Replicas = dict[str, kubeflow.ReplicaSpec]


class TrainingJobSpec(ApiStruct):
    pytorch_replica_specs: Replicas = {}
    mpi_replica_specs: Replicas = {}
    tf_replica_specs: Replicas = {}
    xgb_replica_specs: Replicas = {}
    paddle_replica_specs: Replicas = {}
    jax_replica_specs: Replicas = {}
    mx_replica_specs: Replicas = {}
    run_policy: kubeflow.RunPolicy = field(default_factory=kubeflow.RunPolicy)
    launcher_creation_policy: str = "AtStartup"

    def replicas(self, framework: Framework) -> Replicas:
        written: Replicas = getattr(self, f"{framework.field}_replica_specs")
        return written


def plan(manifest: Manifest, context: Context) -> Plan:
    if manifest["kind"] == "MXJob" and "spec" not in manifest:
        # Earlier releases stored a scenario's MXJob without its spec.
        return Plan(lacks="it has no spec")
    meta, spec = plans.parse_workload(manifest, TrainingJobSpec)
    framework, policy = FRAMEWORKS[manifest["kind"]], spec.run_policy.scheduling_policy
    replicas = kubeflow.in_order(spec.replicas(framework), framework.types, f"spec.{framework.field}ReplicaSpecs")
    if spec.run_policy.suspend:
        return plans.SUSPENDED
    # An operator with gang scheduling names the scheduler itself, and only Volcano has a use for a queue.
    scheduler = context.scheduler_of(replica.template.spec for replica in replicas.values()) or VOLCANO * bool(
        policy.queue
    )
    gang_scheduler = scheduler if context.family(scheduler) == VOLCANO else ""
    owner = plans.owner_of(manifest, meta)
    if owner.kind == "MPIJob" and owner.api_version != "kubeflow.org/v1":
        return _mpi_operator_plan(meta, owner, spec, replicas, gang_scheduler, context)
    roles = [role for name in replicas for role in _roles(meta, owner, name, replicas, gang_scheduler)]
    if not gang_scheduler:
        return Plan(roles=roles)
    gang = structs.replace(kubeflow.gang(meta, policy, roles, context), annotations=meta.annotations)
    return Plan(roles=roles, gang=gang, waits=True)


def _roles(meta: Metadata, owner: Owner, name: str, replicas: Replicas, gang_scheduler: str) -> list[Role]:
    """The pods of one replica type, as the training operator's `createNewPod` makes them."""
    framework, replica = FRAMEWORKS[owner.kind], replicas[name]
    template = _with_defaults(replica, framework)
    if owner.kind == "PyTorchJob" and name == "worker" and "master" in replicas:
        template = plans.with_container(template, _INIT_PYTORCH, init=True)
    elif name == "launcher":
        template = plans.with_container(template, _KUBECTL_DELIVERY, init=True)
    role = Role(
        name=f"{meta.name}-launcher" if name == "launcher" else f"{meta.name}-{name}-{INDEX}",
        count=1 if replica.replicas is None or name == "launcher" else replica.replicas,
        template=template,
        owner=owner,
        scheduler=template.spec.scheduler_name or gang_scheduler,
        labels=kubeflow.role_labels(meta, f"{owner.kind.lower()}-controller") | {_TYPE: name},
        annotations={TASK_SPEC: name} if gang_scheduler else {},
        numbered={_INDEX: INDEX},
    )
    if not framework.is_master(name, any(leader in replicas for leader in framework.leaders)):
        return [role]
    master = replace(role, labels={**role.labels, _ROLE: "master"})
    if name != "worker" or role.count < 2:
        return [master]
    return [replace(master, count=1), replace(role, first=1, count=role.count - 1)]


def _with_defaults(replica: kubeflow.ReplicaSpec, framework: Framework) -> PodTemplate:
    """The replica's restartPolicy replaces its template's."""
    spec, policy = replica.template.spec, replica.restart_policy or framework.restart_policy
    main = next(
        (container for container in spec.containers if container.name == framework.container), spec.containers[0]
    )
    ports = main.ports or (ContainerPort(container_port=framework.port),)
    containers = tuple(structs.replace(main, ports=ports) if other is main else other for other in spec.containers)
    spec = structs.replace(spec, containers=containers, restart_policy="Never" if policy == "ExitCode" else policy)
    return structs.replace(replica.template, spec=spec)


def _mpi_operator_plan(
    meta: Metadata, owner: Owner, spec: TrainingJobSpec, replicas: Replicas, gang_scheduler: str, context: Context
) -> Plan:
    """The MPI operator creates pods without waiting for their PodGroup's admission."""
    workers = replicas["worker"].replicas or 0 if "worker" in replicas else 0
    is_late = spec.launcher_creation_policy == "WaitForWorkersReady"
    roles = [
        Role(
            name=f"{meta.name}-launcher" if name == "launcher" else f"{meta.name}-worker-{INDEX}",
            count=1 if name == "launcher" else workers,
            template=replica.template,
            owner=owner,
            scheduler=gang_scheduler,
            labels=kubeflow.role_labels(meta, "mpi-operator") | {_ROLE: name},
            numbered={_INDEX: INDEX} if name == "worker" else {},
            start_rule=StartRule((Awaited(meta.key, "ready", workers),)) if is_late and name == "launcher" else None,
        )
        for name, replica in replicas.items()
    ]
    if not gang_scheduler:
        return Plan(roles=roles)
    policy = spec.run_policy.scheduling_policy
    gang = kubeflow.gang(meta, policy, roles, context, merges=True)
    classes = (gang.priority_class, *(role.template.spec.priority_class_name for role in roles))
    queue = policy.queue or meta.annotations.get(QUEUE_NAME) or "default"
    return Plan(roles=roles, gang=structs.replace(gang, queue=queue, priority_class=next(filter(None, classes), "")))


class _RunPolicy(ApiStruct):
    backoff_limit: Count | None = None
    clean_pod_policy: str = "None"


class _Spec(ApiStruct):
    run_policy: _RunPolicy = field(default_factory=_RunPolicy)
    success_policy: str = ""
    elastic_policy: Present | None = None


class KubeflowJobController(TrainingJobController):
    """Ends a job as its kind's `UpdateJobStatus` does. Pods without the operator's labels are known by their names."""

    def start(self) -> None:
        self._restarts: Counter[str] = Counter()
        super().start()

    def created(self, pod: Pod) -> None:
        self._keys_by_type[pod.template.labels.get(_TYPE)][pod.key] = None
        super().created(pod)

    def restarted(self, pod: Pod) -> None:
        """Container restarts count against `backoffLimit`, as in `PastBackoffLimit`."""
        self._restarts[pod.uid] += 1
        limit = self._spec.run_policy.backoff_limit
        if limit is not None and sum(self._restarts[member.uid] for member in self.live()) >= limit:
            self.end("failed", f"It has reached its backoffLimit of {limit}.")

    def finished(self, pod: Pod) -> None:
        if (name := pod.template.labels.get(_TYPE)) is None:
            super().finished(pod)
        elif pod.phase != "Failed":
            if self._has_succeeded():
                if self.manifest is None and self.owner.kind == "TFJob" and self.has_active_pods():
                    self.handle.assume(_NO_MANIFEST.format(self.owner.kind), [pod.key], decisive=True)
                self.end("finished")
        elif pod.template.restart_policy != "Never":
            self.handle.pods.delete(pod, "it has failed")
        else:
            written = self.read("spec", TrainingJobSpec).replicas(self._framework)
            if any(key.lower() == name and replica.restart_policy == "ExitCode" for key, replica in written.items()):
                self.handle.assume(_EXIT_CODE, [pod.key], decisive=True)
            elif self.manifest is None:
                self.handle.assume(_NO_MANIFEST.format(self.owner.kind), [pod.key], decisive=True)
            super().finished(pod)

    def end(self, outcome: Outcome, reason: str = "", cause: str = JOB_ENDED) -> None:
        """By default the operator deletes no pod of an ended job. Its servers stay, and the rest are taken to exit."""
        staying = {}
        if outcome != "deleted" and self._framework.servers and self._spec.run_policy.clean_pod_policy == "None":
            servers = self._keys_by_type[self._framework.servers]
            staying = {key: self.members.pop(key) for key in list(self.members) if key in servers}
        super().end(outcome, reason, cause)
        self.members |= staying

    def _has_succeeded(self) -> bool:
        if leaders := [pod for name in self._framework.leaders for pod in self._of_type(name)]:
            return all(pod.phase == "Succeeded" for pod in leaders)
        done = (pod for pod in self._of_type("worker") if pod.phase == "Succeeded")
        if self.owner.kind == "TFJob" and self._spec.success_policy != "AllWorkers":
            return any(ordinal(pod) == 0 for pod in done)
        # Pods tend to end in their order, so the last is the likeliest to be running.
        all_done = all(pod.phase == "Succeeded" for pod in self._of_type("worker", last_first=True))
        return any(done) and (all_done or self._spec.elastic_policy is not None)

    def _of_type(self, name: str, *, last_first: bool = False) -> Iterator[Pod]:
        keys, members = self._keys_by_type[name], self.members
        ordered = reversed(keys) if last_first else keys
        return (self.state.pods.get(key, members[key]) for key in ordered if key in members)

    @cached_property
    def _keys_by_type(self) -> dict[str | None, dict[str, None]]:
        """The keys of its pods, past ones too, by their replica type."""
        keys: dict[str | None, dict[str, None]] = defaultdict(dict)
        for key, pod in self.members.items():
            keys[pod.template.labels.get(_TYPE)][key] = None
        return keys

    @property
    def _framework(self) -> Framework:
        return FRAMEWORKS[self.owner.kind]

    @cached_property
    def _spec(self) -> _Spec:
        return self.read("spec", _Spec)


KINDS = tuple(
    WorkloadKind(
        Resource(
            kind,
            _MPI_OPERATOR if kind == "MPIJob" else "kubeflow.org/v1",
            f"{kind.lower()}s",
            optional=True,
            older_versions=("v1",) if kind == "MPIJob" else (),
        ),
        plan,
        KubeflowJobController,
        TRAINING_JOB,
        has_scale=kind in ("PyTorchJob", "PaddleJob", "JAXJob"),
        awaits_admission=True,
        needs_pods=True,
    )
    for kind in FRAMEWORKS
)
