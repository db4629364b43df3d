"""A job as the NPU plugin reads it: its labels, ranks and hardware, and what is remembered of it between cycles."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct, field

from scheduler.model.annotations import TASK_SPEC
from scheduler.model.ascend import SCHEDULE_POLICY, is_super_pod_job
from scheduler.model.cluster import PodGroup
from scheduler.model.pods import Pod, Template
from scheduler.model.state import State
from scheduler.schedulers.volcano.plugins.ascend.settings import parse_int

VENDOR = "huawei.com/"
RANK = "hccl/rankIndex"

_LEADERS = ("master", "chief", "scheduler")


class NpuMemory(Struct):
    """Jobs are keyed by their PodGroup's key, and pods by their own."""

    faulted: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each job that has a fault record, the node of each pod that had the fault."""
    previous: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """For each job, the node that each of its pods was last on."""
    sub_healthy: set[str] = field(default_factory=set)


def npu_memory(state: State) -> NpuMemory:
    found: NpuMemory = state.memory.setdefault("ascend", NpuMemory())
    return found


def npu_resource(template: Template) -> str:
    """The resource by which the pod requests NPUs, or an empty string."""
    return next((name for name in template.requests if name.startswith(VENDOR)), "")


class NpuJob:
    def __init__(self, group: PodGroup, pods: Iterable[Pod]) -> None:
        self.group, self.pods = group, list(pods)
        self._templates = list(dict.fromkeys(pod.template for pod in self.pods))

    def label(self, key: str) -> str:
        """The label's value on the group and its pods. Differing values are joined by `|`, so they enable nothing."""
        sources = (self.group.labels, *(template.labels for template in self._templates))
        return "|".join(dict.fromkeys(labels[key] for labels in sources if key in labels))

    def annotation(self, key: str) -> str | None:
        sources = (self.group.annotations, *(pod.annotations for pod in self.pods))
        return next((source[key] for source in sources if key in source), None)

    @cached_property
    def npu_pods(self) -> list[Pod]:
        """The pods that request NPUs, in order of rank."""
        asking = {template for template in self._templates if npu_resource(template)}
        return sorted((pod for pod in self.pods if pod.template in asking), key=_rank_order)

    @cached_property
    def ranks(self) -> dict[str, int]:
        """A pod without the annotation has the rank that the Ascend Operator would give it."""
        written = {pod.key: parse_int(pod.annotations.get(RANK)) for pod in self.npu_pods}
        return {key: index if rank is None else rank for index, (key, rank) in enumerate(written.items())}

    def is_master(self, pod: Pod) -> bool:
        """Whether the pod is the job's master. A leader without NPUs has rank 0 too, beside the first worker."""
        role = pod.template.labels.get("training.kubeflow.org/replica-type")
        rank = self.ranks.get(pod.key, 0 if role in _LEADERS else None)
        return bool(self.ranks) and rank == 0 and role != "worker"

    @cached_property
    def avoids_sub_health(self) -> bool:
        return self.label("subHealthyStrategy") in ("graceExit", "forceExit", "hotSwitch")

    @cached_property
    def hardware(self) -> str:
        """The key to the job's rules: its schedule policy, or else the `accelerator-type` that its pods select."""
        needs = (need for template in self._templates for need in template.node_selector.requirements)
        selected = next((need.values[0] for need in needs if need.key == "accelerator-type"), "module")
        return self.annotation(SCHEDULE_POLICY) or selected

    @cached_property
    def in_super_pods(self) -> bool:
        return is_super_pod_job(self.annotation)


def _rank_order(pod: Pod) -> tuple[bool, int, bool, str, int, str]:
    rank, role = parse_int(pod.annotations.get(RANK)), pod.annotations.get(TASK_SPEC, "")
    return rank is None, rank or 0, role not in _LEADERS, role, parse_int(pod.name.rpartition("-")[2]) or 0, pod.name
