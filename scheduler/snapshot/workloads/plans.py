"""What a controller would make of a manifest: its roles and its gang, before any pod is built."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.cluster import Manifest, PodGroup, PriorityClass
from scheduler.model.nodes import Resources
from scheduler.model.pods import Owner
from scheduler.model.selectors import Labels
from scheduler.snapshot.builders.metadata import Metadata
from scheduler.snapshot.builders.templates import ContainerSpec, PodSpec, PodTemplate, build_template
from scheduler.snapshot.kinds import KUBE, VOLCANO, YUNIKORN

ROLE = "volcano.sh/task-spec"
QUEUE = "scheduling.volcano.sh/queue-name"
TASK_GROUPS = "yunikorn.apache.org/task-groups"
TASK_GROUP = "yunikorn.apache.org/task-group-name"
INDEX = "{index}"


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a controller knows of the cluster."""

    scheduler: str = ""
    """The `schedulerName` of workloads that name none. If empty, each kind's own default."""
    families: Mapping[str, str] = field(default_factory=dict)
    """Which scheduler serves a `schedulerName`, where the name does not say."""
    classes: Mapping[str, PriorityClass] = field(default_factory=dict)

    def family(self, scheduler_name: str) -> str:
        named = next((each for each in (VOLCANO, YUNIKORN) if each in scheduler_name), KUBE)
        return self.families.get(scheduler_name, named)

    def scheduler_of(self, specs: Iterable[PodSpec]) -> str:
        return next((each.scheduler_name for each in specs if each.scheduler_name), self.scheduler)

    def priority(self, spec: PodSpec) -> int:
        found = self.classes.get(spec.priority_class_name)
        return found.value if found else 0


@dataclass(frozen=True, kw_only=True)
class Role:
    """Pods that are alike. In `name`, `numbered` and `claims`, `INDEX` stands for each pod's number."""

    name: str
    count: int
    template: PodTemplate
    owner: Owner
    first: int = 0
    scheduler: str = ""
    """Replaces the template's, as `priority_class` does."""
    priority_class: str = ""
    labels: Labels = field(default_factory=dict)
    annotations: Labels = field(default_factory=dict)
    numbered: Labels = field(default_factory=dict)
    """Labels that differ from pod to pod."""
    claims: tuple[str, ...] = ()
    """Claims that the controller makes if they are missing."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    roles: Sequence[Role] = ()
    gang: PodGroup | None = None
    waits: bool = False
    """Whether the pods are made only once the gang is admitted."""
    held: str = ""
    children: Sequence[Manifest] = ()
    """Controllers that it makes in turn."""
    assumptions: Sequence[str] = ()
    """Approximations of when the pods are made."""
    unmodelled: Sequence[str] = ()
    """What is left out of the manifest, and can decide where the pods go."""


SUSPENDED = Plan(held="It is suspended, so its controller makes no pods.")


def owner_of(manifest: Manifest, meta: Metadata) -> Owner:
    return Owner(manifest["kind"], meta.name, meta.uid_as(manifest["kind"]), str(manifest.get("apiVersion", "")))


def short_hash(text: str | bytes, length: int = 10) -> str:
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()[:length]


def requests_of(spec: PodSpec) -> Resources:
    return build_template(spec).requests


def with_init_container(template: PodTemplate, added: ContainerSpec) -> PodTemplate:
    spec = structs.replace(template.spec, init_containers=(*template.spec.init_containers, added))
    return structs.replace(template, spec=spec)


def total(parts: Iterable[tuple[Resources, int]]) -> Resources:
    """The sum of so many of each."""
    summed: Counter[str] = Counter()
    for each, count in parts:
        summed.update({name: amount * count for name, amount in each.items()})
    return dict(+summed)


def first_of(counts: Iterable[int], most: int) -> list[int]:
    """How many of each count are among the first `most`."""
    taken = []
    for count in counts:
        taken.append(min(count, most))
        most -= taken[-1]
    return taken


def check_names(names: Sequence[str], place: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the name {repeated[0]} is used twice", place=place)
