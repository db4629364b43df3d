"""Plans: the pods and the PodGroup that a controller would make of a manifest, before any pod is built."""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from msgspec import defstruct, structs

from scheduler.errors import InputError
from scheduler.formats.objects.metadata import ApiStruct, Metadata, Object
from scheduler.formats.objects.templates import ContainerSpec, PodSpec, PodTemplate, Requirements, build_template
from scheduler.formats.validation import parse_as
from scheduler.model.cluster import Manifest, ObjectKey, PodGroup, PriorityClass
from scheduler.model.nodes import Node, Resources
from scheduler.model.pods import Owner
from scheduler.model.selectors import Labels
from scheduler.model.start_rules import StartRule
from scheduler.model.storage import ClaimSpec
from scheduler.registry import family_of

NO_TIME = "No time passes in a plain run, so nothing is started by"
COSCHEDULING = "The PodGroup of the Coscheduling plugin, which starts these pods together or not at all"

INDEX = "{index}"

S = TypeVar("S", bound=ApiStruct)


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a plan needs to know about the cluster."""

    scheduler: str = ""
    """The `schedulerName` for workloads that name none. If empty, each kind uses its own default."""
    families: Mapping[str, str] = field(default_factory=dict)
    """The scheduler that serves each `schedulerName`, where the name itself does not show it."""
    classes: Mapping[str, PriorityClass] = field(default_factory=dict)
    nodes: Sequence[Node] = ()
    manifests: Callable[[str], Mapping[ObjectKey, Manifest]] = lambda kind: {}
    """The cluster's objects of a kind."""
    lacks_gang_provider: bool = False
    """Whether the cluster's own pods show that LeaderWorkerSet's operator makes no PodGroups."""

    def family(self, scheduler_name: str) -> str:
        return self.families.get(scheduler_name) or family_of(scheduler_name)

    def scheduler_of(self, specs: Iterable[PodSpec]) -> str:
        return next((spec.scheduler_name for spec in specs if spec.scheduler_name), self.scheduler)

    def priority(self, spec: PodSpec) -> int:
        found = self.classes.get(spec.priority_class_name)
        return found.value if found else 0


@dataclass(frozen=True, kw_only=True)
class Role:
    """Pods that are alike. In `name`, `numbered` and `claim_templates`, `INDEX` stands for each pod's number."""

    name: str
    count: int
    template: PodTemplate
    owner: Owner
    first: int = 0
    nodes: Sequence[str] = ()
    """For a DaemonSet, the node that each pod is pinned to. `INDEX` then stands for its name."""
    start_rule: StartRule | None = None
    scheduler: str = ""
    """If set, it overrides the template's `schedulerName`. `priority_class` does likewise."""
    priority_class: str = ""
    labels: Labels = field(default_factory=dict)
    annotations: Labels = field(default_factory=dict)
    numbered: Labels = field(default_factory=dict)
    """Labels that differ from pod to pod."""
    claims: tuple[str, ...] = ()
    """Claims that the controller adds to each pod, and that must exist."""
    claim_templates: Mapping[str, ClaimSpec] = field(default_factory=dict)
    """By name, the claims that it adds, and makes if they are missing."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    roles: Sequence[Role] = ()
    gang: PodGroup | None = None
    waits: bool = False
    """Whether the pods are made only once the gang is admitted."""
    groups: Sequence[PodGroup] = ()
    """For a workload of several gangs, their PodGroups. Each role names its own in an annotation."""
    held: str = ""
    lacks: str = ""
    """Why it cannot be told which pods the workload has."""
    children: Sequence[Manifest] = ()
    """Workloads that the controller creates, such as a Deployment's ReplicaSet."""
    assumptions: Sequence[str] = ()
    """Approximations of when the pods are made."""
    unmodelled: Sequence[str] = ()
    """Parts of the manifest that the plan ignores, and that can decide where the pods go."""


SUSPENDED = Plan(held="It is suspended, so its controller makes no pods.")


def managed_elsewhere(controller: str) -> Plan:
    return Plan(held=f"It is managed by {controller:.63}, so its own controller makes no pods.")


@cache
def object_struct(spec: type[ApiStruct]) -> type[Any]:
    return defstruct("Workload", [("spec", spec)], bases=(Object,), kw_only=True)


def parse_workload(manifest: Manifest, spec: type[S]) -> tuple[Metadata, S]:
    parsed = parse_as(manifest, object_struct(spec))
    return parsed.metadata, parsed.spec


def owner_of(manifest: Manifest, meta: Metadata) -> Owner:
    return Owner(manifest["kind"], meta.name, meta.effective_uid(manifest["kind"]), str(manifest.get("apiVersion", "")))


def owned_by(api_version: str, kind: str, meta: Metadata) -> dict[str, Any]:
    """The metadata that ties a new object to the one whose controller creates it."""
    owner = {"apiVersion": api_version, "kind": kind, "name": meta.name, "uid": meta.effective_uid(kind)}
    return {"namespace": meta.effective_namespace, "ownerReferences": [owner | {"controller": True}]}


def short_hash(text: str | bytes, length: int = 10) -> str:
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()[:length]


def requests_of(spec: PodSpec) -> Resources:
    return build_template(spec).requests


def written_requests(spec: PodSpec) -> Resources:
    """What an operator sums from a template, in which the API server has not yet filled requests from limits."""
    containers, init = (tuple(map(without_limits, part)) for part in (spec.containers, spec.init_containers))
    return requests_of(structs.replace(spec, containers=containers, init_containers=init))


def with_container(template: PodTemplate, added: ContainerSpec, *, init: bool = False) -> PodTemplate:
    spec = template.spec
    change = {"init_containers": (*spec.init_containers, added)} if init else {"containers": (*spec.containers, added)}
    return structs.replace(template, spec=structs.replace(spec, **change))


def without_limits(container: ContainerSpec) -> ContainerSpec:
    return structs.replace(container, resources=Requirements(requests=container.resources.requests))


def sum_resources(parts: Iterable[tuple[Resources, int]], most: int = sys.maxsize) -> Resources:
    """Each part is a pod's resources and a number of such pods. Only the first `most` pods are summed."""
    summed: dict[str, int] = {}
    for resources, count in parts:
        counted = min(count, most)
        for name, amount in resources.items():
            summed[name] = summed.get(name, 0) + amount * counted
        most -= counted
    return {name: amount for name, amount in summed.items() if amount > 0}


def check_names(names: Sequence[str], place: str) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise InputError(f"the name {repeated} is used twice", place=place)
