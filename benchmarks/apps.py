"""A workload described once, and written as the objects that each scheduler expects."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import msgspec

from benchmarks.fleets import GPU, SCHEDULER_NAMES, VOLCANO_API, kube_object, node_name
from scheduler.model.annotations import TASK_GROUP, TASK_GROUPS
from scheduler.model.cluster import Manifest
from scheduler.model.pods import GROUP_ANNOTATION

NAMESPACE = "lab"
PRIORITIES = {"urgent": 1000, "system": 2000}

_OWNER_APIS = {"Job": "batch/v1"}
_RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
_DISRUPTIONS = 2


@dataclass(frozen=True)
class App:
    name: str
    replicas: int
    _: KW_ONLY
    owner: str = "ReplicaSet"
    namespace: str = NAMESPACE
    milli_cpu: int | None = None
    """If None, it is drawn from 100 to 1,600. Memory is always drawn, from 1 to 8 GiB."""
    gpus: int = 0
    queue: str = "default"
    priority_class: str = ""
    """A key of `PRIORITIES`."""
    is_gang: bool = False
    is_served: bool = False
    """Whether it has a Service, and a disruption budget that lets two pods go."""
    runs_on: Sequence[int] = ()
    """The node of each replica. If empty, all are pending."""
    rules: Manifest = field(default_factory=dict)
    """More fields of every pod's spec."""
    own_rules: Callable[[int], Manifest] = lambda replica: {}
    own_labels: Mapping[str, str] = field(default_factory=dict)
    """Labels that differ by pod. A value may hold `{name}` and `{replica}`."""

    def pod_name(self, replica: int) -> str:
        return f"{self.name}-{replica}"

    def objects(self, scheduler: str, rng: random.Random) -> Iterator[Manifest]:
        milli_cpu = self.milli_cpu or 100 * rng.randint(1, 16)
        devices = {GPU: str(self.gpus)} if self.gpus else {}
        requests = {"cpu": f"{milli_cpu}m", "memory": f"{rng.randint(1, 8)}Gi", **devices}
        if scheduler == "volcano":
            yield self._pod_group()
        yield from self._pods(scheduler, {"requests": requests, "limits": devices})
        if self.is_served:
            selector = {"app": self.name}
            yield self._object("v1", "Service", self.name, spec={"selector": selector})
            spec = {"selector": {"matchLabels": selector}, "maxUnavailable": _DISRUPTIONS}
            status = {"disruptionsAllowed": _DISRUPTIONS}
            yield self._object("policy/v1", "PodDisruptionBudget", self.name, spec=spec, status=status)

    def _pod_group(self) -> Manifest:
        spec = {"minMember": self.replicas if self.is_gang else 1, "queue": self.queue}
        if self.priority_class:
            spec["priorityClassName"] = self.priority_class
        status = {"phase": "Running" if self.runs_on else "Pending"}
        return self._object(VOLCANO_API, "PodGroup", self.name, spec=spec, status=status)

    def _pods(self, scheduler: str, resources: Manifest) -> Iterator[Manifest]:
        labels, annotations = self._marks(scheduler, resources["requests"])
        api_version = _OWNER_APIS.get(self.owner, "apps/v1")
        owner = {"apiVersion": api_version, "kind": self.owner, "name": self.name, "controller": True}
        container = {"name": "main", "image": "app:1", "resources": resources}
        spec = {"schedulerName": SCHEDULER_NAMES[scheduler], "containers": [container], **self.rules}
        if self.priority_class:
            spec |= {"priorityClassName": self.priority_class, "priority": PRIORITIES[self.priority_class]}
        for replica in range(self.replicas):
            name = self.pod_name(replica)
            own = {key: value.format(name=name, replica=replica) for key, value in self.own_labels.items()}
            metadata = {"labels": labels | own, "annotations": annotations, "ownerReferences": [owner]}
            home = {"nodeName": node_name(self.runs_on[replica])} if self.runs_on else {}
            status = _RUNNING if home else {"phase": "Pending"}
            yield self._object("v1", "Pod", name, metadata, spec=spec | self.own_rules(replica) | home, status=status)

    def _marks(self, scheduler: str, requests: Manifest) -> tuple[dict[str, str], dict[str, str]]:
        """The labels and annotations that tell the scheduler a pod's job, queue and gang."""
        labels, annotations = {"app": self.name}, {}
        if scheduler == "volcano":
            annotations[GROUP_ANNOTATION] = self.name
        elif scheduler == "yunikorn":
            labels["applicationId"] = f"{self.namespace}-{self.name}"
            if self.queue != "default":
                labels["queue"] = f"root.{self.queue}"
            if self.is_gang:
                group = {"name": "workers", "minMember": self.replicas, "minResource": requests}
                annotations = {TASK_GROUP: "workers", TASK_GROUPS: msgspec.json.encode([group]).decode()}
        return labels, annotations

    def _object(self, api: str, kind: str, name: str, metadata: Manifest | None = None, **fields: object) -> Manifest:
        place = {"namespace": self.namespace, "uid": f"{kind}-{self.namespace}-{name}"}
        return kube_object(api, kind, name, place | (metadata or {}), **fields)
