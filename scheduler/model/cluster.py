"""A whole cluster at one moment. It never changes, so one parsed copy serves every run."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from scheduler.model.nodes import Node, Resources
from scheduler.model.pods import Pod
from scheduler.model.selectors import Labels, NodeTerm, Selector

Manifest = dict[str, Any]


class PodGroup(Struct, frozen=True, kw_only=True):
    """Volcano's gang. Pods join by `GROUP_ANNOTATION`."""

    key: str
    uid: str = ""
    created: float = 0.0
    queue: str = "default"
    priority_class: str = ""
    min_member: int = 0
    min_task_member: Mapping[str, int] = {}
    min_resources: Resources | None = None
    phase: str = "Pending"
    labels: Labels = {}
    annotations: Labels = {}
    network_topology: Mapping[str, Any] | None = None
    unborn: tuple[Pod, ...] = ()
    """Pods that its controller makes only once the group is admitted."""
    message: str = ""
    """What the cluster's own scheduler said, from its latest Unschedulable condition."""


class Queue(Struct, frozen=True, kw_only=True):
    """A Volcano queue."""

    name: str
    created: float = 0.0
    weight: int = 1
    priority: int = 0
    parent: str = ""
    open: bool = True
    reclaimable: bool = True
    capability: Resources = {}
    guarantee: Resources = {}
    deserved: Resources = {}
    affinity: Mapping[str, Any] | None = None
    allocated: Resources | None = None
    """Its own `status.allocated`, for the reality check."""


class Budget(Struct, frozen=True, kw_only=True):
    """A PodDisruptionBudget. The two bounds are counts, or percentages such as `"25%"`."""

    namespace: str
    name: str
    selector: Selector | None
    allowed: int = 0
    disrupted: frozenset[str] = frozenset()
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    always_evict_unready: bool = False


class Volume(Struct, frozen=True, kw_only=True):
    name: str
    labels: Labels = {}
    node_terms: tuple[NodeTerm, ...] | None = None
    driver: str = ""
    """Its CSI driver, if it has one."""
    host_path: bool = False
    """Whether it is a directory of whichever node its pod is on."""


class Claim(Struct, frozen=True, kw_only=True):
    volume: str = ""
    """Empty until it is bound."""
    waits_for_pod: bool | None = None
    """Whether its StorageClass binds on first consumer; None if the snapshot has no StorageClasses."""
    single_pod: bool = False
    """ReadWriteOncePod."""
    terminating: bool = False


class PriorityClass(Struct, frozen=True, kw_only=True):
    value: int
    default: bool = False
    preempts: bool = True
    annotations: Labels = {}


class Unmodelled(Struct, frozen=True):
    """Something that could change the answer, which the engine lacks or had to assume, and the pods it touches."""

    feature: str
    pods: tuple[str, ...] = ()
    decisive: bool = False
    """Whether it is known to be in the input and can decide what becomes of `pods` or, with none named, of any pod.

    No verdict is given that it could change. The rest are approximations, and ordinary cases assumed of missing input.
    """
    pods_at_stake: int | None = None
    """Of a run's decisive entry: how many pods could fare otherwise because of it. None if any number could."""


class Cluster(Struct, frozen=True, kw_only=True):
    nodes: Sequence[Node] = ()
    pods: Sequence[Pod] = ()
    groups: Sequence[PodGroup] = ()
    queues: Sequence[Queue] = ()
    budgets: Sequence[Budget] = ()
    priority_classes: Mapping[str, PriorityClass] = {}
    namespaces: Mapping[str, Labels] = {}
    """Labels by name."""
    claims: Mapping[str, Claim] = {}
    """By `namespace/name`."""
    volumes: Mapping[str, Volume] = {}
    services: Mapping[tuple[str, str, str], Sequence[Selector]] = {}
    """Services' selectors, by namespace and the rarest of their labels, so that a pod need not try them all."""
    controllers: Mapping[tuple[str, str, str], Selector] = {}
    """The selector of each ReplicaSet, StatefulSet and ReplicationController, by kind, namespace and name."""
    manifests: Mapping[str, Sequence[Manifest]] = {}
    """Redacted objects by kind: every kind but Pod, Node, PodGroup, volumes, claims and metrics."""
    kinds: frozenset[str] = frozenset()
    """The kinds that the snapshot is known to hold in full. Any other is unknown, not empty."""
    held: Mapping[str, str] = {}
    """Why each suspended job, by `namespace/name`, makes no pods."""
    now: float = 0.0
    """When it was captured, as near as its objects tell."""
    assumptions: Sequence[Unmodelled] = ()
    """What had to be assumed in reading it, whichever scheduler runs."""
