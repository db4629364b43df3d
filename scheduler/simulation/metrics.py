"""The figures by which a run is judged: what each means, and its value at the end of a run."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Literal

import numpy as np
from msgspec import Struct

from scheduler.model.columns import Columns, Rows
from scheduler.model.pods import Template
from scheduler.model.quantities import to_amounts
from scheduler.model.result import Amounts, JobReport, NodeReport, QueueReport
from scheduler.model.state import State
from scheduler.timeline import gauges
from scheduler.timeline.history import AT_END, SECONDS


class Metric(Struct, frozen=True):
    label: str
    unit: Literal[
        "pods", "gangs", "jobs", "seconds", "pod-seconds", "nodes", "GPUs", "cores", "checks", "share", "index"
    ]
    better: Literal["lower", "higher"]
    margin: float
    """The least difference that matters."""
    relative_margin: float = 0.0
    """The same as a share of the value. The larger of the two counts."""
    counts_placed: bool = False
    """Whether leaving pods pending makes it worse. It may make any other look better."""
    judged_by_default: bool = True
    """Whether it bears on a verdict when no metrics are named."""

    @property
    def sign(self) -> int:
        """Multiplied by this, more is better."""
        return 1 if self.better == "higher" else -1

    def margin_at(self, value: float) -> float:
        return max(self.margin, self.relative_margin * abs(value))

    def format(self, value: float, *, signed: bool = False) -> str:
        """With `signed`, a difference. That of two shares is in percentage points."""
        sign = "+z" if signed else "z"
        if self.unit == "share":
            return f"{100 * value:{sign}.2f}{' pt' if signed else '%'}"
        if self.unit == "index":
            return f"{value:{sign}.3f}"
        return f"{value:{sign},.0f}" if abs(value) >= 10_000 else f"{value:{sign},.2f}".rstrip("0").rstrip(".")


METRICS: Mapping[str, Metric] = {
    "pods_pending": Metric("Pods pending", "pods", "lower", 0.5, 0.005, counts_placed=True),
    "gangs_pending": Metric("Gangs pending", "gangs", "lower", 0.25, 0.005, counts_placed=True),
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
    "usage_imbalance": Metric("Imbalance of real load", "share", "lower", 0.01),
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


def over_same_time(runs: Sequence[Mapping[str, float]]) -> list[dict[str, float]]:
    """The metrics of runs that are to be compared, as if each had lasted as long as the longest.

    A run that has settled would stay as it ended. Without this, the one that finishes the same work sooner would seem
    to use more nodes, and one that gives up early would seem to keep pods waiting less.
    """
    longest = max((run.get(SECONDS, 0.0) for run in runs), default=0.0)
    extended = [dict(run) for run in runs]
    for run in extended:
        if (seconds := run.get(SECONDS, longest)) < longest:
            run[SECONDS] = longest
            run["time_pending"] += run["pods_pending"] * (longest - seconds)
            for name in METRICS:
                if (last := run.get(name + AT_END)) is not None:
                    run[name] += (last - run[name]) * (longest - seconds) / longest
    return extended


def by_node(table: Columns, resources: list[str], nodes: int) -> list[Amounts]:
    columns = [(table[name] / (1000 if name == "cpu" else 1)).tolist() for name in resources]
    return [
        {name: each[row] for name, each in zip(resources, columns, strict=True) if each[row]} for row in range(nodes)
    ]


def node_reports(state: State, before: list[Amounts]) -> dict[str, NodeReport]:
    resources = gauges.resources_of(state)
    after = by_node(state.requested, resources, len(state.nodes))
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
    return dict(sorted(reports.items()))


def totals(
    state: State,
    placements: Mapping[str, str | None],
    jobs: Mapping[str, JobReport] | None = None,
    queues: Mapping[str, QueueReport] | None = None,
) -> dict[str, float]:
    """Those of METRICS that every run has, and `pods_placed`."""
    nodes = state.nodes
    pending = sum(node is None for node in placements.values())
    working = {template: rows for template, rows in state.homes.items() if not gauges.is_on_every_node(template)}
    workloads, rows, counts = _homes(working)
    used = np.bincount(rows, minlength=len(nodes)) > 0
    ours = np.isin(workloads, _scheduled(state, working, placements))
    workloads, rows, counts = workloads[ours], rows[ours], counts[ours]
    zones = np.unique(["/".join(node.zone) for node in nodes.list], return_inverse=True)[1]
    unborn = (pod for group in state.groups.values() for pod in group.unborn)
    templates = {pod.template for pod in chain(state.unbound.values(), unborn)}
    templates.update(template for template, homes in state.homes.items() if homes)
    return {
        "pods_placed": len(placements) - pending,
        "pods_pending": pending,
        "gangs_pending": sum(_is_waiting_gang(job) for job in (jobs or {}).values()),
        "evictions": len(state.evictions),
        **gauges.of_nodes(state, used, [template.requests for template in templates]),
        "busiest_node_share": _busiest_share(workloads, rows, counts),
        "busiest_zone_share": _busiest_share(workloads, zones[rows], counts),
        "queue_fairness": gauges.fairness(state, queues or {}) or 1.0,
        "attempts": state.attempts,
    }


def _is_waiting_gang(job: JobReport) -> bool:
    return job.minimum > 1 and job.placed < job.minimum and job.state not in ("finished", "failed")


def _workload_numbers(homes: Mapping[Template, object]) -> list[int]:
    """For each template."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(gauges.workload_of(template), len(numbers)) for template in homes]


def _homes(homes: Mapping[Template, Mapping[int, int]]) -> tuple[Rows, Rows, Rows]:
    """As three columns: a workload, a node, and how many pods of one of its templates are there."""
    workloads = np.repeat(np.array(_workload_numbers(homes), np.intp), [len(rows) for rows in homes.values()])
    rows = np.fromiter(chain.from_iterable(homes.values()), np.intp, len(workloads))
    counts = np.fromiter(chain.from_iterable(each.values() for each in homes.values()), np.intp, len(workloads))
    return workloads, rows, counts


def _scheduled(state: State, homes: Mapping[Template, object], placements: Mapping[str, str | None]) -> list[int]:
    """The workloads that the run had a pod of to place. The others would only dilute a change in spread."""
    templates = {pod.template for pod in map(state.pods.get, placements) if pod}
    return [number for each, number in zip(homes, _workload_numbers(homes), strict=True) if each in templates]


def _busiest_share(workloads: Rows, places: Rows, counts: Rows) -> float:
    """Of the pods of workloads that have several, the share that is where their workload has most."""
    if not len(workloads):
        return 0.0
    width = int(places.max()) + 1
    pairs, which = np.unique(workloads * width + places, return_inverse=True)
    sizes = np.bincount(workloads, counts)
    most = np.zeros(len(sizes))
    np.maximum.at(most, pairs // width, np.bincount(which, counts))
    several = sizes > 1
    return float(most[several].sum() / sizes[several].sum()) if several.any() else 0.0
