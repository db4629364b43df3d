"""Applying a scenario to a cluster."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import get_args

from msgspec import structs

from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod
from scheduler.snapshot import cloning, moving, node_changes
from scheduler.snapshot.admission import group_loose_pods
from scheduler.snapshot.builders.templates import changed
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.events import NodeAction
from scheduler.snapshot.installed import families
from scheduler.snapshot.patches import patched
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.submitting import context_for, submit_to
from scheduler.snapshot.targets import faulty_resource, nodes_named
from scheduler.snapshot.validation import within

STRANGERS = "Pods that the scenario leaves to another scheduler are not placed, and take no room"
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
    """The cluster as a run of this scenario starts. Its events are checked, and left to the timeline.

    `scheduler_name` is the `schedulerName` of the scheduler under test, and `family` says which scheduler that is
    (`volcano`, `kube-scheduler` or `yunikorn`), where its name does not. The run answers for the pods that it `wants`,
    by default those of that name. Pods that are made anew from those of an `adopted` name get `scheduler_name`.
    """
    draft, wants = Draft(cluster), wants or (lambda pod: pod.template.scheduler == scheduler_name)
    context = context_for(scheduler_name, family)
    context = replace(context, families={**families(draft), **context.families})
    with within("", "scenario"):
        # Names refer to the snapshot, so they are looked up before anything changes.
        workloads = moving.Workloads(draft)
        with within("clone"):
            originals = [workloads.named(each.workload) for each in scenario.clone]
        with within("afresh"):
            chosen = {pod.key for name in scenario.afresh if scenario.afresh != "all" for pod in workloads.named(name)}

        with within("add_nodes"):
            for copies in scenario.add_nodes:
                node_changes.add_nodes(draft, copies)
        with within("remove_nodes"):
            pending = node_changes.remove_nodes(draft, scenario.remove_nodes) if scenario.remove_nodes else []
        if scenario.afresh:
            everything = scenario.afresh == "all"
            running = [
                pod for pod in draft.pods.values() if moving.is_running(pod) and (everything or pod.key in chosen)
            ]
            served = {pod.template.scheduler for pod in running if wants(pod)}
            pending += moving.place_afresh(draft, running, served, chosen=not everything)
        with within("clone"):
            for pods, wanted in zip(originals, scenario.clone, strict=True):
                pending += cloning.clone(draft, pods, wanted)
        if adopted:
            pending = _handed_over(draft, pending, adopted, scheduler_name)
        group_loose_pods(draft, pending, context)
        if added := scenario.all_added():
            before = len(draft.pods)
            with within("add"):
                submit_to(draft, added, context)
            pending += list(draft.pods.values())[before:]
        draft.assume_of(STRANGERS, (pod for pod in pending if not pod.node and not wants(pod)))
        with within("usage"):
            for name, usage in scenario.usage.items():
                draft.nodes[name] = structs.replace(node_changes.node_named(draft, name), usage=usage)
        _check_events(draft, scenario)
    # A patch may be meant for a workload that is submitted later.
    strict = not scenario.trace and not any(event.manifests for event in scenario.events)
    return patched(draft.freeze(), scenario.patch, scenario.remove_groups, strict=strict)


def _handed_over(draft: Draft, pods: list[Pod], names: Collection[str], scheduler_name: str) -> list[Pod]:
    renamed = cache(lambda template: changed(template, scheduler=scheduler_name))
    moved = [structs.replace(pod, template=renamed(pod.template)) for pod in pods if pod.template.scheduler in names]
    draft.pods |= {pod.key: pod for pod in moved}
    draft.assume_of(_HANDED_OVER, moved)
    return [draft.pods[pod.key] for pod in pods]


def _check_events(draft: Draft, scenario: Scenario) -> None:
    for index, event in enumerate(scenario.events):
        with within(f"events[{index}]"):
            for target in [event.target] if event.action in _NODE_EVENTS else event.usage:
                for name in nodes_named(draft.nodes, target):
                    if event.fault:
                        faulty_resource(name, draft.nodes[name].allocatable, event.fault)
