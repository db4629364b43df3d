"""Applying a scenario to a cluster."""

from collections.abc import Callable, Collection
from functools import cache
from typing import get_args

from msgspec import structs

from scheduler.formats.objects.templates import replace_template
from scheduler.formats.validation import errors_at
from scheduler.model.cluster import Cluster
from scheduler.model.events import NodeAction
from scheduler.model.pods import Pod, is_running
from scheduler.scenario import clones, node_changes, rescheduling
from scheduler.scenario.event_targets import faulty_resource, nodes_named
from scheduler.scenario.patches import patched
from scheduler.scenario.schema import Scenario
from scheduler.snapshot.admission import create_pod_groups
from scheduler.snapshot.draft import ClusterDraft
from scheduler.snapshot.installed_schedulers import with_installed
from scheduler.snapshot.submission import context_for, submit_to

LEFT_TO_OTHER_SCHEDULER = "Pods that the scenario leaves to another scheduler are not placed, and take no room"
_HANDED_OVER = "Pods that the scenario makes anew are given to each of the compared schedulers, whichever they named"
_NODE_EVENTS = (*get_args(NodeAction), "fault")


def apply_scenario(
    cluster: Cluster,
    scenario: Scenario,
    scheduler_name: str,
    *,
    family: str = "",
    wants: Callable[[Pod], bool] | None = None,
    adopted: Collection[str] = (),
) -> Cluster:
    """The cluster at the start of a run of this scenario. Its events are only checked; the timeline plays them.

    `scheduler_name` is the `schedulerName` of the scheduler under test, and `family` says which scheduler that is
    (`volcano`, `kube-scheduler` or `yunikorn`), where its name does not. The run answers for the pods that it `wants`,
    by default those of that name. Pods that are made anew from those of an `adopted` name get `scheduler_name`.
    """
    draft, wants = ClusterDraft(cluster), wants or (lambda pod: pod.template.scheduler == scheduler_name)
    context = with_installed(context_for(scheduler_name, family), draft)
    with errors_at("", "scenario"):
        # Names refer to the snapshot, so they are looked up before anything changes.
        with errors_at("clone"):
            originals = rescheduling.pods_named(draft, [clone.workload for clone in scenario.clone])
        with errors_at("afresh"):
            names = () if (everything := scenario.afresh == "all") else scenario.afresh
            chosen = {pod.key for pods in rescheduling.pods_named(draft, names) for pod in pods}

        with errors_at("add_nodes"):
            for copies in scenario.add_nodes:
                node_changes.add_nodes(draft, copies)
        with errors_at("remove_nodes"):
            pending = node_changes.remove_nodes(draft, scenario.remove_nodes) if scenario.remove_nodes else []
        if scenario.afresh:
            running = [pod for pod in draft.pods.values() if is_running(pod) and (everything or pod.key in chosen)]
            served = {pod.template.scheduler for pod in running if wants(pod)}
            pending += rescheduling.reschedule(draft, running, served, chosen=not everything)
        with errors_at("clone"):
            for pods, wanted in zip(originals, scenario.clone, strict=True):
                pending += clones.clone(draft, pods, wanted)
        if adopted:
            pending = _hand_over(draft, pending, adopted, scheduler_name)
        create_pod_groups(draft, pending, context)
        if added := scenario.all_added():
            before = len(draft.pods)
            with errors_at("add"):
                submit_to(draft, added, context)
            pending += list(draft.pods.values())[before:]
        draft.assume_for_pods(LEFT_TO_OTHER_SCHEDULER, (pod for pod in pending if not pod.node and not wants(pod)))
        with errors_at("usage"):
            for name, usage in scenario.usage.items():
                draft.nodes[name] = structs.replace(node_changes.node_named(draft, name), usage=usage)
        _check_events(draft, scenario)
    # A patch may be meant for a workload that is submitted later.
    strict = not scenario.trace and not any(event.manifests for event in scenario.events)
    return patched(draft.freeze(), scenario.patch, scenario.remove_groups, strict=strict)


def _hand_over(draft: ClusterDraft, pods: list[Pod], names: Collection[str], scheduler_name: str) -> list[Pod]:
    renamed = cache(lambda template: replace_template(template, scheduler=scheduler_name))
    moved = [structs.replace(pod, template=renamed(pod.template)) for pod in pods if pod.template.scheduler in names]
    draft.pods |= {pod.key: pod for pod in moved}
    draft.assume_for_pods(_HANDED_OVER, moved)
    return [draft.pods[pod.key] for pod in pods]


def _check_events(draft: ClusterDraft, scenario: Scenario) -> None:
    for index, event in enumerate(scenario.events):
        with errors_at(f"events[{index}]"):
            for target in [event.target] if event.action in _NODE_EVENTS else event.usage:
                for name in nodes_named(draft.nodes, target):
                    if event.fault:
                        faulty_resource(name, draft.nodes[name].allocatable, event.fault)
