"""What admission and Volcano's PodGroup controller add to a new pod."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import structs

from scheduler.admission.resource_quota import summed_usage
from scheduler.errors import InputError
from scheduler.formats.objects.metadata import synthetic_uid
from scheduler.formats.objects.templates import replace_template
from scheduler.formats.validation import did_you_mean, mapping_at
from scheduler.model.annotations import COOLDOWN, PREEMPTABLE, QUEUE_NAME, REVOCABLE_ZONE
from scheduler.model.cluster import ObjectKey, PodGroup, PriorityClass
from scheduler.model.pods import GROUP_ANNOTATION, Pod, Template
from scheduler.model.selectors import Labels
from scheduler.registry import SCHEDULERS
from scheduler.snapshot.draft import ClusterDraft
from scheduler.workloads.plans import Context, sum_resources

_SYSTEM_CLASSES = {
    "system-cluster-critical": PriorityClass(value=2_000_000_000),
    "system-node-critical": PriorityClass(value=2_000_001_000),
}
_FROM_POD = (PREEMPTABLE, COOLDOWN, REVOCABLE_ZONE)
_BUDGET = "volcano.sh/jdb-"
_WHOLE = re.compile(r"\+?[0-9]{1,9}")


def with_priority(template: Template, draft: ClusterDraft) -> Template | None:
    """Apply the PriorityClass, as the Priority admission plugin does. None if the snapshot cannot tell its value."""
    classes, name = draft.priority_classes, template.priority_class
    name = name or min((key for key in classes if classes[key].default), key=lambda key: classes[key].value, default="")
    if not name:
        return template
    if found := classes.get(name) or _SYSTEM_CLASSES.get(name):
        preempts = found.preempts and template.preempts
        return replace_template(template, priority=found.value, priority_class=name, preempts=preempts)
    if "PriorityClass" in draft.kinds:
        cause = f"there is no PriorityClass {name}, so the API server would refuse the pod{did_you_mean(name, classes)}"
        raise InputError(cause, place="priorityClassName")
    return None


def unknown_priority(template: Template) -> str:
    return f"The snapshot has no PriorityClasses, so {template.priority_class} is taken as priority 0"


def add_group(draft: ClusterDraft, group: PodGroup) -> None:
    """Create a PodGroup. As in Volcano's `mutate_podgroup.go`, its namespace may replace the default queue."""
    named = _annotations(draft, "Namespace", ("", "default", group.key.partition("/")[0])).get(QUEUE_NAME)
    queue = named if named and group.queue == "default" else group.queue
    draft.groups[group.key] = structs.replace(
        group, uid=synthetic_uid("PodGroup", group.key), created=group.created or draft.now, queue=queue
    )


def create_pod_groups(draft: ClusterDraft, pods: Iterable[Pod], context: Context) -> None:
    """Give a PodGroup to each of Volcano's pods that names none, as in `pg_controller_handler.go`."""
    uses_groups: dict[str, bool] = {}
    siblings: dict[tuple[str, str], list[Pod]] = defaultdict(list)
    for pod in pods:
        template = pod.template
        if template.scheduler not in uses_groups:
            uses_groups[template.scheduler] = SCHEDULERS[context.family(template.scheduler)].uses_pod_groups
        if uses_groups[template.scheduler] and not pod.annotations.get(GROUP_ANNOTATION):
            owner = template.owner
            uid = (owner.uid or synthetic_uid(owner.kind, pod.workload)) if owner else pod.uid
            siblings[template.namespace, f"podgroup-{uid}"].append(pod)
    for (namespace, name), members in siblings.items():
        for pod in members:
            draft.pods[pod.key] = structs.replace(pod, annotations={**pod.annotations, GROUP_ANNOTATION: name})
        if (key := f"{namespace}/{name}") not in draft.groups:
            add_group(draft, _group(draft, key, members))


def _group(draft: ClusterDraft, key: str, members: list[Pod]) -> PodGroup:
    pod = members[0]
    inherited = _owner_annotations(draft, pod.template)
    written = inherited.get("scheduling.volcano.sh/group-min-member", "")
    minimum = int(written) if _WHOLE.fullmatch(written) else 1
    return PodGroup(
        key=key,
        created=min(member.created for member in members),
        queue=pod.annotations.get(QUEUE_NAME) or "default",
        priority_class=pod.template.priority_class,
        min_member=minimum,
        min_resources=sum_resources([(pod.template.demand, minimum)]),
        min_quota=summed_usage([(pod.template, minimum)]),
        phase="Running" if sum(bool(member.node) for member in members) >= max(minimum, 1) else "Pending",
        labels={name: value for name, value in pod.template.labels.items() if name in _FROM_POD},
        annotations={name: value for name, value in inherited.items() if name.startswith("volcano.sh/")}
        | {name: value for name, value in pod.annotations.items() if name in _FROM_POD or name.startswith(_BUDGET)},
        network_topology=_network_topology(pod.annotations),
    )


def _owner_annotations(draft: ClusterDraft, template: Template) -> Labels:
    owner = template.owner
    if not owner or owner.kind not in ("ReplicaSet", "StatefulSet", "DaemonSet", "Job"):
        return {}
    return _annotations(draft, owner.kind, ("batch" if owner.kind == "Job" else "apps", template.namespace, owner.name))


def _annotations(draft: ClusterDraft, kind: str, key: ObjectKey) -> Labels:
    return mapping_at(mapping_at(draft.manifests(kind).get(key, {}), "metadata"), "annotations")


def _network_topology(annotations: Labels) -> Mapping[str, Any] | None:
    mode, tier = (annotations.get(f"volcano.sh/network-topology-{key}") for key in ("mode", "highest-tier"))
    if mode is None and tier is None:
        return None
    bound = {"highestTierAllowed": int(tier)} if tier and _WHOLE.fullmatch(tier) else {}
    return {"mode": "soft" if (mode or "").lower() == "soft" else "hard", **bound}
