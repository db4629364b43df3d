"""Checks for mistakes in pod specs that the API server accepts."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache

from scheduler.findings.base import finding
from scheduler.framework.finished_run import FinishedRun
from scheduler.model.pods import Pod, Template, workload_kind, workload_name
from scheduler.model.quantities import format_quantity
from scheduler.model.result import Finding
from scheduler.model.scheduler_names import DEFAULT_SCHEDULER
from scheduler.model.words import counted, listed
from scheduler.registry import SCHEDULERS

_ONE_MI = 2**20 * 1000  # In thousandths of a byte.


def tiny_memory(run: FinishedRun) -> Iterator[Finding]:
    templates = {
        template: members
        for template, members in run.served.items()
        for container in template.containers
        if 0 < container.requests.get("memory", 0) < _ONE_MI
    }
    if pods := [pod for members in templates.values() for pod in members]:
        message = (
            f"{listed(sorted({pod.workload for pod in pods}))}: a container asks for less than 1Mi of memory. "
            "A bare number is in bytes, and `m` means thousandths of a byte."
        )
        yield finding("memory-in-bytes", "warning", message, (pod.key for pod in pods), "Write `Mi`, as in `512Mi`.")


def oversized_pods(run: FinishedRun) -> Iterator[Finding]:
    """Only for resources that some node lists: a device driver or an extender may provide any other."""
    allocatable = run.state.nodes.allocatable
    most = cache(lambda name: int(allocatable[name].max(initial=0)))
    waiting: dict[tuple[str, int], list[Pod]] = defaultdict(list)
    for template, pods in run.served.items() if run.result.pending else ():
        for name, amount in template.requests.items():
            if 0 < most(name) < amount:
                waiting[name, amount] += (pod for pod in pods if pod.key in run.result.pending)
    for (name, amount), pods in sorted(waiting.items()):
        if pods:
            owners = sorted({f"{workload_kind(pod)} {workload_name(pod)}" for pod in pods})
            message = (
                f"{listed(owners)}: a pod asks for {format_quantity(name, amount)} {name}, and the largest node has "
                f"{format_quantity(name, most(name))}. No config can place it."
            )
            cure = "Lower the request, or add a larger node."
            yield finding("pod-too-large", "note", message, (pod.key for pod in pods), cure)


def missing_topology_keys(run: FinishedRun) -> Iterator[Finding]:
    nodes = run.state.nodes
    naming: dict[str, dict[Template, list[Pod]]] = defaultdict(dict)
    for template, pods in run.served.items() if len(nodes) else ():
        for term in template.affinity_terms:
            naming[term.topology_key][template] = pods
        for constraint in template.spread:
            naming[constraint.topology_key][template] = pods
    for key in sorted(key for key in naming if not nodes.domains(key).present.any()):
        pods = [pod for members in naming[key].values() for pod in members]
        if run.any_to_place(pods):
            workloads = listed(sorted({pod.workload for pod in pods}))
            message = (
                f"No node has the label {key}, which is a `topologyKey` of {workloads}. "
                "Required affinity or spreading by it fits no node, and other rules by it do nothing."
            )
            cure = "Label the nodes, or correct the key."
            yield finding("topology-key-missing", "note", message, (pod.key for pod in pods), cure)


def unserved_pods(run: FinishedRun) -> Iterator[Finding]:
    """Pods that wait for a scheduler which, as far as the snapshot shows, has never placed one."""
    ours, well_known = run.config.scheduler_names, [entry.scheduler_name for entry in SCHEDULERS.values()]
    waiting: dict[str, list[Pod]] = defaultdict(list)
    working = set(ours)
    for template, pods in run.all_pods.items():
        if template.scheduler not in working:
            waiting[template.scheduler] += pods
            if any(pod.node for pod in pods):
                working.add(template.scheduler)
    for name in sorted(waiting.keys() - working):
        near = [] if name in well_known else get_close_matches(name[:253].lower(), [*ours, *well_known], 1, 0.8)
        message = (
            f"This config does not serve the `schedulerName` {name}, of {counted(len(waiting[name]), 'pod')}. "
            "Unless another scheduler does, they wait for ever, with no event."
        )
        cure = f"Write `schedulerName: {near[0]}`." if near else "Check that a scheduler of that name runs."
        if name == DEFAULT_SCHEDULER and not run.any_pending(waiting[name]):
            message = (
                f"The run leaves out {counted(len(waiting[name]), 'pod')} whose `schedulerName` is absent or {name}, "
                "since this config does not serve that name."
            )
            cure = f"If they are meant for this scheduler, write `schedulerName: {ours[0]}`."
        keys = (pod.key for pod in waiting[name])
        yield finding("scheduler-name-unserved", "warning" if near else "note", message, keys, cure)
