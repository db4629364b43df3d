"""Applying a scenario to a cluster."""

from collections.abc import Collection
from dataclasses import replace
from typing import get_args

from msgspec import structs

from scheduler.model.cluster import Cluster
from scheduler.model.pods import Pod
from scheduler.snapshot import cloning, moving, node_changes
from scheduler.snapshot.admission import group_loose_pods
from scheduler.snapshot.draft import Draft
from scheduler.snapshot.events import NodeAction
from scheduler.snapshot.installed import families
from scheduler.snapshot.patches import patched
from scheduler.snapshot.scenario import Scenario
from scheduler.snapshot.submitting import context_for, submit_to
from scheduler.snapshot.targets import faulty_resource, nodes_named
from scheduler.snapshot.validation import within

_NODE_EVENTS = (*get_args(NodeAction), "fault")


def apply_scenario(
    cluster: Cluster, scenario: Scenario, scheduler_name: str, *, family: str = "", also: Collection[str] = ()
) -> Cluster:
    """The cluster as a run of this scenario starts. Its events are checked, and left to the timeline.

    `scheduler_name` is the `schedulerName` of the scheduler under test, and `also` the other names that it serves.
    `family` says which scheduler it is (`volcano`, `kube-scheduler` or `yunikorn`), where its name does not.
    """
    draft, served = Draft(cluster), {scheduler_name, *also}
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
            pending += moving.place_afresh(draft, running, served, chosen=not everything)
        with within("clone"):
            for pods, wanted in zip(originals, scenario.clone, strict=True):
                pending += cloning.clone(draft, pods, wanted)
        group_loose_pods(draft, pending, context)
        if added := scenario.all_added():
            before = len(draft.pods)
            with within("add"):
                submit_to(draft, added, context)
            pending += list(draft.pods.values())[before:]
        _note_strangers(draft, pending, served)
        with within("usage"):
            for name, usage in scenario.usage.items():
                draft.nodes[name] = structs.replace(node_changes.node_named(draft, name), usage=usage)
        _check_events(draft, scenario)
    # A patch may be meant for a workload that is submitted later.
    strict = not scenario.trace and not any(event.manifests for event in scenario.events)
    return patched(draft.freeze(), scenario.patch, scenario.remove_groups, strict=strict)


def _note_strangers(draft: Draft, pods: list[Pod], served: Collection[str]) -> None:
    strangers = (pod for pod in pods if pod.template.scheduler not in served and not pod.node)
    draft.assume_of("Pods that the scenario leaves to another scheduler are not placed, and take no room", strangers)


def _check_events(draft: Draft, scenario: Scenario) -> None:
    for index, event in enumerate(scenario.events):
        with within(f"events[{index}]"):
            for target in [event.target] if event.action in _NODE_EVENTS else event.usage:
                for name in nodes_named(draft.nodes, target):
                    if event.fault:
                        faulty_resource(name, draft.nodes[name].allocatable, event.fault)
