"""YuniKorn's applications, task groups and placeholders, as pods' labels and annotations define them."""

from typing import Any

import msgspec

from scheduler.errors import InputError
from scheduler.model.annotations import TASK_GROUP
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod
from scheduler.model.quantities import parse_resources

YUNIKORN_PREFIX = "yunikorn.apache.org/"
APP_ID = YUNIKORN_PREFIX + "app-id"
PLACEHOLDER = YUNIKORN_PREFIX + "placeholder"
SPARK_ID = "spark-app-selector"
GO_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_UNIQUE = "-uniqueautogen"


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


def parse_task_groups(text: str) -> tuple[TaskGroup, ...]:
    entries = msgspec.json.decode(text, type=list[dict[str, Any]])
    lowered = [{key.lower(): value for key, value in entry.items()} for entry in entries]
    groups = msgspec.convert(lowered, tuple[TaskGroup, ...])
    for group in groups:
        if not group.name or group.min_resource is None or not 0 < group.min_member < 2**31:
            raise InputError("each task group needs a name, a minResource and a minMember above 0")
        parse_resources(group.min_resource)
    return groups


def application_id(pod: Pod, unique: bool) -> str:
    namespace, label = pod.template.namespace, pod.template.labels.get
    named = label(APP_ID) or pod.annotations.get(APP_ID) or label("applicationId") or label(SPARK_ID) or ""
    if named.endswith(_UNIQUE):
        return f"{named.removesuffix(_UNIQUE)}-{pod.uid or pod.name}"
    return named or (f"{namespace[:26]}-{pod.uid or pod.name}" if unique else f"yunikorn-{namespace}-autogen"[:63])


def is_placeholder(pod: Pod) -> bool:
    annotation = pod.annotations.get
    if not annotation(TASK_GROUP):
        return False
    flag = annotation(PLACEHOLDER) or annotation("yunikorn.apache.org/placeholder-flag")
    return (flag or pod.template.labels.get("placeholder")) in GO_TRUE


def placeholder_workload(placeholder: Pod) -> str:
    """The workload that a result lists a placeholder under. Its owner is only the application's first pod."""
    return f"{placeholder.template.namespace}/{application_id(placeholder, False)}-placeholders"
