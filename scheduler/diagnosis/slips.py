"""Slips of the pen in a pod's spec, which the API server accepts."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches

from scheduler.diagnosis.survey import Survey, finding, listed
from scheduler.engines import scheduler_names
from scheduler.model.pods import Pod
from scheduler.model.result import Finding
from scheduler.model.selectors import PodTerm, Spread
from scheduler.model.words import counted

_WELL_KNOWN = ("default-scheduler", "volcano", "yunikorn")
_SURELY_NOT_MEANT = 2**20 * 1000


def tiny_memory(survey: Survey) -> Iterator[Finding]:
    pods = [
        pod
        for template, pods in survey.served.items()
        if any(0 < each.requests.get("memory", 0) < _SURELY_NOT_MEANT for each in template.containers)
        for pod in pods
    ]
    if pods:
        message = (
            f"{listed(sorted({pod.workload for pod in pods}))}: a container asks for less than 1Mi of memory. "
            "A bare number is in bytes, and `m` means thousandths of a byte."
        )
        yield finding("memory-in-bytes", "warning", message, (pod.key for pod in pods), "Write `Mi`, as in `512Mi`.")


def missing_topology_keys(survey: Survey) -> Iterator[Finding]:
    nodes = survey.state.nodes
    naming: dict[str, list[Pod]] = defaultdict(list)
    for template, pods in survey.served.items() if len(nodes) else ():
        rules: tuple[PodTerm | Spread, ...] = (
            *template.affinity,
            *template.anti_affinity,
            *template.preferred,
            *template.spread,
        )
        for key in {each.topology_key for each in rules}:
            naming[key] += pods
    for key, pods in sorted(naming.items()):
        if survey.is_new(pods) and not nodes.domains(key).present.any():
            workloads = listed(sorted({pod.workload for pod in pods}))
            message = (
                f"No node has the label {key}, which is a `topologyKey` of {workloads}. "
                "Required affinity or spreading by it fits no node, and other rules by it do nothing."
            )
            yield finding(
                "topology-key-missing",
                "note",
                message,
                (pod.key for pod in pods),
                "Label the nodes, or correct the key.",
            )


def unserved_pods(survey: Survey) -> Iterator[Finding]:
    """Pods that wait for a scheduler which, as far as the snapshot shows, has never placed one."""
    ours = scheduler_names(survey.config)
    waiting: dict[str, list[Pod]] = defaultdict(list)
    working = set(ours)
    for template, pods in survey.everyone.items():
        if template.scheduler not in working:
            waiting[template.scheduler] += pods
            if any(pod.node for pod in pods):
                working.add(template.scheduler)
    for name in sorted(waiting.keys() - working):
        near = [] if name in _WELL_KNOWN else get_close_matches(name[:253].lower(), [*ours, *_WELL_KNOWN], 1, 0.8)
        message = (
            f"This config does not serve the `schedulerName` {name}, of {counted(len(waiting[name]), 'pod')}. "
            "Unless another scheduler does, they wait for ever, with no event."
        )
        cure = f"Write `schedulerName: {near[0]}`." if near else "Check that a scheduler of that name runs."
        if name == "default-scheduler" and not survey.waits(waiting[name]):
            message = (
                f"The run leaves out {counted(len(waiting[name]), 'pod')} whose `schedulerName` is absent or {name}, "
                "since this config does not serve that name."
            )
            cure = f"If they are meant for this scheduler, write `schedulerName: {ours[0]}`."
        keys = (pod.key for pod in waiting[name])
        yield finding("scheduler-name-unserved", "warning" if near else "note", message, keys, cure)
