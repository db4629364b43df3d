"""A gang's task groups, read from annotations, and their placeholder pods (shim `cache/placeholder.go`)."""

import re
from dataclasses import dataclass
from functools import lru_cache

import msgspec

from scheduler.errors import InputError
from scheduler.formats.objects.templates import replace_template
from scheduler.model.annotations import TASK_GROUP, TASK_GROUPS
from scheduler.model.applications import APP_ID, PLACEHOLDER, TaskGroup, parse_task_groups
from scheduler.model.nodes import Resources
from scheduler.model.pods import Owner, Pod, Template
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.resources import add, fits_in, format_map
from scheduler.snapshot.loader import load

DEFAULT_TIMEOUT = 900.0
_CONSTRAINTS = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")


@dataclass(frozen=True)
class GangSpec:
    groups: tuple[TaskGroup, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    hard: bool = False
    error: str = ""
    """Why the annotation could not be read."""

    @property
    def total(self) -> Resources:
        total: dict[str, int] = {}
        for group in self.groups:
            add(total, group.demand, group.min_member)
        return total


NO_GANG = GangSpec()


def gang_spec_of(pod: Pod) -> GangSpec:
    text = pod.annotations.get(TASK_GROUPS)
    return _gang_spec(text, pod.annotations.get(metadata.POLICY, "")) if text else NO_GANG


@lru_cache(256)
def _gang_spec(text: str, parameters: str) -> GangSpec:
    try:
        groups = parse_task_groups(text)
    except (msgspec.DecodeError, InputError, RecursionError) as error:
        return GangSpec(error=str(error))
    words = (word.split("=") for word in parameters.split(" "))
    policy = {pair[0]: pair[1] for pair in words if len(pair) == 2}
    seconds = policy.get("placeholderTimeoutInSeconds", "")
    timeout = int(seconds) if re.fullmatch("[+-]?[0-9]{1,9}", seconds) else 0
    is_hard = policy.get("gangSchedulingStyle") == "Hard"
    return GangSpec(groups, float(timeout) if timeout > 0 else DEFAULT_TIMEOUT, is_hard)


def placeholder_template(group: TaskGroup, application: str, first: Pod, *, limits: bool = True) -> Template:
    """A placeholder has its task group's constraints, and the priority class of the application's first pod."""
    labels = {**(group.labels or {}), APP_ID: application, metadata.QUEUE: metadata.requested_queue(first)}
    constraints = (group.node_selector, group.tolerations, group.affinity, group.topology_spread_constraints)
    # Only affinity and spread terms depend on the labels, so groups without those share a cached template.
    read_with = labels if group.affinity or group.topology_spread_constraints else {}
    resources = dict.fromkeys(("requests", "limits") if limits else ("requests",), group.min_resource)
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "placeholder", "namespace": first.template.namespace, "labels": read_with},
        "spec": {
            "schedulerName": metadata.SCHEDULER,
            "containers": [{"name": "pause", "resources": resources}],
            **{key: value for key, value in zip(_CONSTRAINTS, constraints, strict=True) if value},
        },
    }
    like = first.template
    return replace_template(
        _template(msgspec.json.encode(manifest)),
        labels=labels,
        owner=Owner("Pod", first.name, first.uid, "v1"),
        priority=like.priority,
        priority_class=like.priority_class,
        preempts=like.preempts,
    )


@lru_cache(256)
def _template(manifest: bytes) -> Template:
    return load([msgspec.json.decode(manifest)]).pods[0].template


def placeholder_annotations(group: TaskGroup, first: Pod) -> dict[str, str]:
    keys = (TASK_GROUPS, metadata.POLICY)
    carried = {key: first.annotations[key] for key in keys if key in first.annotations}
    return {**(group.annotations or {}), **carried, PLACEHOLDER: "true", TASK_GROUP: group.name}


def gang_rejection(gang: GangSpec, queue: Queue, application: str) -> str:
    """Return why the queue rejects the gang, or ""."""
    if not gang.groups:
        return ""
    total = gang.total
    if queue.fair:
        return f"queue {queue.path} cannot run application {application} with task group request: unsupported sort type"
    if not fits_in(total, queue.configured_max()):
        return (
            f"queue {queue.path} cannot fit application {application}: task group request {format_map(total)} "
            f"larger than max queue allocation {format_map(queue.configured_max())}"
        )
    return ""
