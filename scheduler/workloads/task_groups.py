"""YuniKorn's gang annotation, as operators write it."""

from typing import Any

import msgspec

from scheduler.model.nodes import Resources
from scheduler.model.quantities import format_quantity


def task_group(name: str, members: int, requests: Resources, pod_spec: dict[str, Any]) -> dict[str, Any]:
    """One task group, whose placeholders have the placement rules of this pod spec."""
    minimum = {resource: format_quantity(resource, amount) for resource, amount in requests.items()}
    rules = {key: pod_spec[key] for key in ("nodeSelector", "tolerations", "affinity") if pod_spec.get(key)}
    return {"name": name, "minMember": members, "minResource": minimum, **rules}


def encode_task_groups(groups: list[dict[str, Any]]) -> str:
    return msgspec.json.encode(groups).decode()
