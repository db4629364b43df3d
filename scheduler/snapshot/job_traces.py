"""A CSV of jobs with arrival times and durations, and the manifest that each stands for."""

import csv
import io
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from scheduler import limits
from scheduler.errors import InputError
from scheduler.model.cluster import Manifest
from scheduler.model.durations import parse_duration
from scheduler.model.quantities import parse_thousandths
from scheduler.snapshot.kinds import VOLCANO, YUNIKORN
from scheduler.snapshot.validation import within
from scheduler.snapshot.workloads.plans import TASK_GROUP, TASK_GROUPS

QUEUE_LABEL = "queue"

_SPELLINGS = {
    "name": ("job", "job_name", "job_id", "id"),
    "arrival": ("arrival_time", "submit", "submitted", "submit_time", "creation_time", "at"),
    "duration": ("runtime", "run_time"),
    "queue": (),
    "namespace": (),
    "pods": ("replicas",),
    "min_available": ("minavailable", "min_member"),
    "cpu": ("cpus", "cores"),
    "memory": ("mem",),
    "gpu": ("gpus", "num_gpu", "npu", "npus"),
    "priority_class": ("priorityclassname", "priorityclass"),
}
_COLUMNS = {spelling: column for column, others in _SPELLINGS.items() for spelling in (column, *others)}
_HEADER_WITHIN = 20
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_NUMBER = re.compile(r"[0-9]{1,12}(\.[0-9]{1,18})?|[0-9](\.[0-9]{1,18})?[eE][+-]?0?[0-9]")
_CLOCK = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,5}):([0-5][0-9]):([0-5][0-9])")
# A number of seconds as large as this is a date, counted from 1970.
_DATES_FROM = 10**9
_LEAST_MEMORY = 2**20


class TraceJob(NamedTuple):
    name: str
    namespace: str
    arrival: float
    duration: float
    queue: str
    pods: int
    minimum: int
    requests: dict[str, str]
    """Of each pod. `gpu` stands for the cluster's accelerator."""
    priority_class: str


class Trace(NamedTuple):
    jobs: tuple[TraceJob, ...]
    """In order of arrival."""
    unread: tuple[str, ...]
    """The columns that mean nothing to us."""


def read_jobs(text: str, name: str = "trace") -> Trace:
    limits.DOCUMENT_BYTES.check(len(text), name)
    with within("", name):
        return _trace(text)


def job_manifest(job: TraceJob, family: str, accelerator: str) -> Manifest:
    """A gang where the scheduler has gangs, and otherwise a plain Job."""
    asked = {accelerator if name == "gpu" else name: amount for name, amount in job.requests.items()}
    pod: Manifest = {"restartPolicy": "Never", "containers": [{"name": "main", "resources": {"requests": asked}}]}
    classed = {"priorityClassName": job.priority_class} if job.priority_class else {}
    meta = {"name": job.name, "namespace": job.namespace}
    if family == VOLCANO:
        task = {"name": "worker", "replicas": job.pods, "minAvailable": job.minimum, "template": {"spec": pod}}
        spec = {"queue": job.queue, "minAvailable": job.minimum, "tasks": [task], **classed}
        return {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": meta, "spec": spec}
    labels, annotations = {QUEUE_LABEL: job.queue} if job.queue else {}, {}
    if family == YUNIKORN:
        labels["applicationId"] = f"{job.namespace}-{job.name}"
        if job.minimum > 1:
            groups = [{"name": "worker", "minMember": job.minimum, "minResource": asked}]
            annotations = {TASK_GROUP: "worker", TASK_GROUPS: json.dumps(groups)}
    template = {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod | classed}
    spec = {"parallelism": job.pods, "completions": job.pods, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": spec}


@lru_cache(maxsize=2)
def _trace(text: str) -> Trace:
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()
    above, delimiter, written = _header(lines)
    columns = [_column(each) for each in written]
    if repeated := next((each for each in columns if each and columns.count(each) > 1), None):
        raise InputError(f"two columns give the {repeated}", place=f"line {above + 1}")
    jobs: dict[tuple[str, str], TraceJob] = {}
    dated = set()
    for line, cells in _rows(lines, above + 1, delimiter):
        limits.TRACE_JOBS.check(len(jobs) + 1)
        with within(f"line {line}"):
            if len(cells) < len("\n".join(written).rstrip().split("\n")) or any(cells[len(columns) :]):
                raise InputError(f"it has {len(cells)} cells, and the header {len(columns)}")
            job = _job({name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}, len(jobs))
            if jobs.setdefault((job.namespace, job.name), job) is not job:
                raise InputError(f"there is already a job {job.name}", place="name")
            dated.add(job.arrival >= _DATES_FROM)
            if len(dated) > 1:
                raise InputError("some are dates and some are times from the start", place="arrival")
    if not jobs:
        raise InputError("it has a header and no rows")
    limits.REPLICAS.check(sum(job.pods for job in jobs.values()))
    ordered = sorted(jobs.values(), key=lambda job: job.arrival)
    first = ordered[0].arrival if True in dated else 0.0
    return Trace(
        tuple(job._replace(arrival=round(job.arrival - first, 6)) for job in ordered),
        tuple(each for each, column in zip(written, columns, strict=True) if each and not column),
    )


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            cells = next((cells for _, cells in _rows([line[:4096]], 0, delimiter)), [])
            if {"arrival", "duration"} <= set(map(_column, cells)):
                return index, delimiter, cells
    raise InputError("a trace is a CSV file whose header names the columns arrival and duration")


def _rows(lines: list[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [each.strip() for each in cells]):
                yield first + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}", place=f"line {first + reader.line_num}") from error


def _column(written: str) -> str:
    """A name with a domain is an extended resource, spelled as the nodes spell it."""
    if re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+/[\w.-]+", written):
        return written
    return _COLUMNS.get(re.sub(r"[ -]", "_", written.lower()), "")


def _job(row: dict[str, str], index: int) -> TraceJob:
    pods = _count(row, "pods", 1)
    minimum = _count(row, "min_available", pods)
    if minimum > pods:
        raise InputError(f"it is more than the job's {pods} pods", place="min_available")
    requests = {name: cell for name, cell in row.items() if name in ("cpu", "memory", "gpu") or "/" in name}
    for name, cell in list(requests.items()):
        with within(name):
            amount = parse_thousandths(cell)
            if amount < 0 or (name not in ("cpu", "memory") and amount % 1000):
                raise InputError(f"{cell} is not {'an amount' if amount < 0 else 'a whole number of devices'}")
            if name == "memory" and 0 < amount < _LEAST_MEMORY * 1000:
                raise InputError(f"{cell} would be bytes; give it a unit, as in 8Gi or 512Mi")
        if not amount:
            del requests[name]
    return TraceJob(
        name=_name(row, "name", f"job-{index + 1}"),
        namespace=_name(row, "namespace", "default"),
        arrival=_seconds(row, "arrival"),
        duration=_seconds(row, "duration"),
        queue=row.get("queue", ""),
        pods=pods,
        minimum=minimum,
        requests=requests,
        priority_class=row.get("priority_class", ""),
    )


def _name(row: dict[str, str], column: str, default: str) -> str:
    name = re.sub(r"[_ ]", "-", row.get(column, default).lower())
    if not _NAME.fullmatch(name):
        raise InputError(f"{row[column]!r:.80} cannot be a name: use up to 63 letters, digits and dashes", place=column)
    return name


def _count(row: dict[str, str], column: str, default: int) -> int:
    found = re.fullmatch(r"([1-9][0-9]{0,8})(?:\.0)?", row.get(column, str(default)))
    if not found:
        raise InputError(f"{row[column]!r:.60} is not a whole number above 0, in digits alone", place=column)
    return int(found[1])


def _seconds(row: dict[str, str], column: str) -> float:
    cell = row.get(column, "")
    if _NUMBER.fullmatch(cell):
        return float(cell)
    if clock := _CLOCK.fullmatch(cell):
        return float(
            sum(int(each or 0) * unit for each, unit in zip(clock.groups(), (86400, 3600, 60, 1), strict=True))
        )
    try:
        if column == "arrival" and re.match(r"[0-9]{4}[-/]", cell):
            moment = datetime.fromisoformat(cell.upper().replace("/", "-").removesuffix(" UTC"))
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        if (seconds := parse_duration(cell.lower().replace(" ", ""))) >= 0:
            return seconds
    except (ValueError, InputError):
        pass
    forms = "90, 1h30m or 01:30:00" + (", or a date such as 2026-01-31T09:00:00Z" if column == "arrival" else "")
    raise InputError(f"{cell!r:.60} is not a time; write seconds or a duration, as {forms}", place=column)
