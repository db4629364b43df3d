"""The jobs that need more than half a node, and which of them have their nodes at the end of a run.

What makes a job, and its size, come from the pods and nodes alone, so that all configs and schedulers count alike.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import DecodeError

from scheduler.config.reader import is_device_resource
from scheduler.dra import gpus
from scheduler.errors import InputError
from scheduler.model.annotations import TASK_GROUPS
from scheduler.model.applications import application_id, is_placeholder, parse_task_groups
from scheduler.model.columns import Vector
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template, group_key, workload_name
from scheduler.model.scheduling_groups import scheduling_group_key
from scheduler.model.state import State
from scheduler.simulation.timeline.gauges import offered_resources
from scheduler.workloads.registry import is_gang_job, kind_of_owner


class LargeJobCounts(NamedTuple):
    placed: int
    total: int


def count_large_jobs(state: State) -> LargeJobCounts:
    """A job is the pods of a Job of any kind, else those of a gang, else one pod."""
    if not len(state.nodes):
        return LargeJobCounts(0, 0)
    large = _LargeJobs(state)
    placed = [large.is_placed(pods) for pods in large.jobs()]
    return LargeJobCounts(sum(placed), len(placed))


def task_group_members(pod: Pod) -> int:
    """The size of the gang that the pod's YuniKorn task groups describe. 0 if it has none that can be read."""
    if not (text := pod.annotations.get(TASK_GROUPS)):
        return 0
    try:
        return sum(group.min_member for group in parse_task_groups(text))
    except (DecodeError, InputError, RecursionError):
        return 0


class _LargeJobs:
    def __init__(self, state: State) -> None:
        self._state = state
        self._devices = list(filter(is_device_resource, offered_resources(state)))
        sized = ("cpu", "memory", *self._devices)
        self._half_node = {name: _usual_node(gpus.allocatable(state, name)) / 2 for name in sized}
        self._gang_names = {key.partition("/")[2] for key, group in state.groups.items() if group.min_member > 1}
        self._gangs: dict[tuple[Template, str | None], str] = {}

    def jobs(self) -> list[list[Pod]]:
        """The pods of each large job, except the jobs that had ended before the run."""
        state, gang_names = self._state, self._gang_names
        jobs: list[list[Pod]] = []
        together: dict[str, list[Pod]] = defaultdict(list)
        known: dict[Template, tuple[str, bool]] = {}
        for pod in chain(state.pods.values(), (pod for pod in state.uncreated_pods if pod.key not in state.pods)):
            template, annotations = pod.template, pod.annotations
            if (found := known.get(template)) is None:
                found = known[template] = self._job_or_size(pod)
            job, is_large = found
            if not job and (
                template.scheduling_group
                or (annotations and (TASK_GROUPS in annotations or annotations.get(GROUP_ANNOTATION) in gang_names))
            ):
                job = self._gang(pod)
            if (job or is_large) and _is_member(pod):
                if job:
                    together[job].append(pod)
                else:
                    jobs.append([pod])
        for pod in self._deleted_members():
            together[workload_name(pod)].append(pod)
        jobs += (pods for pods in together.values() if self._is_large(self._requests(pods)))
        return [pods for pods in jobs if not all(map(self._had_finished, pods))]

    def is_placed(self, pods: Sequence[Pod]) -> bool:
        """Whether a gang has its minimum, and any other job all its pods. A pod that has succeeded keeps its node."""
        state = self._state
        succeeded = sum(pod.phase == "Succeeded" for pod in pods)
        running = sum(pod.key in state.where and not pod.template.terminating for pod in pods)
        # A job that has finished may have deleted its other pods, and its PodGroup.
        if succeeded and not any(pod.key in state.unbound or pod.key in state.refused for pod in pods):
            return True
        minimum = self._minimum(pods[0])
        return running + succeeded >= (minimum if minimum > 1 else len(pods))

    def _job_or_size(self, pod: Pod) -> tuple[str, bool]:
        """The Job that owns the pod, or else "" and whether the pod is large by itself."""
        owner = pod.template.owner
        if owner and (kind := kind_of_owner(owner)) and kind.controller.is_job:
            return workload_name(pod), False
        return "", self._is_large(gpus.requests_with_gpus(self._state, pod.template))

    def _gang(self, pod: Pod) -> str:
        if TASK_GROUPS in pod.annotations:
            return f"{pod.template.namespace}/{application_id(pod, False)}"
        if (key := (pod.template, pod.annotations.get(GROUP_ANNOTATION))) not in self._gangs:
            self._gangs[key] = group_key(pod) or scheduling_group_key(pod.template) if self._minimum(pod) > 1 else ""
        return self._gangs[key]

    def _minimum(self, pod: Pod) -> int:
        group = self._state.groups.get(group_key(pod))
        own = self._state.cluster.scheduling_groups.get(scheduling_group_key(pod.template))
        return max(group.min_member if group else 0, own.min_count if own else 0, task_group_members(pod))

    def _deleted_members(self) -> list[Pod]:
        """The pods that jobs of fixed pods have lost for good."""
        state = self._state
        gone = {pod.key: pod for pod in chain(state.cluster.pods, state.created.values()) if pod.key not in state.pods}
        for pod in state.uncreated_pods if gone else ():
            gone.pop(pod.key, None)
        return [pod for pod in gone.values() if _is_fixed_member(pod)]

    def _requests(self, pods: Sequence[Pod]) -> dict[str, int]:
        total = dict.fromkeys(self._half_node, 0)
        for template, count in Counter(pod.template for pod in pods).items():
            requests = gpus.requests_with_gpus(self._state, template)
            for name in total:
                total[name] += requests.get(name, 0) * count
        return total

    def _is_large(self, requests: Mapping[str, int]) -> bool:
        """What asks for accelerators is sized by those alone."""
        half = self._half_node
        for name in self._devices:
            if requests.get(name):
                return any(requests.get(device, 0) > half[device] for device in self._devices)
        return requests.get("cpu", 0) > half["cpu"] or requests.get("memory", 0) > half["memory"]

    def _had_finished(self, pod: Pod) -> bool:
        return pod.finished and pod.key in self._finished_at_first and pod.key not in self._state.created

    @cached_property
    def _finished_at_first(self) -> set[str]:
        return {pod.key for pod in self._state.cluster.pods if pod.finished}


def _usual_node(allocatable: Vector) -> float:
    """Half of the resource is on nodes that have at least so much of it, so a few odd nodes do not set the size."""
    sizes = np.sort(allocatable)[::-1]
    return float(sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)])


def _is_member(pod: Pod) -> bool:
    """A pod that has failed or is Terminating gives way to its replacement, unless that takes its name."""
    if pod.template.is_tied_to_node or (pod.annotations and is_placeholder(pod)):
        return False
    return (pod.phase != "Failed" and not pod.template.terminating) or _is_fixed_member(pod)


def _is_fixed_member(pod: Pod) -> bool:
    return pod.template.owner is not None and is_gang_job(pod.template.owner) and not is_placeholder(pod)
