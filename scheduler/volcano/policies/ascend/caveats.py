"""What of the plugin is not modelled, with the pods that it touches."""

from collections import defaultdict
from collections.abc import Iterator

from scheduler.model.cluster import Unmodelled
from scheduler.volcano.policies.ascend.jobs import NpuJob, npu_of
from scheduler.volcano.policies.ascend.policy import AscendNpu

_STANDING = (
    "MindCluster's plugin is read from the source of v26.1.0, and held against no recording. NPUs are counted, not "
    "told apart, so HCCS ring placement and NPUs' network faults are not modelled"
)
_SOFT = "Where a soft logical SuperPoD must split, its parts go to the SuperPoDs with the most nodes left"
_KNOWN = ("module", "module-910b-8", "chip8-node8")
_ODD_COUNTS = (3, 5, 6, 7)


def unmodelled(policy: AscendNpu, placed: set[str]) -> Iterator[Unmodelled]:
    touched: dict[str, list[str]] = defaultdict(list)
    for job in policy.opening.jobs:
        pods = [*(task.pod for task in job.tasks.values()), *job.group.unborn]
        if keys := [pod.key for pod in pods if (pod.key in placed or not pod.node) and npu_of(pod.template)]:
            for feature in _features(NpuJob(job.group, pods)):
                touched[feature] += keys
    yield from (
        Unmodelled(feature, tuple(keys), feature not in (_STANDING, _SOFT)) for feature, keys in touched.items()
    )
    if touched and any(each.by for each in policy.opening.state.evictions):
        yield Unmodelled(
            "MindCluster's plugin also chooses preempt's and reclaim's victims, card by card", decisive=True
        )


def _features(job: NpuJob) -> Iterator[str]:
    yield _STANDING
    resource = npu_of(job.npu_pods[0].template)
    asks = {pod.template.requests.get(resource, 0) for pod in job.npu_pods}
    if job.in_super_pods:
        if job.label("super-pod-affinity") == "soft":
            yield _SOFT
    elif job.hardware not in _KNOWN or resource != "huawei.com/Ascend910":
        yield f"MindCluster's own rules for {resource} on `{job.hardware:.60}`: it is scored as on module-910b-8"
    elif max(asks) > 8 or (job.hardware == "module" and not asks.isdisjoint(_ODD_COUNTS)):
        yield f"MindCluster refuses this number of NPUs in a pod on `{job.hardware}`, but this run places the pod"
    if job.label("tor-affinity").endswith("-schema"):
        yield "MindCluster's switch affinity (`tor-affinity`)"
    if job.annotation("huawei.com/schedule_minAvailable") is not None:
        yield "The annotation huawei.com/schedule_minAvailable"
