"""Pods, and the templates shared by pods that are identical for scheduling."""

from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from scheduler.model.nodes import Resources, Taint
from scheduler.model.requests import Container, StatusTotals, Thousandths, Totals, non_zero_requests, total_requests
from scheduler.model.selectors import Labels, NodeAffinity, PodAffinityTerm, Selector, SpreadConstraint
from scheduler.model.start_rules import StartRule
from scheduler.model.storage import PodStorage

GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
JOB_SET_LABEL = "jobset.sigs.k8s.io/jobset-name"
LEADER_WORKER_SET_LABEL = "leaderworkerset.sigs.k8s.io/name"
_SET_LABELS = {"Job": JOB_SET_LABEL, "StatefulSet": LEADER_WORKER_SET_LABEL}

# The annotations that filters and scorers read. Others stay on the pod, so that more pods share a template.
TEMPLATE_ANNOTATIONS = frozenset(
    {
        "volcano.sh/numa-topology-policy",
        "volcano.sh/resource-strategy-scoring-type",
        "volcano.sh/resource-strategy-weight",
        "volcano.sh/vgpu-use-gpuuuid",
        "volcano.sh/vgpu-nouse-gpuuuid",
        "volcano.sh/vgpu-mode",
        "nvidia.com/use-gputype",
        "nvidia.com/nouse-gputype",
    }
)


# The fields of a Template that differ among pods which ask the same of a node. The others make up its `base`.
OWN_FIELDS = (
    *("namespace", "labels", "owner", "other_owners", "scheduling_group"),
    *("node_affinity", "affinity", "anti_affinity", "preferred", "lists_namespaces", "spread"),
    *("claims", "ephemeral_volumes", "storage"),
)


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value))
        )


class Owner(Struct, frozen=True):
    kind: str
    name: str
    uid: str = ""
    api_version: str = ""

    @property
    def is_volcano_job(self) -> bool:
        """Tested by API group, because a batch Job's kind is `Job` too."""
        return self.api_version.startswith("batch.volcano.sh/")


class PodClaim(Struct, frozen=True):
    """An entry of `spec.resourceClaims`. With both names, `claim` is the one already made from `template`."""

    name: str
    claim: str = ""
    template: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Template:
    """All that filters and scorers may know of a pod. Equal templates are one object, so identity is the key."""

    namespace: str = "default"
    labels: Labels = field(default_factory=dict)
    annotations: Labels = field(default_factory=dict)
    """Only `TEMPLATE_ANNOTATIONS`."""
    scheduler: str = "default-scheduler"
    owner: Owner | None = None
    """The owner that is the pod's controller."""
    other_owners: tuple[Owner, ...] = ()
    priority: int = 0
    priority_class: str = ""
    preempts: bool = True
    gates: tuple[str, ...] = ()
    scheduling_group: str = ""
    """The name of its PodGroup of scheduling.k8s.io."""
    names_workload: bool = False
    """Whether it has a `workloadRef`, by which a pod joins a gang in Kubernetes 1.35."""
    node_features: tuple[str, ...] = ()
    """The features that its node's kubelet must declare."""
    volume_images: tuple[str, ...] = ()
    """The images that it mounts as volumes."""
    terminating: bool = False
    grace: int = 30
    """terminationGracePeriodSeconds."""
    active_deadline_seconds: int | None = None
    restart_policy: str = "Always"
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    pod_requests: Thousandths = field(default_factory=dict)
    pod_limits: Thousandths = field(default_factory=dict)
    overhead: Thousandths = field(default_factory=dict)
    runtime_class: str = ""
    runtime_as_written: bool = False
    """Whether it has a `runtime_class` or `overhead` from a manifest, and not from a pod that was admitted."""
    status_totals: StatusTotals | None = None
    totals: Totals | None = None
    """One of `status_totals`, in the template as a scheduler sees it. It replaces the sums of the containers."""
    qos: str = "BestEffort"
    node_selector: Selector = field(default_factory=Selector)
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    tolerations: tuple[Toleration, ...] = ()
    affinity: tuple[PodAffinityTerm, ...] = ()
    anti_affinity: tuple[PodAffinityTerm, ...] = ()
    preferred: tuple[PodAffinityTerm, ...] = ()
    """Preferred affinity, and preferred anti-affinity with its weight negated."""
    lists_namespaces: bool = False
    """Whether one of those terms is written with `namespaces`."""
    spread: tuple[SpreadConstraint, ...] = ()
    claims: tuple[str, ...] = ()
    """Names of its PersistentVolumeClaims, those of ephemeral volumes too."""
    ephemeral_volumes: tuple[str, ...] = ()
    """Names of the volumes whose claims, `POD-VOLUME`, are made with the pod and deleted with it."""
    storage: PodStorage | None = None
    """None unless it has inline disks, ephemeral volumes, or claims that its controller makes."""
    local_volumes: tuple[str, ...] = ()
    """Names of the volumes that keep data on its node's disk: hostPath, and emptyDir that is not in memory."""
    resource_claims: tuple[PodClaim, ...] = ()
    features: frozenset[str] = frozenset()
    """Which of `local-storage` (emptyDir, hostPath) and `resource-claims` it uses."""

    @cached_property
    def base(self) -> "Template":
        """The shared template that has this one's fields but for `OWN_FIELDS`. One that is not shared is its own."""
        return self

    @cached_property
    def has_host_ports(self) -> bool:
        return any(container.host_ports for container in self.all_containers)

    @cached_property
    def requests(self) -> Resources:
        """What the pod requests on a node, without `pods`. No entry is zero."""
        if self.totals:
            return self.totals.requests
        return total_requests(self.containers, self.init_containers, self.pod_requests, self.overhead)

    @cached_property
    def demand(self) -> Resources:
        """The requests, plus one of `pods`."""
        return {**self.requests, "pods": 1}

    @cached_property
    def non_zero(self) -> Resources:
        """The requests as scorers count them, with defaults for absent CPU and memory."""
        if self.totals:
            return self.totals.non_zero
        return non_zero_requests(self.containers, self.init_containers, self.pod_requests, self.overhead)

    @property
    def is_tied_to_node(self) -> bool:
        """Whether it is a DaemonSet's pod or a static pod."""
        return self.owner is not None and self.owner.kind in ("DaemonSet", "Node")

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return self.containers + self.init_containers

    @property
    def affinity_terms(self) -> tuple[PodAffinityTerm, ...]:
        return self.affinity + self.anti_affinity + self.preferred

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)


class Pod(Struct, frozen=True, kw_only=True, gc=False):
    """A pod as the snapshot shows it. `State` has its current node. Times are seconds since 1970."""

    key: str
    """`namespace/name`."""
    name: str
    template: Template
    uid: str = ""
    created: float = 0.0
    scheduled: float | None = None
    """When its PodScheduled condition became true."""
    started: float | None = None
    node: str = ""
    nominated: str = ""
    phase: str = "Pending"
    ready: bool = False
    ready_changed: float | None = None
    """When its Ready condition last changed."""
    deleted: float | None = None
    """When its deletion was requested."""
    grace_ends: float | None = None
    """Its deletionTimestamp."""
    disrupted: bool = False
    """Whether it has the condition DisruptionTarget."""
    tracked: bool = False
    """Whether it has the finalizer that a Job's controller removes once it has counted the pod's end."""
    restarts: int = 0
    """How often its containers have restarted. It is read only under `restartPolicy: OnFailure`."""
    recreated: bool = False
    """Whether it replaces a pod that ran, whose name and age it keeps."""
    annotations: Labels = {}
    message: str = ""
    """The message of its PodScheduled condition."""
    usage: Resources | None = None
    """Measured usage, from PodMetrics."""
    start_rule: StartRule | None = None
    """If set, the pod does not exist yet: its operator creates it once the rule is met."""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def last_changed(self) -> float:
        """The latest time at which it is known to have existed."""
        return max(self.created, self.scheduled or 0, self.started or 0, self.ready_changed or 0, self.deleted or 0)

    @property
    def ephemeral_claims(self) -> list[str]:
        return [f"{self.name}-{volume}" for volume in self.template.ephemeral_volumes]

    @property
    def is_mirror(self) -> bool:
        """Whether it mirrors a static pod, which a kubelet runs from a file."""
        return "kubernetes.io/config.mirror" in self.annotations

    @property
    def workload(self) -> str:
        """`namespace/name` of its owner, else of its group, else its own."""
        owner = self.template.owner
        name = (
            owner.name if owner else self.annotations.get(GROUP_ANNOTATION, self.template.scheduling_group or self.name)
        )
        return f"{self.template.namespace}/{name}"


def group_key(pod: Pod) -> str:
    """The key of the PodGroup that the pod names. Empty if it names none."""
    name = pod.annotations.get(GROUP_ANNOTATION)
    return f"{pod.template.namespace}/{name}" if name else ""


def is_tied_to_node(pod: Pod) -> bool:
    """A DaemonSet's pod, or the mirror of a static pod."""
    return pod.template.is_tied_to_node or pod.is_mirror


def is_running(pod: Pod) -> bool:
    return bool(pod.node) and not pod.finished


def set_name(template: Template) -> str:
    """The JobSet or LeaderWorkerSet that made the pod's owner, or "". A clone has its labels, but another owner."""
    owner, labels = template.owner, template.labels
    if not owner or not (name := labels.get(_SET_LABELS.get(owner.kind, ""))):
        return ""
    part = labels.get("jobset.sigs.k8s.io/replicatedjob-name") if owner.kind == "Job" else None
    return name if name == owner.name or owner.name.rpartition("-")[0] == (f"{name}-{part}" if part else name) else ""


def workload_name(pod: Pod) -> str:
    """The pod's workload as users know it: for a Deployment's pod, the Deployment and not its ReplicaSet.

    A JobSet stands for its Jobs likewise, and a LeaderWorkerSet for its StatefulSets.
    """
    owner, mark = pod.template.owner, pod.template.labels.get("pod-template-hash")
    is_labelled = owner and owner.kind in _SET_LABELS and _SET_LABELS[owner.kind] in pod.template.labels
    if is_labelled and (name := set_name(pod.template)):
        return f"{pod.template.namespace}/{name}"
    return pod.workload.removesuffix(f"-{mark}") if mark and owner and owner.kind == "ReplicaSet" else pod.workload


def workload_kind(pod: Pod) -> str:
    """The kind of what `workload_name` names."""
    if not (owner := pod.template.owner):
        return "Pod" if pod.workload == pod.key else "PodGroup"
    if owner.is_volcano_job:
        return "VolcanoJob"
    if workload_name(pod) == pod.workload:
        return owner.kind
    return {"Job": "JobSet", "StatefulSet": "LeaderWorkerSet"}.get(owner.kind, "Deployment")
