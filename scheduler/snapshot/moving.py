"""Finding running workloads, and making their pods pending again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from msgspec import structs

from scheduler.errors import InputError
from scheduler.model.pods import Pod, Template
from scheduler.snapshot.builders.templates import changed
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.draft import Draft, group_key
from scheduler.snapshot.expansion import NEW_VOLUMES
from scheduler.snapshot.validation import suggest

# What schedulers write on a pod when they give it devices.
_HOLDINGS = (
    *("volcano.sh/vgpu-ids-new", "volcano.sh/vgpu-node", "volcano.sh/vgpu-time", "volcano.sh/devices-to-allocate"),
    *("volcano.sh/gpu-index", "volcano.sh/predicate-time", "volcano.sh/bind-phase", "volcano.sh/bind-time"),
)


class Workloads:
    """The unfinished pods that a name stands for: a workload's, a PodGroup's or one pod's."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._pods: dict[str, list[Pod]] | None = None

    def named(self, name: str) -> list[Pod]:
        if self._pods is None:
            self._pods = defaultdict(list)
            for pod in self._draft.pods.values():
                if not pod.finished:
                    for key in {pod.workload, workload_name(pod), group_key(pod)} - {""}:
                        self._pods[key].append(pod)
        key = name if "/" in name else f"default/{name}"
        if key in self._pods:
            return self._pods[key]
        if (pod_named := self._draft.pods.get(key)) and not pod_named.finished:
            return [pod_named]
        raise InputError(f"the snapshot has no running workload {name:.300}{suggest(name, self._pods)}")


def is_tied_to_node(pod: Pod) -> bool:
    """A DaemonSet's pod, or the mirror of a static pod."""
    owner = pod.template.owner
    return (owner is not None and owner.kind in ("DaemonSet", "Node")) or pod.is_mirror


def is_running(pod: Pod) -> bool:
    return bool(pod.node) and not pod.finished


def place_afresh(draft: Draft, pods: Iterable[Pod], served: Collection[str], *, chosen: bool) -> list[Pod]:
    """Unbind those of these running pods that can move. One with no controller moves only if it was `chosen`."""
    left: dict[str, list[Pod]] = defaultdict(list)
    moving = []
    for pod in pods:
        if pod.template.scheduler not in served:
            if chosen:
                left["Pods of another scheduler were not placed afresh"].append(pod)
        elif is_tied_to_node(pod):
            left["DaemonSet and static pods were not placed afresh"].append(pod)
        elif pod.template.terminating:
            left["Terminating pods were not placed afresh"].append(pod)
        elif pod.template.owner is None and not chosen:
            left["Pods that no controller would recreate were not placed afresh"].append(pod)
        else:
            moving.append(pod)
    for reason, each in left.items():
        draft.assume_of(reason, each)
    return unbind(draft, moving)


def unbind(draft: Draft, pods: Sequence[Pod]) -> list[Pod]:
    """Make pods pending. They keep their names and ages, so that a result shows where each one moved."""
    for pod in pods:
        draft.pods[pod.key] = structs.replace(replacement(pod), recreated=True)
    draft.assume_of(NEW_VOLUMES, (pod for pod in pods if pod.template.ephemeral_volumes), decisive=True)
    if touched := {group_key(pod) for pod in pods} & draft.groups.keys():
        members = draft.by_group()
        for key in touched:
            group = draft.groups[key]
            if group.phase != "Pending" and sum(bool(pod.node) for pod in members[key]) < max(group.min_member, 1):
                draft.groups[key] = structs.replace(group, phase="Inqueue", message="")
    return [draft.pods[pod.key] for pod in pods]


def replacement(pod: Pod) -> Pod:
    """The pending pod that a controller would make in this one's place, under the same name, uid and age."""
    template = _as_created(pod.template)
    if template.ephemeral_volumes:
        template = without_claims(template, pod.ephemeral_claims)
    return pending(pod, template)


def without_claims(template: Template, claims: Collection[str]) -> Template:
    return changed(template, claims=tuple(claim for claim in template.claims if claim not in claims))


def pending(pod: Pod, template: Template) -> Pod:
    annotations = pod.annotations
    if not annotations.keys().isdisjoint(_HOLDINGS):
        annotations = {key: value for key, value in annotations.items() if key not in _HOLDINGS}
    return Pod(
        key=pod.key,
        name=pod.name,
        template=template,
        uid=pod.uid,
        created=pod.created,
        annotations=annotations,
        usage=pod.usage,
    )


@lru_cache(maxsize=1024)
def _as_created(template: Template) -> Template:
    containers = template.containers + template.init_containers
    if not template.terminating and all(container.resized is None for container in containers):
        return template
    return changed(
        template,
        terminating=False,
        containers=tuple(structs.replace(each, resized=None) for each in template.containers),
        init_containers=tuple(structs.replace(each, resized=None) for each in template.init_containers),
    )
