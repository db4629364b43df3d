"""The gangs of a run, and their roles."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from scheduler.diagnosis.survey import Survey, stem
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template
from scheduler.model.selectors import Labels
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.workloads.plans import ROLE, TASK_GROUP

_ROLE_KEYS = (ROLE, TASK_GROUP, "training.kubeflow.org/replica-type", "replica-type", "ray.io/group", "spark-role")


@dataclass(frozen=True)
class Role:
    """Pods of one gang that may use the same nodes, and ask for the same."""

    pods: list[Pod]

    @property
    def template(self) -> Template:
        return self.pods[0].template

    @cached_property
    def name(self) -> str:
        marks = {**self.template.labels, **self.pods[0].annotations}
        named = next((marks[key] for key in _ROLE_KEYS if marks.get(key)), "")
        return named or stem(pod.name for pod in self.pods).rstrip("-") or self.pods[0].name


@dataclass(frozen=True)
class Gang:
    key: str
    pods: list[Pod]
    minimum: int
    labels: Labels = field(default_factory=dict)
    annotations: Labels = field(default_factory=dict)

    @cached_property
    def roles(self) -> list[Role]:
        return roles_of(self.pods)

    @cached_property
    def name(self) -> str:
        """Its job's, where that is known. A controller names the PodGroup after the job's uid."""
        workload = self.pods[0].workload
        return workload if self.key.startswith(f"{workload}-") else self.key

    def annotation(self, key: str) -> str:
        """On the job or its pods."""
        return self.annotations.get(key) or self.pods[0].annotations.get(key) or self.pods[-1].annotations.get(key, "")


def roles_of(pods: Iterable[Pod]) -> list[Role]:
    by_template = defaultdict(list)
    by_needs: dict[Hashable, list[Pod]] = defaultdict(list)
    for pod in pods:
        by_template[pod.template].append(pod)
    for template, alike in by_template.items():
        by_needs[_needs(template)] += alike
    return [Role(alike) for alike in by_needs.values()]


def gangs_of(survey: Survey) -> list[Gang]:
    """Volcano's PodGroups that have pods, or YuniKorn's applications that have task groups."""
    match survey.config.id.name:
        case "volcano":
            return list(_pod_groups(survey))
        case "yunikorn":
            return list(_applications(survey))
    return []


def _pod_groups(survey: Survey) -> Iterator[Gang]:
    members = defaultdict(list)
    for template, pods in survey.served.items():
        for pod in pods:
            members[template.namespace, pod.annotations.get(GROUP_ANNOTATION)].append(pod)
    for (namespace, name), pods in members.items():
        if group := survey.state.groups.get(f"{namespace}/{name}"):
            yield Gang(group.key, pods, group.min_member, group.labels, group.annotations)
    # A job that came and went in a timed run has no group any more, but would be submitted as it was.
    state, gone = survey.state, defaultdict(list)
    for pod in state.created.values():
        if (key := group_key(pod)) and key not in state.groups and survey.engine.serves(pod):
            gone[key].append(pod)
    yield from (Gang(key, pods, len(pods)) for key, pods in gone.items())


def _applications(survey: Survey) -> Iterator[Gang]:
    # Imported here, since a run of another scheduler has no use for YuniKorn's modules.
    from scheduler.yunikorn import metadata

    members = defaultdict(list)
    for pods in survey.served.values():
        for pod in pods:
            if TASK_GROUP in pod.annotations and not metadata.is_placeholder(pod):
                members[metadata.application_id(pod, getattr(survey.config, "unique_ids", False))].append(pod)
    return (Gang(name, pods, len(pods)) for name, pods in members.items())


def _needs(pod: Template) -> Hashable:
    rules = (pod.node_selector, pod.node_affinity, frozenset(pod.tolerations), pod.affinity, pod.anti_affinity)
    return (*rules, frozenset(pod.requests.items()))
