"""Slips of the pen in a pod's spec, which the API server accepts."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from scheduler.diagnosis.survey import Survey, counted, finding, listed
from scheduler.engines import scheduler_names
from scheduler.model.pods import Pod
from scheduler.model.result import Finding

_WELL_KNOWN = ("default-scheduler", "volcano", "yunikorn")
_SURELY_NOT_MEANT = 2**20 * 1000


def tiny_memory(survey: Survey) -> Iterator[Finding]:
    pods = [
        pod
        for template, pods in survey.served.items()
        if any(0 < each.requests.get("memory", 0) < _SURELY_NOT_MEANT for each in template.containers)
        for pod in pods
    ]
    if pods:
        message = (
            f"{listed(sorted({pod.workload for pod in pods}))}: a container asks for less than 1Mi of memory. "
            "A bare number is in bytes, and `m` means thousandths of a byte."
        )
        yield finding("memory-in-bytes", "warning", message, (pod.key for pod in pods), "Write `Mi`, as in `512Mi`.")


def unserved_pods(survey: Survey) -> Iterator[Finding]:
    """Pods that wait for a scheduler which, as far as the snapshot shows, has never placed one."""
    ours = scheduler_names(survey.config)
    waiting: dict[str, list[Pod]] = defaultdict(list)
    working = {*ours, "default-scheduler"}
    for template, pods in survey.everyone.items():
        if template.scheduler not in working:
            waiting[template.scheduler] += pods
            if any(pod.node for pod in pods):
                working.add(template.scheduler)
    for name in sorted(waiting.keys() - working):
        near = [] if name in _WELL_KNOWN else get_close_matches(name[:253].lower(), [*ours, *_WELL_KNOWN], 1, 0.8)
        message = (
            f"This config does not serve the `schedulerName` {name}, of {counted(len(waiting[name]), 'pod')}. "
            "Unless another scheduler does, they wait for ever, with no event."
        )
        cure = f"Write `schedulerName: {near[0]}`." if near else "Check that a scheduler of that name runs."
        keys = (pod.key for pod in waiting[name])
        yield finding("scheduler-name-unserved", "warning" if near else "note", message, keys, cure)
