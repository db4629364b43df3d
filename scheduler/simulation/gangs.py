"""Gangs that a scheduler has no word for, as it does not serve their pods or knows no such gangs."""

from collections.abc import Iterable

from scheduler.model.pods import Pod
from scheduler.model.result import JobReport
from scheduler.model.state import State
from scheduler.snapshot.controllers import TRAINING_JOBS
from scheduler.snapshot.draft import group_key
from scheduler.yunikorn.metadata import TASK_GROUPS, application_id, is_placeholder
from scheduler.yunikorn.taskgroups import gang_of


def gangs_of(state: State, pending: Iterable[Pod]) -> dict[str, JobReport]:
    """The gangs of these pods, under the names that Volcano and YuniKorn would give them."""
    first = {key: pod for pod in pending if (key := _key(state, pod))}
    if not first:
        return {}
    gangs = {key: JobReport(state="waiting", queue="") for key in first}
    for pod in state.pods.values():
        if (gang := gangs.get(_key(state, pod))) and not pod.finished and not pod.template.terminating:
            gang.pods += 1
            gang.placed += pod.key in state.where
    for key, pod in first.items():
        if group := state.groups.get(key):
            gangs[key].minimum = group.min_member
        else:
            gangs[key].minimum = sum(task_group.min_member for task_group in gang_of(pod).groups) or gangs[key].pods
    return gangs


def _key(state: State, pod: Pod) -> str:
    owner = pod.template.owner
    if is_placeholder(pod):
        return ""
    if group_key(pod) in state.groups and state.groups[group_key(pod)].min_member > 1:
        return group_key(pod)
    if TASK_GROUPS in pod.annotations:
        return f"{pod.template.namespace}/{application_id(pod, False)}"
    is_job = owner is not None and (owner.is_volcano_job or owner.kind in TRAINING_JOBS)
    return pod.workload if is_job and group_key(pod) not in state.groups else ""
