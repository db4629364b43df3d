"""What an Ascend job's labels and annotations ask of MindCluster. Checks read them whichever scheduler runs."""

from collections.abc import Callable, Iterable

from scheduler.model.cluster import PodGroup
from scheduler.model.pods import Pod

SP_BLOCK, SCHEDULE_POLICY = "sp-block", "huawei.com/schedule_policy"
FAULT_SCHEDULING = "fault-scheduling"
SUPER_POD_SIZE = 48


def is_super_pod_job(annotation: Callable[[str], str | None]) -> bool:
    """Whether a job is confined to logical SuperPoDs. `annotation` looks one up, and gives None if it is absent."""
    if (policy := annotation(SCHEDULE_POLICY)) is not None:
        return policy in ("chip2-node16-sp", "chip2-node8-sp")
    return annotation(SP_BLOCK) is not None


def asks_for_rescheduling(group: PodGroup, pods: Iterable[Pod]) -> bool:
    """Whether MindCluster itself is to delete the job's pods after a fault. Labels that disagree switch it off."""
    sources = (group.labels, *(pod.template.labels for pod in pods))
    return {labels[FAULT_SCHEDULING] for labels in sources if FAULT_SCHEDULING in labels} in ({"grace"}, {"force"})
