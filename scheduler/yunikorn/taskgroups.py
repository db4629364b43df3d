"""A gang as its annotations define it, and the placeholder pods that stand for it."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import msgspec

from scheduler.errors import InputError
from scheduler.model.nodes import Resources
from scheduler.model.pods import Owner, Pod, Template
from scheduler.model.quantities import parse_resources
from scheduler.snapshot.loading import load
from scheduler.yunikorn import metadata
from scheduler.yunikorn.queues import Queue
from scheduler.yunikorn.resources import add, printed, within

DEFAULT_TIMEOUT = 900.0
_CONSTRAINTS = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")


class TaskGroup(msgspec.Struct, frozen=True, rename=lambda name: name.replace("_", "")):
    """Go reads JSON keys in any case, so they are lower-cased before they get here."""

    name: str = ""
    min_member: int = 0
    min_resource: dict[str, str | int | float] | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    tolerations: list[dict[str, Any]] | None = None
    affinity: dict[str, Any] | None = None
    topology_spread_constraints: list[dict[str, Any]] | None = None

    @property
    def demand(self) -> Resources:
        return {**{name: amount for name, amount in parse_resources(self.min_resource).items() if amount}, "pods": 1}


@dataclass(frozen=True)
class Gang:
    groups: tuple[TaskGroup, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    hard: bool = False
    fault: str = ""
    """Why the annotation defines no gang."""

    @property
    def total(self) -> Resources:
        total: dict[str, int] = {}
        for group in self.groups:
            add(total, group.demand, group.min_member)
        return total


def gang_of(pod: Pod) -> Gang:
    text = pod.annotations.get(metadata.TASK_GROUPS)
    if not text:
        return Gang()
    try:
        groups = _groups(text)
    except (msgspec.DecodeError, InputError, RecursionError) as error:
        return Gang(fault=str(error))
    words = (word.split("=") for word in pod.annotations.get(metadata.POLICY, "").split(" "))
    policy = {pair[0]: pair[1] for pair in words if len(pair) == 2}
    seconds = policy.get("placeholderTimeoutInSeconds", "")
    timeout = int(seconds) if re.fullmatch("[+-]?[0-9]{1,9}", seconds) else 0
    return Gang(groups, float(timeout) if timeout > 0 else DEFAULT_TIMEOUT, policy.get("gangSchedulingStyle") == "Hard")


def _groups(text: str) -> tuple[TaskGroup, ...]:
    entries = msgspec.json.decode(text, type=list[dict[str, Any]])
    lowered = [{key.lower(): value for key, value in entry.items()} for entry in entries]
    groups = msgspec.convert(lowered, tuple[TaskGroup, ...])
    for group in groups:
        if not group.name or group.min_resource is None or not 0 < group.min_member < 2**31:
            raise InputError("each task group needs a name, a minResource and a minMember above 0")
        parse_resources(group.min_resource)
    return groups


def placeholder_template(group: TaskGroup, application: str, first: Pod) -> Template:
    """It has the group's constraints, and the priority class of the application's first pod."""
    labels = {**(group.labels or {}), metadata.APP_ID: application, metadata.QUEUE: metadata.queue_asked(first)}
    constraints = (group.node_selector, group.tolerations, group.affinity, group.topology_spread_constraints)
    # Only terms that select pods can read its labels, so gangs without them share one reading.
    read_with = labels if group.affinity or group.topology_spread_constraints else {}
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "placeholder", "namespace": first.template.namespace, "labels": read_with},
        "spec": {
            "schedulerName": metadata.SCHEDULER,
            "containers": [{"name": "pause", "resources": {"requests": group.min_resource}}],
            **{key: value for key, value in zip(_CONSTRAINTS, constraints, strict=True) if value},
        },
    }
    like = first.template
    return replace(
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
    keys = (metadata.TASK_GROUPS, metadata.POLICY)
    carried = {key: first.annotations[key] for key in keys if key in first.annotations}
    return {**(group.annotations or {}), **carried, metadata.PLACEHOLDER: "true", metadata.TASK_GROUP: group.name}


def gang_fault(gang: Gang, queue: Queue, application: str) -> str:
    """Why the queue rejects the gang, if it does."""
    if not gang.groups:
        return ""
    total = gang.total
    if queue.fair:
        return f"queue {queue.path} cannot run application {application} with task group request: unsupported sort type"
    if not within(total, queue.configured_max()):
        return (
            f"queue {queue.path} cannot fit application {application}: task group request {printed(total)} "
            f"larger than max queue allocation {printed(queue.configured_max())}"
        )
    return ""
