"""Findings of a YuniKorn run: pods that it will not treat as intended, and asks that fail or starve."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from math import inf
from operator import attrgetter

import yaml
from msgspec import structs

from scheduler.config.reader import closest_match
from scheduler.formats.yaml_scalars import Dumper
from scheduler.masking.cures import build_cure
from scheduler.model.annotations import TASK_GROUP, TASK_GROUPS
from scheduler.model.applications import APP_ID, TaskGroup, application_id, is_placeholder
from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod, Template
from scheduler.model.result import Cure, Finding, Severity
from scheduler.scenario.text import VERSION
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.applications import Application, Ask
from scheduler.schedulers.yunikorn.config import YuniKornConfig
from scheduler.schedulers.yunikorn.partition import PartitionContext
from scheduler.schedulers.yunikorn.placement import PlacementManager, RejectedError
from scheduler.schedulers.yunikorn.properties import BACKOFF_ASKS
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.reasons import is_starved
from scheduler.schedulers.yunikorn.resources import exceeds, format_pairs
from scheduler.schedulers.yunikorn.task_groups import NO_GANG, GangSpec, gang_rejection, gang_spec_of
from scheduler.schedulers.yunikorn.versions import BACKOFF, IGNORES_UNDEFINED_GROUPS, PREEMPTION, RECOVERS_GANGS

_MOST_OF_A_CODE = 20
_MOST_OBJECTS = 10
_MANY_ALIKE = 5
_MANY_ATTEMPTS = 25


def pods_by_application(pods: Iterable[Pod], config: YuniKornConfig) -> dict[str, list[Pod]]:
    """The real pods of each application, oldest first."""
    found, last = defaultdict(list), None
    for pod in sorted(pods, key=attrgetter("created")):
        if not (last and metadata.are_replicas(pod, last)):
            last, name = pod, metadata.shared_application_id(pod, config.unique_ids)
            is_real = pod.template.scheduler == metadata.SCHEDULER and not is_placeholder(pod)
        if is_real and not pod.finished:
            found[name or application_id(pod, config.unique_ids)].append(pod)
    return found


def queues_of(firsts: Iterable[Pod], cluster: Cluster, config: YuniKornConfig) -> Iterator[Queue | RejectedError]:
    """Yield the queue, or the rejection, of each pod's application."""
    manager = PlacementManager(Queue(config.partition.root, None, config.version), config.partition.rules, cluster)
    for pod in firsts:
        try:
            yield manager.place(pod, metadata.user_of(pod), bound=bool(pod.node))
        except RejectedError as error:
            yield error


def pod_findings(cluster: Cluster, config: YuniKornConfig) -> list[Finding]:
    """Check the applications that have a pending pod."""
    every = pods_by_application(cluster.pods, config)
    waiting = {name: pods for name, pods in every.items() if not all(pod.node for pod in pods)}
    queues = queues_of((pods[0] for pods in waiting.values()), cluster, config)
    by_code: dict[str, list[Finding]] = defaultdict(list)
    for (name, pods), queue in zip(waiting.items(), queues, strict=True):
        gang = gang_spec_of(pods[0]) if config.gangs else NO_GANG
        checks = _check_queue(name, pods, queue, gang), _check_gang(name, pods, gang, config), _check_id(name, pods)
        for found in chain(*checks):
            by_code[found.code].append(found)
    findings = [found for alike in by_code.values() for found in alike[:_MOST_OF_A_CODE]]
    pending = (pod for pods in waiting.values() for pod in pods if not pod.node)
    if soft := list(islice((pod.key for pod in pending if _has_soft_rules(pod.template)), _MOST_OBJECTS)):
        message = "YuniKorn runs no Kubernetes score, so preferred affinity and ScheduleAnyway spread do nothing."
        cure = "Make the rule a required one, if it matters."
        findings.append(_finding("preference-ignored", "note", message, soft, cure))
    return findings


def _finding(code: str, severity: Severity, message: str, objects: Iterable[str], cure: Cure | str) -> Finding:
    cure = Cure(summary=cure) if isinstance(cure, str) else cure
    return Finding(code=code, severity=severity, message=message, objects=[*islice(objects, _MOST_OBJECTS)], cure=cure)


def _warning(code: str, message: str, pods: list[Pod], cure: str) -> Finding:
    return _finding(code, "warning", message, (pod.key for pod in pods), cure)


def _check_id(name: str, pods: list[Pod]) -> Iterator[Finding]:
    cure = f"Give each workload its own {APP_ID} label."
    defined = pods[0].annotations.get(TASK_GROUPS)
    unlike = [pod for pod in pods if pod.annotations and pod.annotations.get(TASK_GROUPS, defined) != defined]
    if unlike and gang_spec_of(unlike[0]).groups != gang_spec_of(pods[0]).groups:
        message = f"The pods of {name} disagree on its task groups. Only those of the first, {pods[0].key}, count."
        yield _warning("task-group-ignored", message, unlike, f"{cure} Or define the groups on its first pod.")
    if name.endswith("-autogen") and len(owners := {pod.workload for pod in pods if pod.template.owner}) > 1:
        message = (
            f"{len(owners):,} workloads have no application id, so they are the one application {name}: they share "
            "a queue, a user, a backoff and one place in line."
        )
        yield _finding("application-shared", "note", message, sorted(owners), cure)


def _check_queue(name: str, pods: list[Pod], queue: Queue | RejectedError, gang: GangSpec) -> Iterator[Finding]:
    if isinstance(queue, RejectedError):
        cure = "Name a leaf queue that exists and admits the user, or add a placement rule that does."
        yield _warning("application-rejected", f"The pods of {name} will fail: {queue}.", pods, cure)
        return
    if error := gang_rejection(gang, queue, name):
        cure = "Submit it to a fifo queue whose max holds the whole gang."
        yield _warning("application-rejected", f"The pods of {name} will fail: {error}.", pods, cure)
    asked = metadata.requested_queue(pods[0])
    unlike = [pod for pod in pods if not metadata.are_replicas(pod, pods[0])]
    if others := [pod for pod in unlike if metadata.requested_queue(pod) not in ("", asked)]:
        message = f"The pods of {name} ask for different queues. The first, {pods[0].key}, puts all in {queue.path}."
        yield _warning("queue-ignored", message, others, f"Give each workload its own {APP_ID} label.")
    elif asked and not _is_honoured(asked, queue) and not pods[0].node:
        message = f"{name} asks for the queue {asked}, but the placement rules put it in {queue.path}."
        yield _warning("queue-ignored", message, pods, "Put a `provided` rule first, and check the queue and its ACLs.")


def _is_honoured(asked: str, queue: Queue) -> bool:
    """If a `provided` rule accepted the name, the queue's path ends with it, with or without its dots escaped."""
    ending = asked.lower().removeprefix("root.")
    return queue.path.endswith((f".{ending}", f".{ending.replace('.', '_dot_')}"))


def _check_gang(name: str, pods: list[Pod], gang: GangSpec, config: YuniKornConfig) -> Iterator[Finding]:
    if gang.error:
        message = f"{name} is not scheduled as a gang, because its task groups cannot be read: {gang.error}."
        yield _warning("task-group-invalid", message, pods[:1], f"Correct the {TASK_GROUPS} annotation.")
        return
    members: dict[str, list[Pod]] = {}
    for pod in pods if config.gangs else ():
        if pod.annotations and (group := pod.annotations.get(TASK_GROUP)):
            members.setdefault(group, []).append(pod)
    if not members:
        return
    groups = {group.name: group for group in gang.groups}
    for named, named_pods in members.items():
        if named in groups:
            yield from _check_task_group(name, groups[named], named_pods)
            continue
        message = f"Pods of {name} name the task group `{named:.80}`, which the application does not define."
        unclaimed = [group for group in groups if group not in members] or list(groups)
        intended = closest_match(named, groups) or (unclaimed[0] if len(unclaimed) == 1 else "")
        cure = _rename_group_cure(named_pods, pods, intended) if intended else f"Define it in {TASK_GROUPS}."
        message += f" {_cost_of_mismatch(gang, config)}"
        keys = (pod.key for pod in named_pods)
        yield _finding("task-group-mismatch", "error" if groups else "warning", message, keys, cure)


def _rename_group_cure(wrong: list[Pod], pods: list[Pod], group: str) -> Cure:
    """Build the cure for a wrong task group. It patches whole workloads, unless some of their pods are correct."""
    key, keys = TASK_GROUP, {pod.key for pod in wrong}
    mixed = {pod.workload for pod in pods if pod.key not in keys}
    targets = tuple(dict.fromkeys(pod.key if pod.workload in mixed else pod.workload for pod in wrong))
    change = f"@@ -1 +1 @@\n-{key}: {wrong[0].annotations[key]}\n+{key}: {group}\n"
    patch = {"workloads": list(targets), "annotations": {key: group}}
    return Cure(
        summary=f"Write `{group}` in {key}.",
        diff="".join(f"--- {target}\n+++ {target}\n{change}" for target in targets[:_MOST_OBJECTS]),
        scenario=yaml.dump({"version": VERSION, "patch": [patch]}, Dumper=Dumper, sort_keys=False),
    )


def _cost_of_mismatch(gang: GangSpec, config: YuniKornConfig) -> str:
    if not gang.groups:
        return "Its first pod defines none, so they are scheduled one by one."
    if config.version >= IGNORES_UNDEFINED_GROUPS:
        return "They replace no placeholder: they need room beside the placeholders, or else wait for the timeout."
    if config.version >= RECOVERS_GANGS:
        return "They replace no placeholder, and wait for the timeout."
    return (
        "They wait for the placeholders to time out and, if the scheduler restarts before that, stay pending for good."
    )


def _check_task_group(name: str, group: TaskGroup, pods: list[Pod]) -> Iterator[Finding]:
    held = group.demand
    if larger := [pod for pod in pods if exceeds(pod.template.requests, held)]:
        message = (
            f"Pods of {name} ask for {format_pairs(larger[0].template.requests)}, more than the placeholders of "
            f"`{group.name}` hold. Those are released, and the pods are scheduled one by one."
        )
        yield _warning("task-group-too-small", message, larger, "Raise the group's minResource to what a pod requests.")
    template = pods[0].template
    selects = template.node_selector.requirements or template.node_affinity.required
    tolerated = (toleration.key for toleration in template.tolerations)
    if selects and not (group.node_selector or group.affinity):
        message = (
            f"Pods of {name} select nodes and their task group `{group.name}` does not, so it may hold the wrong ones."
        )
        yield _warning("task-group-unconstrained", message, pods, "Copy the pods' constraints into the task group.")
    elif not group.tolerations and any(not key.startswith("node.kubernetes.io/") for key in tolerated):
        message = f"Pods of {name} tolerate taints and their task group `{group.name}` does not, so it misses nodes."
        yield _warning("task-group-unconstrained", message, pods, "Copy the pods' tolerations into the task group.")


def _has_soft_rules(pod: Template) -> bool:
    return bool(
        pod.preferred or pod.node_affinity.preferred or (pod.spread and not all(own.hard for own in pod.spread))
    )


def run_findings(partition: PartitionContext) -> list[Finding]:
    state = partition.state
    pods = {pod.key: pod for pod in state.cluster.pods} | state.created
    of_pods = pod_findings(structs.replace(state.cluster, pods=list(pods.values())), partition.config)
    return [*of_pods, *_repeated_failures(partition), *_starved_asks(partition), *_preemption_notes(partition)]


def _repeated_failures(partition: PartitionContext) -> Iterator[Finding]:
    """Yield one finding per queue, since the cure is a queue property."""
    history = partition.history
    by_queue: dict[str, list[Application]] = defaultdict(list)
    many = [key for key in history.attempts if history.alike_failures.get(key, 0) >= _MANY_ALIKE]
    for key in sorted(many, key=history.attempts.__getitem__, reverse=True):
        app = history.apps[key]
        if history.attempts[key] >= _MANY_ATTEMPTS:
            by_queue[app.queue.path] += [app] if app.backoff_until == -inf else []
    for apps in [apps for apps in by_queue.values() if apps][:_MOST_OF_A_CODE]:
        worst, queue = apps[0], apps[0].queue
        others = f" {len(apps) - 1:,} more of the applications in {queue.path} do the same." if apps[1:] else ""
        cost = "An ask that would fit then waits for as long as one before it keeps failing."
        cure = _set_backoff(queue, "1", cost)
        if partition.config.version < BACKOFF:
            cure = Cure(summary=f"Upgrade to 1.8 or later. {cure.summary}")
        message = (
            f"{history.alike_failures[worst.key]:,} asks of {worst.key} were alike and fitted no node, yet each "
            f"was tried again in every cycle: about {history.attempts[worst.key]:,} attempts.{others}"
        )
        objects = [*(app.key for app in apps[:_MOST_OBJECTS]), queue.path]
        yield Finding(code="repeated-failed-asks", severity="warning", message=message, objects=objects, cure=cure)


def _starved_asks(partition: PartitionContext) -> Iterator[Finding]:
    by_queue: dict[Queue, list[Ask]] = defaultdict(list)
    for app in partition.apps.values():
        for ask in app.asks if app.priorities else ():
            if not is_starved(partition, ask) or app.held_by(ask.demand):
                continue
            if (partition.nodes.fit(ask.pod.template).mask() & partition.nodes.open).any():
                by_queue[app.queue].append(ask)
    for queue, asks in list(by_queue.items())[:_MOST_OF_A_CODE]:
        apart = "Or put pods that differ in separate applications."
        message = (
            f"{asks[0].pod.key} would fit, but is never tried: each visit to {asks[0].app.key} ends at the asks "
            f"that fail before it. Pods held this way in {queue.path}: {len(asks):,}."
        )
        cure = _set_backoff(queue, "0", apart) if queue.backoff else f"Drop the what-if. {apart}"
        yield _finding("ask-starved", "warning", message, (ask.pod.key for ask in asks), cure)


def _set_backoff(queue: Queue, threshold: str, caveat: str) -> Cure:
    where = queue.path if queue.managed else f"the childtemplate that {queue.path} is made from"
    summary, cursor = f'Set {BACKOFF_ASKS} to "{threshold}" in {where}. {caveat}', queue.settings_at()
    if cursor is None:
        return Cure(summary=summary)
    return build_cure(cursor.reader.setup, cursor["properties"][BACKOFF_ASKS].cure_put(threshold, summary))


def _preemption_notes(partition: PartitionContext) -> Iterator[Finding]:
    if victims := partition.history.opted_out_victims:
        message = f"{victims[0]} was preempted although it opts out: that only makes a pod the last to be chosen."
        cure = "Give its queue a guarantee that covers it, or `preemption.policy: disabled`."
        yield _finding("opt-out-overridden", "note", message, victims, cure)
    waiting = [app for app in partition.apps.values() if app.priorities and app.may_run()]
    if not waiting or partition.config.version < PREEMPTION or not partition.config.partition.preemption:
        return
    lowest: dict[Queue, int] = {}
    for ask in partition.asks.values():
        if ask.row >= 0:
            lowest[ask.app.queue] = min(ask.priority, lowest.get(ask.app.queue, ask.priority))
    if outranking := [app for app in waiting if max(app.priorities) > lowest.get(app.queue, inf)]:
        message = (
            f"{outranking[0].key} waits while pods of lower priority run in {outranking[0].queue.path}. "
            "YuniKorn never preempts within one queue."
        )
        cure = "If they should make way, give the urgent work a queue of its own, with a guarantee."
        yield _finding("priority-does-not-preempt", "note", message, (app.key for app in outranking), cure)
