"""A gang, whichever scheduler defines it, and its roles."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from msgspec import Struct, field

from scheduler.model.annotations import TASK_GROUP, TASK_SPEC
from scheduler.model.ascend import SCHEDULE_POLICY, SP_BLOCK, is_super_pod_job
from scheduler.model.pods import Pod, Template
from scheduler.model.selectors import Labels
from scheduler.model.words import common_prefix

_ROLE_KEYS = (TASK_SPEC, TASK_GROUP, "training.kubeflow.org/replica-type", "replica-type", "ray.io/group", "spark-role")


class Role(Struct, frozen=True, dict=True):
    """Pods of one gang that may use the same nodes, and have the same requests."""

    pods: list[Pod]

    @property
    def template(self) -> Template:
        return self.pods[0].template

    @cached_property
    def name(self) -> str:
        metadata = {**self.template.labels, **self.pods[0].annotations}
        named = next((metadata[key] for key in _ROLE_KEYS if metadata.get(key)), "")
        return named or common_prefix(pod.name for pod in self.pods).rstrip("-") or self.pods[0].name


class Gang(Struct, frozen=True, dict=True):
    key: str
    pods: list[Pod]
    minimum: int
    labels: Labels = field(default_factory=dict)
    annotations: Labels = field(default_factory=dict)
    ordered_by_priority: bool = False
    """Whether its pods are placed in order of their priority."""

    @cached_property
    def roles(self) -> list[Role]:
        return roles_of(self.pods)

    @cached_property
    def name(self) -> str:
        """The job's name, where that is known. A controller names the PodGroup after the job's uid."""
        workload = self.pods[0].workload
        return workload if self.key.startswith(f"{workload}-") else self.key

    @cached_property
    def in_super_pods(self) -> bool:
        if not self.annotation(SP_BLOCK) and not self.annotation(SCHEDULE_POLICY):
            return False
        sources = [self.annotations, *(pod.annotations for pod in self.pods)]
        return is_super_pod_job(lambda key: next((source[key] for source in sources if key in source), None))

    def annotation(self, key: str) -> str:
        """The annotation's value on the job, or else on its first or last pod."""
        return self.annotations.get(key) or self.pods[0].annotations.get(key) or self.pods[-1].annotations.get(key, "")


def roles_of(pods: Iterable[Pod]) -> list[Role]:
    by_template = defaultdict(list)
    by_needs: dict[Hashable, list[Pod]] = defaultdict(list)
    for pod in pods:
        by_template[pod.template].append(pod)
    for template, members in by_template.items():
        rules = template.node_selector, template.node_affinity, template.affinity, template.anti_affinity
        by_needs[rules, frozenset(template.tolerations), frozenset(template.requests.items())] += members
    return [Role(members) for members in by_needs.values()]
