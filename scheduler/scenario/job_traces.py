"""Job traces: a CSV of jobs with arrival times and durations, and the manifest that each job is submitted as."""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.validation import errors_at, with_place
from scheduler.model.annotations import TASK_GROUP, TASK_GROUPS
from scheduler.model.cluster import Manifest
from scheduler.model.quantities import parse_thousandths
from scheduler.registry import SCHEDULERS
from scheduler.scenario import trace_cells
from scheduler.scenario.trace_table import read_table

QUEUE_LABEL = "queue"

_LEAST_MEMORY = 2**20
_SIZES = {
    "cpu": re.compile(r"cpu|\bcores?\b"),
    "memory": re.compile(r"mem(?!b)|\bram\b"),
    "gpu": re.compile(r"gpu|\bnpu|accelerator|\bgres\b"),
    "pods": re.compile(r"\b(?:n?nodes|pods|replicas|workers|instances|n?tasks)\b"),
}


class TraceJob(NamedTuple):
    name: str
    namespace: str
    arrival: float
    duration: float
    queue: str
    pods: int
    minimum: int
    requests: dict[str, str]
    """What each pod requests. `gpu` stands for the cluster's accelerator."""
    priority_class: str
    tolerations: tuple[dict[str, str], ...]
    node_selector: dict[str, str]


class Trace(NamedTuple):
    jobs: tuple[TraceJob, ...]
    """In order of arrival."""
    unread: tuple[str, ...]
    """The columns that are ignored."""

    @property
    def unread_sizes(self) -> list[str]:
        """The ignored columns that seem to give a size of the jobs which no other column gives."""
        given = {"gpu" if "/" in name else name for job in self.jobs for name in job.requests}
        given |= {"pods" for job in self.jobs if job.pods > 1}
        lacking = [pattern for size, pattern in _SIZES.items() if size not in given]
        words = {name: name.lower().replace("_", " ") for name in self.unread}
        return [name for name in self.unread if any(pattern.search(words[name]) for pattern in lacking)]


def read_jobs(text: str, name: str = "trace") -> Trace:
    """Read a trace, and refuse it if it is ambiguous."""
    count_jobs(text, name)
    trace, ambiguity = _trace(text)
    if ambiguity:
        raise with_place(ambiguity, "", name)
    return trace


def count_jobs(text: str, name: str = "trace") -> int:
    """Validate a trace and count its jobs. An ambiguous one passes, so that a stored scenario can still be edited."""
    limits.DOCUMENT_BYTES.check(len(text), name)
    with errors_at("", name):
        return len(_trace(text)[0].jobs)


def job_manifest(job: TraceJob, family: str, accelerator: str) -> Manifest:
    """The job as a gang if the scheduler has gangs, and otherwise as a plain Job."""
    requests = {accelerator if name == "gpu" else name: amount for name, amount in job.requests.items()}
    pod: Manifest = {"restartPolicy": "Never", "containers": [{"name": "main", "resources": {"requests": requests}}]}
    # The admission plugin ExtendedResourceToleration lets a pod onto the nodes that are tainted for what it requests.
    for_devices = [{"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in requests if "/" in name]
    rules = {"tolerations": [*job.tolerations, *for_devices], "nodeSelector": job.node_selector}
    placement = {key: rule for key, rule in rules.items() if rule}
    pod |= placement
    classed = {"priorityClassName": job.priority_class} if job.priority_class else {}
    meta = {"name": job.name, "namespace": job.namespace}
    if SCHEDULERS[family].uses_pod_groups:
        task = {"name": "worker", "replicas": job.pods, "minAvailable": job.minimum, "template": {"spec": pod}}
        spec = {"queue": job.queue, "minAvailable": job.minimum, "tasks": [task], **classed}
        return {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": meta, "spec": spec}
    labels, annotations = {QUEUE_LABEL: job.queue} if job.queue else {}, {}
    if SCHEDULERS[family].uses_task_groups:
        labels["applicationId"] = f"{job.namespace}-{job.name}"
        if job.minimum > 1:
            groups = [{"name": "worker", "minMember": job.minimum, "minResource": requests, **placement}]
            annotations = {TASK_GROUP: "worker", TASK_GROUPS: json.dumps(groups)}
    template = {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod | classed}
    spec = {"parallelism": job.pods, "completions": job.pods, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": spec}


@lru_cache(maxsize=2)
def _trace(text: str) -> tuple[Trace, InputError | None]:
    """The trace, and an error for the first ambiguity in it."""
    table = read_table(text)
    jobs: list[TraceJob] = []
    written: dict[tuple[str, str], str] = {}
    dated = set()
    for line, cells in table.rows:
        with errors_at(f"line {line}"):
            job = _job(cells, len(jobs))
            name = cells.get("name", job.name)
            if written.get((job.namespace, job.name), name) != name:
                job = job._replace(name=trace_cells.distinct_name(job.name, name))
            if (job.namespace, job.name) in written:
                raise InputError(f"there is already a job {name:.100}", place="name")
            written[job.namespace, job.name] = name
            jobs.append(job)
            dated.add(job.arrival >= trace_cells.DATES_FROM)
            if len(dated) > 1:
                raise InputError("some are dates and some are times from the start", place="arrival")
    if not jobs:
        raise InputError("it has a header and no rows")
    limits.REPLICAS.check(sum(job.pods for job in jobs))
    jobs.sort(key=lambda job: job.arrival)
    first = jobs[0].arrival if True in dated else 0.0
    jobs = [job._replace(arrival=round(job.arrival - first, 6)) for job in jobs]
    return Trace(tuple(jobs), table.unread), table.ambiguity


def _job(row: dict[str, str], index: int) -> TraceJob:
    pods = _count(row, "pods", 1)
    minimum = _count(row, "min_available", pods)
    if minimum > pods:
        raise InputError(f"it is more than the job's {pods} pods", place="min_available")
    requests = {name: cell for name, cell in row.items() if name in ("cpu", "memory", "gpu") or "/" in name}
    if "memory" in requests:
        requests["memory"] = trace_cells.memory_quantity(requests["memory"])
    for name, cell in list(requests.items()):
        with errors_at(name):
            amount = parse_thousandths(cell)
            if amount < 0 or (name not in ("cpu", "memory") and amount % 1000):
                raise InputError(f"{cell} is not {'an amount' if amount < 0 else 'a whole number of devices'}")
            if name == "memory" and 0 < amount < _LEAST_MEMORY * 1000:
                raise InputError(f"{cell} would be bytes; give it a unit, as in 8Gi or 512Mi")
        if not amount:
            del requests[name]
    with errors_at("arrival"):
        arrival = trace_cells.seconds(row.get("arrival", ""), dates=True)
    with errors_at("duration"):
        duration = trace_cells.seconds(row.get("duration", ""), dates=False)
    with errors_at("tolerations"):
        tolerations = trace_cells.tolerations(row.get("tolerations", ""))
    with errors_at("node_selector"):
        node_selector = trace_cells.node_selector(row.get("node_selector", ""))
    return TraceJob(
        name=trace_cells.object_name(row.get("name", f"job-{index + 1}")),
        namespace=trace_cells.object_name(row.get("namespace", "default")),
        arrival=arrival,
        duration=duration,
        queue=row.get("queue", ""),
        pods=pods,
        minimum=minimum,
        requests=requests,
        priority_class=row.get("priority_class", ""),
        tolerations=tolerations,
        node_selector=node_selector,
    )


def _count(row: dict[str, str], column: str, default: int) -> int:
    found = re.fullmatch(r"([1-9][0-9]{0,8})(?:\.0{1,2})?", row.get(column, str(default)))
    if not found:
        raise InputError(f"{row[column]!r:.60} is not a whole number above 0, in digits alone", place=column)
    return int(found[1])
