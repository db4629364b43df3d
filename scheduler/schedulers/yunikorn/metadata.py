"""What the shim reads from labels and annotations of pods and namespaces (shim `common/utils/utils.go`)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import msgspec

from scheduler.errors import InputError
from scheduler.model.applications import YUNIKORN_PREFIX, application_id
from scheduler.model.claims import unusable_claim
from scheduler.model.cluster import Cluster
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod
from scheduler.model.quantities import parse_resources
from scheduler.schedulers.yunikorn.resources import unless_zero

SCHEDULER = "yunikorn"
QUEUE = YUNIKORN_PREFIX + "queue"
POLICY = YUNIKORN_PREFIX + "schedulingPolicyParameters"
_USER_LABEL = YUNIKORN_PREFIX + "username"
_USER_INFO = YUNIKORN_PREFIX + "user.info"
_ALLOW_PREEMPTION = YUNIKORN_PREFIX + "allow-preemption"


class User(NamedTuple):
    name: str
    groups: tuple[str, ...]
    names_groups: bool = False
    """Whether the pod gave the groups. If not, the user is in one of its own name."""


@dataclass(frozen=True)
class Namespace:
    """The settings that a namespace's annotations give to a dynamically created queue."""

    parent_queue: str = ""
    max: Resources = field(default_factory=dict)
    guaranteed: Resources = field(default_factory=dict)
    max_applications: int = 0


class _UserInfo(msgspec.Struct):
    user: str = ""
    groups: list[str] | None = None


def requested_queue(pod: Pod) -> str:
    return pod.template.labels.get(QUEUE) or pod.annotations.get(QUEUE) or pod.template.labels.get("queue") or ""


def are_replicas(pod: Pod, other: Pod) -> bool:
    """Whether the two have one template and equal annotations, so that the shim reads the same from both."""
    return pod.template is other.template and pod.annotations == other.annotations


def shared_application_id(pod: Pod, unique: bool) -> str:
    """Return the id that every pod with these labels and annotations has, or "" if each may have its own."""
    name = application_id(pod, unique)
    return "" if name.endswith(f"-{pod.uid or pod.name}") else name


def user_of(pod: Pod) -> User:
    return _user(pod.template.labels.get(_USER_LABEL, ""), pod.annotations.get(_USER_INFO, ""))


@lru_cache(256)
def _user(label: str, text: str) -> User:
    info = _UserInfo(label)
    if text:
        try:
            info = msgspec.json.decode(text, type=_UserInfo)
        except (msgspec.DecodeError, RecursionError):
            info = _UserInfo()
    name = info.user or "nobody"
    return User(name, tuple(info.groups or [name]), bool(info.groups))


def opts_out(pod: Pod, cluster: Cluster) -> bool:
    """Whether the pod or its PriorityClass disallows preemption, which only makes it the last choice of victim."""
    allowed = pod.annotations.get(_ALLOW_PREEMPTION)
    priority_class = cluster.priority_classes.get(pod.template.priority_class)
    if allowed not in ("true", "false") and priority_class:
        allowed = priority_class.annotations.get(_ALLOW_PREEMPTION)
    return allowed == "false"


def required_node(pod: Pod) -> str:
    """Return the node that a DaemonSet's pod must run on, or "" for any other pod."""
    owner, terms = pod.template.owner, pod.template.node_affinity.required
    if not owner or owner.kind != "DaemonSet":
        return ""
    names = [field.values[0] for term in terms or () for field in term.fields if field.values]
    return names[-1] if names else ""


def hold_reason(pod: Pod, cluster: Cluster) -> str:
    """Return why the shim submits no ask for a pending pod, or "". Such a pod neither reserves nor preempts."""
    template = pod.template
    if template.gates:
        return f"waiting for scheduling gates: {','.join(template.gates)}"
    if template.terminating:
        return "the pod is being deleted"
    return unusable_claim(template, cluster) if template.claims else ""


def namespaces(cluster: Cluster) -> dict[str, Namespace]:
    """The namespaces that have annotations."""
    found = (manifest.get("metadata") or {} for manifest in cluster.manifests.get("Namespace", ()))
    annotated = {metadata.get("name", ""): metadata.get("annotations") for metadata in found}
    return {name: _namespace(annotations) for name, annotations in annotated.items() if annotations}


def _namespace(annotations: Mapping[str, str]) -> Namespace:
    def read(key: str) -> str:
        return str(annotations.get(YUNIKORN_PREFIX + key) or "")

    older = {name: amount for name in ("cpu", "memory") if (amount := read(f"namespace.max.{name}"))}
    most = read("namespace.maxApps")
    return Namespace(
        read("parentqueue"),
        _amounts(read("namespace.quota") or msgspec.json.encode(older).decode()),
        _amounts(read("namespace.guaranteed")),
        int(most) if most.isascii() and most.isdigit() and len(most) < 19 else 0,
    )


def _amounts(text: str) -> Resources:
    try:
        amounts = parse_resources(msgspec.json.decode(text, type=dict[str, str]))
    except (msgspec.DecodeError, InputError):
        return {}
    return unless_zero(amounts) if all(amount >= 0 for amount in amounts.values()) else {}
