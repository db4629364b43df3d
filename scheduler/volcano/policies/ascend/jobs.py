"""A job as the plugin reads it."""

from collections.abc import Iterable
from functools import cached_property

from scheduler.model.cluster import PodGroup
from scheduler.model.pods import Pod, Template
from scheduler.volcano.policies.ascend.settings import whole

VENDOR = "huawei.com/"
RANK = "hccl/rankIndex"

_ROLE = "volcano.sh/task-spec"
_LEADERS = ("master", "chief", "scheduler")
_POLICY = "huawei.com/schedule_policy"


def npu_of(template: Template) -> str:
    """The resource by which it asks for NPUs, or nothing."""
    return next((name for name in template.requests if name.startswith(VENDOR)), "")


class NpuJob:
    def __init__(self, group: PodGroup, pods: Iterable[Pod]) -> None:
        self.group, self.pods = group, list(pods)
        self._templates = list(dict.fromkeys(pod.template for pod in self.pods))

    def label(self, key: str) -> str:
        """Its group's and its pods' values are joined where they differ, so that they then switch nothing on."""
        sources = (self.group.labels, *(each.labels for each in self._templates))
        return "|".join(dict.fromkeys(labels[key] for labels in sources if key in labels))

    def annotation(self, key: str) -> str | None:
        sources = (self.group.annotations, *(pod.annotations for pod in self.pods))
        return next((each[key] for each in sources if key in each), None)

    @cached_property
    def npu_pods(self) -> list[Pod]:
        """In order of rank."""
        asking = {each for each in self._templates if npu_of(each)}
        return sorted((pod for pod in self.pods if pod.template in asking), key=_place)

    @cached_property
    def ranks(self) -> dict[str, int]:
        """A pod without the annotation has the rank that the Ascend Operator would give it."""
        written = {pod.key: whole(pod.annotations.get(RANK)) for pod in self.npu_pods}
        return {key: place if rank is None else rank for place, (key, rank) in enumerate(written.items())}

    def is_master(self, pod: Pod) -> bool:
        """A leader that asks for no NPUs has rank 0 too, beside the first worker."""
        role = pod.template.labels.get("training.kubeflow.org/replica-type")
        rank = self.ranks.get(pod.key, 0 if role in _LEADERS else None)
        return bool(self.ranks) and rank == 0 and role != "worker"

    @property
    def asks_for_rescheduling(self) -> bool:
        """Whether MindCluster itself is to delete its pods after a fault."""
        return self.label("fault-scheduling") in ("grace", "force")

    @cached_property
    def shuns_sub_health(self) -> bool:
        return self.label("subHealthyStrategy") in ("graceExit", "forceExit", "hotSwitch")

    @cached_property
    def hardware(self) -> str:
        """What chooses its rules: its schedule policy, else the `accelerator-type` that its pods select."""
        needs = (need for each in self._templates for need in each.node_selector.requirements)
        selected = next((need.values[0] for need in needs if need.key == "accelerator-type"), "module")
        return self.annotation(_POLICY) or selected

    @cached_property
    def in_super_pods(self) -> bool:
        if (policy := self.annotation(_POLICY)) is not None:
            return policy in ("chip2-node16-sp", "chip2-node8-sp")
        return self.annotation("sp-block") is not None


def _place(pod: Pod) -> tuple[bool, int, bool, str, int, str]:
    rank, role = whole(pod.annotations.get(RANK)), pod.annotations.get(_ROLE, "")
    return rank is None, rank or 0, role not in _LEADERS, role, whole(pod.name.rpartition("-")[2]) or 0, pod.name
