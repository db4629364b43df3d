"""What YuniKorn reads from the labels and annotations of pods and namespaces."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from scheduler.errors import InputError
from scheduler.model.cluster import Cluster
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod
from scheduler.model.quantities import parse_resources
from scheduler.yunikorn.resources import unless_zero

SCHEDULER = "yunikorn"
PREFIX = "yunikorn.apache.org/"
APP_ID = PREFIX + "app-id"
QUEUE = PREFIX + "queue"
PLACEHOLDER = PREFIX + "placeholder"
TASK_GROUP = PREFIX + "task-group-name"
TASK_GROUPS = PREFIX + "task-groups"
POLICY = PREFIX + "schedulingPolicyParameters"
SPARK_ID = "spark-app-selector"
_ALLOW_PREEMPTION = PREFIX + "allow-preemption"
_UNIQUE = "-uniqueautogen"
TRUE = ("1", "t", "T", "true", "True", "TRUE")


@dataclass(frozen=True)
class User:
    name: str
    groups: tuple[str, ...]
    names_groups: bool = False
    """Whether the pod gave the groups. If not, the user is in one of its own name."""


@dataclass(frozen=True)
class Namespace:
    """What a namespace's annotations say of a queue that a rule creates."""

    parent_queue: str = ""
    max: Resources = field(default_factory=dict)
    guaranteed: Resources = field(default_factory=dict)
    max_applications: int = 0


class _UserInfo(msgspec.Struct):
    user: str = ""
    groups: list[str] | None = None


def named_id(pod: Pod) -> str:
    label = pod.template.labels.get
    return label(APP_ID) or pod.annotations.get(APP_ID) or label("applicationId") or label(SPARK_ID) or ""


def application_id(pod: Pod, unique: bool) -> str:
    namespace, named = pod.template.namespace, named_id(pod)
    if named.endswith(_UNIQUE):
        return f"{named.removesuffix(_UNIQUE)}-{pod.uid or pod.name}"
    return named or (f"{namespace[:26]}-{pod.uid or pod.name}" if unique else f"yunikorn-{namespace}-autogen"[:63])


def queue_asked(pod: Pod) -> str:
    return pod.template.labels.get(QUEUE) or pod.annotations.get(QUEUE) or pod.template.labels.get("queue") or ""


def user_of(pod: Pod) -> User:
    info = _UserInfo(pod.template.labels.get(PREFIX + "username", ""))
    if text := pod.annotations.get(PREFIX + "user.info"):
        try:
            info = msgspec.json.decode(text, type=_UserInfo)
        except (msgspec.DecodeError, RecursionError):
            info = _UserInfo()
    name = info.user or "nobody"
    return User(name, tuple(info.groups or [name]), bool(info.groups))


def is_placeholder(pod: Pod) -> bool:
    annotation = pod.annotations.get
    flag = annotation(PLACEHOLDER) or annotation("yunikorn.apache.org/placeholder-flag")
    return (flag or pod.template.labels.get("placeholder")) in TRUE and bool(annotation(TASK_GROUP))


def placeholders_name(placeholder: Pod) -> str:
    """The workload that a result lists it under. Its owner is only the application's first pod, such as a driver."""
    return f"{placeholder.template.namespace}/{application_id(placeholder, False)}-placeholders"


def opted_out(pod: Pod, cluster: Cluster) -> bool:
    """Whether it asks to be preempted last."""
    said = pod.annotations.get(_ALLOW_PREEMPTION)
    if said not in ("true", "false") and (priority_class := cluster.priority_classes.get(pod.template.priority_class)):
        said = priority_class.annotations.get(_ALLOW_PREEMPTION)
    return said == "false"


def required_node(pod: Pod) -> str:
    """The node of a DaemonSet's pod."""
    owner, terms = pod.template.owner, pod.template.node_affinity.required
    if not owner or owner.kind != "DaemonSet":
        return ""
    names = [each.values[0] for term in terms or () for each in term.fields if each.values]
    return names[-1] if names else ""


def held_back(pod: Pod, cluster: Cluster) -> str:
    """Why the shim makes no ask of a pending pod, if it does not. Such a pod reserves no node and preempts nothing."""
    template = pod.template
    if template.gates:
        return f"waiting for scheduling gates: {','.join(template.gates)}"
    if template.terminating:
        return "the pod is being deleted"
    for name in template.claims:
        claim = cluster.claims.get(f"{template.namespace}/{name}")
        if claim is None and "PersistentVolumeClaim" in cluster.kinds:
            return f'persistentvolumeclaim "{name}" not found'
        if claim and claim.terminating:
            return f'persistentvolumeclaim "{name}" is being deleted'
    return ""


def namespaces(cluster: Cluster) -> dict[str, Namespace]:
    found = (each.get("metadata") or {} for each in cluster.manifests.get("Namespace", ()))
    return {each.get("name", ""): _namespace(each.get("annotations") or {}) for each in found}


def _namespace(annotations: Mapping[str, str]) -> Namespace:
    def said(key: str) -> str:
        return str(annotations.get(PREFIX + key) or "")

    older = {name: said(f"namespace.max.{name}") for name in ("cpu", "memory") if said(f"namespace.max.{name}")}
    most = said("namespace.maxApps")
    return Namespace(
        said("parentqueue"),
        _amounts(said("namespace.quota") or msgspec.json.encode(older).decode()),
        _amounts(said("namespace.guaranteed")),
        int(most) if most.isascii() and most.isdigit() and len(most) < 19 else 0,
    )


def _amounts(text: str) -> Resources:
    try:
        amounts = parse_resources(msgspec.json.decode(text, type=dict[str, str]))
    except (msgspec.DecodeError, InputError):
        return {}
    return unless_zero(amounts) if all(amount >= 0 for amount in amounts.values()) else {}
