"""The figures by which a run is judged: what each means, and its value at the end of a run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Literal

import numpy as np
from msgspec import Struct

from scheduler.dra import gpus
from scheduler.model.annotations import TASK_GROUPS
from scheduler.model.applications import application_id, is_placeholder
from scheduler.model.columns import Rows
from scheduler.model.pods import Pod, group_key
from scheduler.model.quantities import to_amounts
from scheduler.model.result import Amounts, Event, JobReport, NodeReport, QueueReport
from scheduler.model.scheduling_groups import scheduling_group_key
from scheduler.model.state import State
from scheduler.simulation.large_jobs import count_large_jobs, task_group_members
from scheduler.simulation.timeline import gauges
from scheduler.workloads.registry import is_gang_job


class Metric(Struct, frozen=True):
    label: str
    unit: Literal[
        "pods", "gangs", "jobs", "seconds", "pod-seconds", "nodes", "GPUs", "cores", "checks", "share", "index"
    ]
    better: Literal["lower", "higher"]
    margin: float
    """The smallest difference that matters."""
    relative_margin: float = 0.0
    """The margin as a share of the value. The larger of the two margins applies."""
    counts_placed: bool = False
    """Whether leaving pods pending makes the metric worse. It can make any other metric look better."""
    judged_by_default: bool = True
    """Whether it bears on a verdict when no metrics are named."""

    @property
    def sign(self) -> int:
        """The factor that makes higher values better."""
        return 1 if self.better == "higher" else -1

    def margin_at(self, value: float) -> float:
        return max(self.margin, self.relative_margin * abs(value))

    def format(self, value: float, *, signed: bool = False) -> str:
        """With `signed`, the value is a difference. A difference of shares is in percentage points."""
        sign = "+z" if signed else "z"
        if self.unit == "share":
            return f"{100 * value:{sign}.2f}{' pt' if signed else '%'}"
        if self.unit == "index":
            return f"{value:{sign}.3f}"
        return f"{value:{sign},.0f}" if abs(value) >= 10_000 else f"{value:{sign},.2f}".rstrip("0").rstrip(".")


METRICS: Mapping[str, Metric] = {
    "pods_pending": Metric("Pods pending", "pods", "lower", 0.5, 0.005, counts_placed=True),
    "gangs_pending": Metric("Gangs pending", "gangs", "lower", 0.25, 0.005, counts_placed=True),
    "large_jobs_placed": Metric("Large jobs placed", "jobs", "higher", 0.25, 0.005),
    "evictions": Metric("Evictions", "pods", "lower", 0.5, 0.01),
    "nodes_used": Metric("Nodes used", "nodes", "lower", 0.5, 0.005),
    "nodes_empty": Metric("Nodes left empty", "nodes", "higher", 0.5, 0.005),
    "cpu_allocated": Metric("CPU allocated", "share", "higher", 0.002, counts_placed=True),
    "memory_allocated": Metric("Memory allocated", "share", "higher", 0.002, counts_placed=True),
    "gpu_allocated": Metric("GPUs allocated", "share", "higher", 0.001, counts_placed=True),
    "gpus_stranded": Metric("GPUs stranded", "GPUs", "lower", 0.5, 0.02),
    "largest_job_gpus": Metric("Largest GPU job that fits", "GPUs", "higher", 0.5, 0.02),
    "largest_pod_cpu": Metric("Largest pod that fits", "cores", "higher", 0.5, 0.05),
    "busiest_node_share": Metric("A workload's pods on its busiest node", "share", "lower", 0.02),
    "busiest_zone_share": Metric("A workload's pods in its busiest zone", "share", "lower", 0.02),
    "load_imbalance": Metric("Imbalance of requests", "share", "lower", 0.01),
    "usage_imbalance": Metric("Imbalance of measured usage", "share", "lower", 0.01),
    "queue_fairness": Metric("Queue fairness", "index", "higher", 0.01),
    "attempts": Metric("Pod-on-node checks", "checks", "lower", 1000, 0.1, judged_by_default=False),
    # Only a run with timed events has these, and only where they have a meaning.
    "jobs_not_recovered": Metric("Jobs that did not come back", "jobs", "lower", 0.25),
    "longest_recovery": Metric("Longest recovery", "seconds", "lower", 5, 0.05),
    "wait_median": Metric("Median wait", "seconds", "lower", 5, 0.05),
    "wait_p95": Metric("95th percentile wait", "seconds", "lower", 5, 0.05),
    "time_pending": Metric("Total time pending", "pod-seconds", "lower", 5, 0.05),
    "work_lost": Metric("Work lost", "pod-seconds", "lower", 5, 0.05),
    "makespan": Metric("Makespan", "seconds", "lower", 5, 0.02),
}
CURE_METRICS: Mapping[str, Metric] = {
    **METRICS,
    "most_on_one_node": Metric("Most pods placed on one node", "pods", "lower", 0.5),
    "hottest_node": Metric("Load of the hottest node", "share", "lower", 0.01),
    "last_placed_at": Metric("Seconds until the last pod is placed", "checks", "lower", 1),
}


def over_same_time(runs: Sequence[Mapping[str, float]]) -> list[dict[str, float]]:
    """The metrics of runs that are to be compared, as if each had lasted as long as the longest.

    A run that has settled would stay as it ended. Without this, the one that finishes the same work sooner would seem
    to use more nodes, and one that gives up early would seem to keep pods waiting less.
    """
    # The timeline is slow to import, and a single plain run does without it.
    from scheduler.simulation.timeline.history import AT_END_SUFFIX, RUN_SECONDS

    longest = max((run.get(RUN_SECONDS, 0.0) for run in runs), default=0.0)
    extended = [dict(run) for run in runs]
    for run in extended:
        if (seconds := run.get(RUN_SECONDS, longest)) < longest:
            run[RUN_SECONDS] = longest
            run["time_pending"] += run["pods_pending"] * (longest - seconds)
            for name in METRICS:
                if (last := run.get(name + AT_END_SUFFIX)) is not None:
                    run[name] += (last - run[name]) * (longest - seconds) / longest
    return extended


def requested_by_node(state: State) -> list[Amounts]:
    resources, rows = gauges.offered_resources(state), range(len(state.nodes))
    columns = {name: (gpus.requested(state, name) / (1000 if name == "cpu" else 1)).tolist() for name in resources}
    return [{name: column[row] for name, column in columns.items() if column[row]} for row in rows]


def node_reports(state: State, before: list[Amounts]) -> dict[str, NodeReport]:
    resources = gauges.offered_resources(state)
    after = requested_by_node(state)
    reports = {
        node.name: NodeReport(
            zone=node.zone[1],
            allocatable=to_amounts({name: node.allocatable[name] for name in resources if node.allocatable.get(name)}),
            before=earlier,
            requested=later,
            schedulable=node.ready and not node.unschedulable,
            usage={"cpu": node.usage.cpu, "memory": node.usage.memory} if node.usage else None,
        )
        for node, earlier, later in zip(state.nodes.list, before, after, strict=True)
    }
    for resource in gpus.dra_gpu_resources(state):
        for name, count in zip(state.nodes.names, gpus.allocatable(state, resource).tolist(), strict=True):
            if count:
                reports[name].allocatable[resource] = count
    return dict(sorted(reports.items()))


def totals(
    state: State, placements: Mapping[str, str | None], jobs: Iterable[JobReport], queues: Mapping[str, QueueReport]
) -> dict[str, float]:
    """The metrics that every run has, with `pods_placed` and `large_jobs_total`."""
    nodes = state.nodes
    pending = sum(node is None for node in placements.values())
    placed = state.template_counts
    working = {template: by_row for template, by_row in placed.items() if not template.is_tied_to_node}
    numbers: dict[object, int] = {}
    workload_of = {pod: numbers.setdefault(gauges.workload_identity(pod), len(numbers)) for pod in working}
    # Three columns: a workload, a node, and how many pods of one of the workload's templates are there.
    workloads = np.repeat(np.array(list(workload_of.values()), np.intp), [len(by_row) for by_row in working.values()])
    rows = np.fromiter(chain.from_iterable(working.values()), np.intp, len(workloads))
    counts = np.fromiter(chain.from_iterable(by_row.values() for by_row in working.values()), np.intp, len(workloads))
    used = np.bincount(rows, minlength=len(nodes)) > 0
    # Only workloads with a pod to place count. The others would dilute a change in spread.
    to_place = {pod.template for pod in map(state.pods.get, placements) if pod}
    has_pod_to_place = np.zeros(len(numbers), bool)
    has_pod_to_place[[number for template, number in workload_of.items() if template in to_place]] = True
    ours = has_pod_to_place[workloads]
    workloads, rows, counts = workloads[ours], rows[ours], counts[ours]
    zones = np.unique(["/".join(node.zone) for node in nodes.list], return_inverse=True)[1]
    templates = {pod.template for pod in chain(state.unbound.values(), state.uncreated_pods)}
    templates.update(template for template, by_row in placed.items() if by_row)
    # The gauges read only requests, which a template shares with its base unless it claims devices.
    if not state.cluster.dra.slices:
        templates = {template.base for template in templates}
    unfinished = (job for job in jobs if job.state not in ("finished", "failed"))
    large_jobs = count_large_jobs(state)
    return {
        "pods_placed": len(placements) - pending,
        "pods_pending": pending,
        "gangs_pending": sum(job.minimum > 1 and job.placed < job.minimum for job in unfinished),
        "large_jobs_placed": large_jobs.placed,
        "large_jobs_total": large_jobs.total,
        "evictions": len(state.evictions),
        **gauges.node_gauges(state, used, [gpus.requests_with_gpus(state, template) for template in templates]),
        "busiest_node_share": _busiest_share(workloads, rows, counts),
        "busiest_zone_share": _busiest_share(workloads, zones[rows], counts),
        "queue_fairness": gauges.queue_fairness(state, queues) or 1.0,
        "attempts": state.attempts,
    }


def _busiest_share(workloads: Rows, domains: Rows, counts: Rows) -> float:
    """Among workloads with several pods, the share of pods that are in their workload's busiest node or zone."""
    if not len(workloads):
        return 0.0
    width = int(domains.max()) + 1
    pairs, which = np.unique(workloads * width + domains, return_inverse=True)
    sizes = np.bincount(workloads, counts)
    most = np.zeros(len(sizes))
    np.maximum.at(most, pairs // width, np.bincount(which, counts))
    several = sizes > 1
    return float(most[several].sum() / sizes[several].sum()) if several.any() else 0.0


def cure_metrics(
    metrics: Mapping[str, float],
    placements: Mapping[str, str | None],
    nodes: Mapping[str, NodeReport],
    events: Iterable[Event],
) -> dict[str, float]:
    """The values of `CURE_METRICS`, from these parts of a result. A metric that does not apply is left out."""
    found = {**metrics, "most_on_one_node": max(Counter(filter(None, placements.values())).values(), default=0)}
    if loads := [max(report.usage.values()) for report in nodes.values() if report.usage]:
        found["hottest_node"] = max(loads)
    if times := [event.at for event in events if event.kind == "placed"]:
        found["last_placed_at"] = max(times)
    return found


def unreported_gangs(state: State, pending: Iterable[Pod]) -> dict[str, JobReport]:
    """The gangs of pods that the scheduler reports none for, under the names that Volcano and YuniKorn would give."""
    first = {key: pod for pod in pending if (key := _gang_key(state, pod))}
    if not first:
        return {}
    gangs = {key: JobReport(state="waiting", queue="") for key in first}
    for pod in state.pods.values():
        if (gang := gangs.get(_gang_key(state, pod))) and not pod.finished and not pod.template.terminating:
            gang.pods += 1
            gang.placed += pod.key in state.where
    for key, pod in first.items():
        group = state.groups.get(key)
        gangs[key].minimum = group.min_member if group else task_group_members(pod) or gangs[key].pods
        if not group and (own := state.cluster.scheduling_groups.get(key)):
            gangs[key].minimum = own.min_count
    return gangs


def _gang_key(state: State, pod: Pod) -> str:
    owner = pod.template.owner
    if is_placeholder(pod):
        return ""
    if group_key(pod) in state.groups and state.groups[group_key(pod)].min_member > 1:
        return group_key(pod)
    if (own := state.cluster.scheduling_groups.get(key := scheduling_group_key(pod.template))) and own.min_count > 1:
        return key
    if TASK_GROUPS in pod.annotations:
        return f"{pod.template.namespace}/{application_id(pod, False)}"
    is_job = owner is not None and is_gang_job(owner)
    return pod.workload if is_job and group_key(pod) not in state.groups else ""
