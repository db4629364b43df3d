"""Pods that YuniKorn will not treat as their authors meant, found before any is scheduled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import yaml

from scheduler.config.reading import closest
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod
from scheduler.model.result import Cure, Finding
from scheduler.snapshot.scenario import VERSION
from scheduler.snapshot.yaml_scalars import Dumper
from scheduler.yunikorn import metadata
from scheduler.yunikorn.config import IGNORES_UNDEFINED_GROUPS, RECOVERS_GANGS, YuniKornConfig
from scheduler.yunikorn.queues import Queue
from scheduler.yunikorn.resources import spelled
from scheduler.yunikorn.rules import RejectedError, Submission, place
from scheduler.yunikorn.taskgroups import Gang, TaskGroup, gang_fault, gang_of

MOST_OF_A_CODE = 20
MOST_OBJECTS = 10


def applications(pods: Iterable[Pod], config: YuniKornConfig) -> dict[str, list[Pod]]:
    """The real pods of each application, oldest first."""
    found = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: pod.created):
        if pod.template.scheduler == metadata.SCHEDULER and not pod.finished and not metadata.is_placeholder(pod):
            found[metadata.application_id(pod, config.unique_ids)].append(pod)
    return found


def queues_of(firsts: Iterable[Pod], cluster: Cluster, config: YuniKornConfig) -> Iterator[Queue | RejectedError]:
    """Where the rules put the application of each of these pods."""
    root, namespaces = Queue(config.partition.root, None, config.version), metadata.namespaces(cluster)
    for pod in firsts:
        try:
            yield place(root, config.partition.rules, Submission.of(pod, namespaces, bound=bool(pod.node)))
        except RejectedError as error:
            yield error


def check(cluster: Cluster, config: YuniKornConfig) -> list[Finding]:
    """The findings of the applications that have a pod to place."""
    every = applications(cluster.pods, config)
    waiting = {name: pods for name, pods in every.items() if not all(pod.node for pod in pods)}
    queues = queues_of((pods[0] for pods in waiting.values()), cluster, config)
    by_code: dict[str, list[Finding]] = defaultdict(list)
    for (name, pods), queue in zip(waiting.items(), queues, strict=True):
        gang = gang_of(pods[0]) if config.gangs else Gang()
        for finding in (*_of_queue(name, pods, queue, gang), *_of_gang(name, pods, gang, config), *_of_id(name, pods)):
            by_code[finding.code].append(finding)
    findings = [each for alike in by_code.values() for each in alike[:MOST_OF_A_CODE]]
    return findings + list(_of_preferences([pod for pods in waiting.values() for pod in pods if not pod.node]))


def _finding(code: str, message: str, pods: list[Pod], cure: str) -> Finding:
    objects = [pod.key for pod in pods[:MOST_OBJECTS]]
    return Finding(code=code, severity="warning", message=message, objects=objects, cure=Cure(summary=cure))


def _of_id(name: str, pods: list[Pod]) -> Iterator[Finding]:
    cure = f"Give each workload its own {metadata.APP_ID} label."
    defined = pods[0].annotations.get(metadata.TASK_GROUPS)
    unlike = [pod for pod in pods if pod.annotations.get(metadata.TASK_GROUPS, defined) != defined]
    if unlike and gang_of(unlike[0]).groups != gang_of(pods[0]).groups:
        message = f"The pods of {name} disagree on its task groups. Only those of the first, {pods[0].key}, count."
        yield _finding("task-group-ignored", message, unlike, f"{cure} Or define the groups on its first pod.")
    if name.endswith("-autogen") and len(owners := {pod.workload for pod in pods if pod.template.owner}) > 1:
        message = (
            f"{len(owners):,} workloads have no application id, so they are the one application {name}: they share "
            "a queue, a user, a backoff and one place in line."
        )
        yield Finding(
            code="application-shared",
            severity="note",
            message=message,
            objects=sorted(owners)[:MOST_OBJECTS],
            cure=Cure(summary=cure),
        )


def _of_queue(name: str, pods: list[Pod], queue: Queue | RejectedError, gang: Gang) -> Iterator[Finding]:
    if isinstance(queue, RejectedError):
        cure = "Name a leaf queue that exists and admits the user, or add a placement rule that does."
        yield _finding("application-rejected", f"The pods of {name} will fail: {queue}.", pods, cure)
        return
    if fault := gang_fault(gang, queue, name):
        cure = "Submit it to a fifo queue whose max holds the whole gang."
        yield _finding("application-rejected", f"The pods of {name} will fail: {fault}.", pods, cure)
    asked = metadata.queue_asked(pods[0])
    if others := [pod for pod in pods if metadata.queue_asked(pod) not in ("", asked)]:
        message = f"The pods of {name} ask for different queues. The first, {pods[0].key}, puts all in {queue.path}."
        yield _finding("queue-ignored", message, others, f"Give each workload its own {metadata.APP_ID} label.")
    elif asked and not queue.path.endswith(tuple(f".{each}" for each in _spellings(asked))) and not pods[0].node:
        message = f"{name} asks for the queue {asked}, but the placement rules put it in {queue.path}."
        yield _finding("queue-ignored", message, pods, "Put a `provided` rule first, and check the queue and its ACLs.")


def _spellings(asked: str) -> tuple[str, str]:
    """How a queue's path can end, if a `provided` rule has granted the name."""
    name = asked.lower().removeprefix("root.")
    return name, name.replace(".", "_dot_")


def _of_gang(name: str, pods: list[Pod], gang: Gang, config: YuniKornConfig) -> Iterator[Finding]:
    if gang.fault:
        message = f"{name} is scheduled as no gang, as its task groups cannot be read: {gang.fault}."
        yield _finding("task-group-invalid", message, pods[:1], f"Correct the {metadata.TASK_GROUPS} annotation.")
        return
    members = defaultdict(list)
    for pod in pods if config.gangs else ():
        if group := pod.annotations.get(metadata.TASK_GROUP):
            members[group].append(pod)
    groups = {group.name: group for group in gang.groups}
    for named, each in members.items():
        if named in groups:
            yield from _of_group(name, groups[named], each)
            continue
        message = f"Pods of {name} name the task group `{named:.80}`, which the application does not define."
        unclaimed = [group for group in groups if group not in members] or list(groups)
        meant = closest(named, groups) or (unclaimed[0] if len(unclaimed) == 1 else "")
        yield Finding(
            code="task-group-mismatch",
            severity="error" if groups else "warning",
            message=f"{message} {_cost_of_mismatch(gang, config)}",
            objects=[pod.key for pod in each[:MOST_OBJECTS]],
            cure=_renaming(each, pods, meant) if meant else Cure(summary=f"Define it in {metadata.TASK_GROUPS}."),
        )


def _renaming(wrong: list[Pod], pods: list[Pod], group: str) -> Cure:
    """It names whole workloads, except where some of a workload's pods are right."""
    key, keys = metadata.TASK_GROUP, {pod.key for pod in wrong}
    mixed = {pod.workload for pod in pods if pod.key not in keys}
    targets = tuple(dict.fromkeys(pod.key if pod.workload in mixed else pod.workload for pod in wrong))
    change = f"@@ -1 +1 @@\n-{key}: {wrong[0].annotations[key]}\n+{key}: {group}\n"
    patch = {"workloads": list(targets), "annotations": {key: group}}
    return Cure(
        summary=f"Write `{group}` in {key}.",
        diff="".join(f"--- {target}\n+++ {target}\n{change}" for target in targets[:MOST_OBJECTS]),
        scenario=yaml.dump({"version": VERSION, "patch": [patch]}, Dumper=Dumper, sort_keys=False),
    )


def _cost_of_mismatch(gang: Gang, config: YuniKornConfig) -> str:
    if not gang.groups:
        return "Its first pod defines none, so they are scheduled one by one."
    if config.version >= IGNORES_UNDEFINED_GROUPS:
        return "They replace no placeholder: they need room beside the placeholders, or else wait for the timeout."
    if config.version >= RECOVERS_GANGS:
        return "They replace no placeholder, and wait for the timeout."
    return (
        "They wait for the placeholders to time out and, if the scheduler restarts before that, stay pending for good."
    )


def _of_group(name: str, group: TaskGroup, pods: list[Pod]) -> Iterator[Finding]:
    held = group.demand
    if larger := [pod for pod in pods if any(n > held.get(each, 0) for each, n in pod.template.requests.items())]:
        message = (
            f"Pods of {name} ask for {spelled(larger[0].template.requests)}, more than the placeholders of "
            f"`{group.name}` hold. Those are released, and the pods are scheduled one by one."
        )
        yield _finding("task-group-too-small", message, larger, "Raise the group's minResource to what a pod requests.")
    template = pods[0].template
    selects = template.node_selector.requirements or template.node_affinity.required
    if selects and not (group.node_selector or group.affinity):
        message = (
            f"Pods of {name} select nodes and their task group `{group.name}` does not, so it may hold the wrong ones."
        )
        yield _finding("task-group-unconstrained", message, pods, "Copy the pods' constraints into the task group.")
    elif not group.tolerations and any(not each.key.startswith("node.kubernetes.io/") for each in template.tolerations):
        message = f"Pods of {name} tolerate taints and their task group `{group.name}` does not, so it misses nodes."
        yield _finding("task-group-unconstrained", message, pods, "Copy the pods' tolerations into the task group.")


def _of_preferences(pods: list[Pod]) -> Iterator[Finding]:
    wishful = [
        pod.key
        for pod in pods
        if pod.template.preferred
        or pod.template.node_affinity.preferred
        or any(not s.hard for s in pod.template.spread)
    ]
    if wishful:
        yield Finding(
            code="preference-ignored",
            severity="note",
            message="YuniKorn runs no Kubernetes score, so preferred affinity and ScheduleAnyway spread do nothing.",
            objects=wishful[:MOST_OBJECTS],
            cure=Cure(summary="Make the rule a required one, if it matters."),
        )
