"""What admission and Volcano's group controller add to a new pod."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.cluster import PodGroup, PriorityClass
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template
from scheduler.model.selectors import Labels
from scheduler.snapshot.builders.metadata import made_uid
from scheduler.snapshot.builders.templates import changed
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.kinds import VOLCANO
from scheduler.snapshot.validation import suggest
from scheduler.snapshot.workloads.plans import QUEUE, Context, total

_SYSTEM_CLASSES = {
    "system-cluster-critical": PriorityClass(value=2_000_000_000),
    "system-node-critical": PriorityClass(value=2_000_001_000),
}
_FROM_POD = ("volcano.sh/preemptable", "volcano.sh/cooldown-time", "volcano.sh/revocable-zone")
_WHOLE = re.compile(r"\+?[0-9]{1,9}")


def with_priority(template: Template, draft: Draft) -> Template | None:
    """The template with its PriorityClass applied, or None if the snapshot cannot tell what that holds."""
    classes, name = draft.priority_classes, template.priority_class
    if not name:
        name = min((key for key in classes if classes[key].default), key=lambda key: classes[key].value, default="")
        if not name:
            return template
    if found := classes.get(name) or _SYSTEM_CLASSES.get(name):
        return changed(
            template, priority=found.value, priority_class=name, preempts=found.preempts and template.preempts
        )
    if "PriorityClass" in draft.kinds:
        cause = f"there is no PriorityClass {name}, so the API server would refuse the pod{suggest(name, classes)}"
        raise InputError(cause, place="priorityClassName")
    return None


def unknown_priority(template: Template) -> str:
    return f"The snapshot has no PriorityClasses, so {template.priority_class} is taken as priority 0"


def add_group(draft: Draft, group: PodGroup) -> None:
    """Create a PodGroup now. One in the default queue goes to the queue that its namespace names."""
    namespace = draft.manifests("Namespace").get(("", "default", group.key.partition("/")[0]))
    named = (namespace["metadata"].get("annotations") or {}).get(QUEUE) if namespace else None
    queue = named if named and group.queue == "default" else group.queue
    draft.groups[group.key] = structs.replace(
        group, uid=made_uid("PodGroup", group.key), created=group.created or draft.now, queue=queue
    )


def group_loose_pods(draft: Draft, pods: Iterable[Pod], context: Context) -> None:
    """Give each of these pods that is Volcano's and names no group the one that Volcano's controller would make."""
    families: dict[str, str] = {}
    siblings: dict[tuple[str, str], list[Pod]] = defaultdict(list)
    for pod in pods:
        template = pod.template
        if template.scheduler not in families:
            families[template.scheduler] = context.family(template.scheduler)
        if families[template.scheduler] == VOLCANO and not pod.annotations.get(GROUP_ANNOTATION):
            owner = template.owner
            uid = (owner.uid or made_uid(owner.kind, pod.workload)) if owner else pod.uid
            siblings[template.namespace, f"podgroup-{uid}"].append(pod)
    for (namespace, name), members in siblings.items():
        for pod in members:
            draft.pods[pod.key] = structs.replace(pod, annotations={**pod.annotations, GROUP_ANNOTATION: name})
        if (key := f"{namespace}/{name}") not in draft.groups:
            add_group(draft, _group(key, members, _owner_annotations(draft, members[0].template)))


def _group(key: str, members: list[Pod], inherited: Labels) -> PodGroup:
    pod = members[0]
    written = inherited.get("scheduling.volcano.sh/group-min-member", "")
    minimum = int(written) if _WHOLE.fullmatch(written) else 1
    return PodGroup(
        key=key,
        created=min(each.created for each in members),
        queue=pod.annotations.get(QUEUE) or "default",
        priority_class=pod.template.priority_class,
        min_member=minimum,
        min_resources=total([({**pod.template.requests, "pods": 1}, minimum)]),
        phase="Running" if sum(bool(each.node) for each in members) >= max(minimum, 1) else "Pending",
        labels={name: value for name, value in pod.template.labels.items() if name in _FROM_POD},
        annotations={name: value for name, value in inherited.items() if name.startswith("volcano.sh/")}
        | {name: value for name, value in pod.annotations.items() if name in _FROM_POD},
        network_topology=_network_topology(pod.annotations),
    )


def _owner_annotations(draft: Draft, template: Template) -> Labels:
    owner = template.owner
    if not owner or owner.kind not in ("ReplicaSet", "StatefulSet", "DaemonSet", "Job"):
        return {}
    found = draft.manifests(owner.kind).get(
        ("batch" if owner.kind == "Job" else "apps", template.namespace, owner.name)
    )
    return (found["metadata"].get("annotations") or {}) if found else {}


def _network_topology(annotations: Labels) -> Mapping[str, Any] | None:
    mode, tier = (annotations.get(f"volcano.sh/network-topology-{key}") for key in ("mode", "highest-tier"))
    if mode is None and tier is None:
        return None
    bound = {"highestTierAllowed": int(tier)} if tier and _WHOLE.fullmatch(tier) else {}
    return {"mode": "soft" if (mode or "").lower() == "soft" else "hard", **bound}
