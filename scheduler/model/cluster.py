"""A whole cluster at one moment. It never changes, so one parsed copy serves every run."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from scheduler.model.admission import Policies
from scheduler.model.dra import DraObjects
from scheduler.model.nodes import Node, Resources
from scheduler.model.pods import Pod, Template
from scheduler.model.requests import Thousandths
from scheduler.model.scheduling_groups import SchedulingGroup
from scheduler.model.selectors import Labels, Selector
from scheduler.model.storage import PersistentVolume, PersistentVolumeClaim, Storage

ObjectKey = tuple[str, str, str]
Manifest = dict[str, Any]

_EVERYTHING = Selector()


class SubGroupPolicy(Struct, frozen=True, kw_only=True):
    """Divides a PodGroup's pods into subgroups, each of which starts whole."""

    name: str = ""
    size: int = 1
    min_sub_groups: int = 0
    selector: Selector | None = Selector()
    match_label_keys: tuple[str, ...] = ()
    network_topology: Mapping[str, Any] | None = None

    def match_values(self, labels: Labels) -> tuple[str, ...]:
        """The label values that name a pod's subgroup. Empty if the policy does not take the pod."""
        values = tuple(labels.get(key, "") for key in self.match_label_keys)
        return values if all(values) and self.selector is not None and self.selector.matches(labels) else ()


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
    min_quota: Thousandths = {}
    """`minResources` with the names that only quotas use, such as `limits.cpu`, if its maker writes those."""
    phase: str = "Pending"
    labels: Labels = {}
    annotations: Labels = {}
    network_topology: Mapping[str, Any] | None = None
    sub_group_policies: tuple[SubGroupPolicy, ...] = ()
    uncreated_pods: tuple[Pod, ...] = ()
    """Pods that the job's controller creates only once the group is admitted."""
    message: str = ""
    """The message of its latest Unschedulable condition."""

    @property
    def has_network_topology(self) -> bool:
        """Whether the group, or one of its subgroups, asks for a place in the network."""
        policies = self.sub_group_policies
        return self.network_topology is not None or (bool(policies) and any(each.network_topology for each in policies))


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
    node_group_limits: str = ""
    """Its annotation `volcano.sh/nodegroup-resource-limits`, as written."""
    allocated: Resources | None = None
    """Its own `status.allocated`, for the reality check."""


class PodDisruptionBudget(Struct, frozen=True, kw_only=True):
    """The two bounds are counts, or percentages such as `"25%"`."""

    namespace: str
    name: str
    selector: Selector | None
    allowed: int = 0
    disrupted: frozenset[str] = frozenset()
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    always_evict_unready: bool = False


class PriorityClass(Struct, frozen=True, kw_only=True):
    value: int
    default: bool = False
    preempts: bool = True
    annotations: Labels = {}


class Unmodelled(Struct, frozen=True):
    """A feature that the engine lacks or had to assume, and the pods whose outcome it could change."""

    feature: str
    pods: tuple[str, ...] = ()
    decisive: bool = False
    """Whether the feature is in the input and can decide the outcome of `pods` or, with none named, of any pod.

    A verdict that it could change is withheld. Other entries are approximations, or defaults for missing input.
    """
    pods_at_stake: int | None = None
    """For a run's decisive entry, how many pods' outcomes it could change. None if there is no bound."""


class Cluster(Struct, frozen=True, kw_only=True, dict=True):
    nodes: Sequence[Node] = ()
    pods: Sequence[Pod] = ()
    groups: Sequence[PodGroup] = ()
    scheduling_groups: Mapping[str, SchedulingGroup] = {}
    """Kubernetes' own PodGroups, by `namespace/name`."""
    queues: Sequence[Queue] = ()
    budgets: Sequence[PodDisruptionBudget] = ()
    priority_classes: Mapping[str, PriorityClass] = {}
    namespaces: Mapping[str, Labels] = {}
    """Labels by name."""
    claims: Mapping[str, PersistentVolumeClaim] = {}
    """By `namespace/name`."""
    volumes: Mapping[str, PersistentVolume] = {}
    storage: Storage = Storage()
    dra: DraObjects = DraObjects()
    services: Mapping[tuple[str, str, str], Sequence[Selector]] = {}
    """Services' selectors, by namespace and the rarest of their labels, so that a pod need not try them all."""
    controllers: Mapping[tuple[str, str, str], Selector] = {}
    """The selector of each ReplicaSet, StatefulSet and ReplicationController, by kind, namespace and name."""
    policies: Policies = Policies()
    refused: frozenset[str] = frozenset()
    """The keys of the new pods that the API server refuses. It is set as a run is prepared."""
    manifests: Mapping[str, Sequence[Manifest]] = {}
    """Redacted objects by kind: every kind but Pod, Node, PodGroup, volumes, claims and metrics."""
    kinds: frozenset[str] = frozenset()
    """The kinds that the snapshot is known to hold in full. Any other is unknown, not empty."""
    held: Mapping[str, str] = {}
    """Why each suspended job, by `namespace/name`, makes no pods."""
    now: float = 0.0
    """The time of capture, estimated from the objects' timestamps."""
    assumptions: Sequence[Unmodelled] = ()
    """What was assumed in loading the snapshot, whichever scheduler runs."""

    @property
    def uncreated_pods(self) -> list[Pod]:
        return [pod for group in self.groups for pod in group.uncreated_pods]

    @cached_property
    def scheduler_names(self) -> frozenset[str]:
        """The schedulers that its unfinished pods name."""
        return frozenset(template.scheduler for template in {pod.template for pod in self.pods if not pod.finished})

    @cached_property
    def resource_names(self) -> frozenset[str]:
        """The resources that its nodes offer."""
        return frozenset[str]().union(*(node.allocatable for node in self.nodes))

    def default_selector(self, pod: Template) -> Selector:
        """What selects the pod's Services' pods and its owner's. Upstream: `helper.DefaultSelector`."""
        selector = _EVERYTHING
        for key, value in pod.labels.items() if self.services else ():
            for service in self.services.get((pod.namespace, key, value), ()):
                if service.matches(pod.labels):
                    selector &= service
        if pod.owner and (own := self.controllers.get((pod.owner.kind, pod.namespace, pod.owner.name))):
            selector &= own
        return selector


def object_key(manifest: Manifest) -> ObjectKey:
    """API group, namespace and name, which tell apart the objects of one kind."""
    meta = manifest["metadata"]
    return str(manifest.get("apiVersion", "")).rpartition("/")[0], meta.get("namespace") or "default", meta["name"]
