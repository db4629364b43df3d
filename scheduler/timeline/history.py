"""A run's record, summed up for its result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from math import ceil, inf
from statistics import median

from scheduler.model.cluster import Unmodelled
from scheduler.model.durations import format_duration
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import to_amounts
from scheduler.model.result import Ending, History, JobReport, Series, Waits, jobs_not_back
from scheduler.snapshot.draft import group_key
from scheduler.snapshot.kinds import KUBE, VOLCANO
from scheduler.timeline.loop import MOST_EVENTS, MOST_STEPS, Timeline
from scheduler.timeline.measuring import queue_by_label
from scheduler.timeline.recording import Career
from scheduler.timeline.recoveries import Recoveries
from scheduler.timeline.workloads.base import is_active
from scheduler.yunikorn.metadata import application_id

QueueOf = Callable[[Pod], str | None]

# Beside a timed run's metrics: its length, and the suffix of a mean's last value.
SECONDS, AT_END = "run_seconds", "_at_end"
# These have no value while no workload has several pods, or fewer than two queues have work.
_INTERMITTENT = ("busiest_node_share", "busiest_zone_share", "queue_fairness")


def history(
    timeline: Timeline,
    ended: Ending,
    pending: Mapping[str, str],
    jobs: Mapping[str, JobReport],
    unmodelled: Sequence[Unmodelled],
) -> History:
    recorder, queue_of = timeline.recorder, _queues(timeline, jobs)
    meter, careers = timeline.meter, defaultdict(list)
    for career in recorder.careers.values():
        careers[""].append(career)
        if queue := queue_of(career.pod):
            careers[queue].append(career)
    end = inf if timeline.scenario.until is None else timeline.clock.now
    return History(
        seconds=timeline.clock.now,
        ended=ended,
        ending=_ending(timeline, ended),
        stays=recorder.stays,
        spells=recorder.spells,
        recoveries=Recoveries(timeline, pending, jobs, unmodelled).all(),
        usage=_usage(timeline, queue_of),
        waits={queue: _waits(jobs_of_queue, end) for queue, jobs_of_queue in sorted(careers.items())},
        time_pending=round(meter.time_pending, 6),
        work_lost=round(sum(recorder.work_lost.values()), 6),
        means=meter.means(),
        at_end={name: value for name, value in meter.gauges().items() if name not in _INTERMITTENT},
    )


def history_metrics(past: History) -> dict[str, float]:
    took = [each.seconds for each in past.recoveries if each.outcome == "recovered"]
    waits = past.waits.get("")
    found = {
        "jobs_not_recovered": len(jobs_not_back(past.recoveries)),
        "longest_recovery": max(took, default=None),
        "wait_median": waits and waits.median,
        "wait_p95": waits and waits.p95,
        "makespan": waits and waits.makespan,
        "time_pending": past.time_pending,
        "work_lost": past.work_lost,
        SECONDS: past.seconds,
        **past.means,
        **{name + AT_END: value for name, value in past.at_end.items()},
    }
    return {name: value for name, value in found.items() if isinstance(value, int | float)}


def job_reports(timeline: Timeline, reported: Mapping[str, JobReport]) -> dict[str, JobReport]:
    """The scheduler's jobs, and what only their controllers know: which have ended, and those it has no word for."""
    jobs, state, family = dict(reported), timeline.state, timeline.config.id.name
    for workload in timeline.workloads.all.values():
        if not workload.is_job or workload.outcome == "deleted" or not timeline.options.demand.wants(workload.model):
            continue
        pods, key = workload.live(), _job_key(timeline, workload.model)
        group = state.groups.get(key) or timeline.workloads.dropped.get(key)
        if family == KUBE and (workload.outcome or any(map(is_active, pods)) or workload.delayed):
            placed = sum(is_active(pod) and pod.key in state.where for pod in pods)
            jobs[key] = JobReport(state="running" if placed else "admitted", queue="", pods=len(pods), placed=placed)
        if workload.outcome and (key not in state.groups or family != VOLCANO):
            job = jobs.setdefault(key, JobReport(state=workload.outcome, queue=group.queue if group else ""))
            if not job.placed:
                job.state, job.reason = workload.outcome, workload.reason
    return jobs


def _job_key(timeline: Timeline, pod: Pod) -> str:
    family = timeline.config.id.name
    if family == KUBE:
        return pod.workload
    if family == VOLCANO:
        return group_key(pod)
    return f"{pod.template.namespace}/{application_id(pod, getattr(timeline.config, 'unique_ids', False))}"


def _queues(timeline: Timeline, jobs: Mapping[str, JobReport]) -> QueueOf:
    if timeline.config.id.name == KUBE:
        return lambda pod: queue_by_label(pod.template)
    queues = {key: each.queue for table in (timeline.workloads.dropped, jobs) for key, each in table.items()}
    return lambda pod: queues.get(_job_key(timeline, pod)) if timeline.engine.serves(pod) else None


def _usage(timeline: Timeline, queue_of: QueueOf) -> dict[str, Series]:
    changes: dict[str, list[tuple[float, Template, int]]] = defaultdict(list)
    for (queue, template), pods in Counter((queue_of(pod), pod.template) for pod in timeline.recorder.resident).items():
        if queue:
            changes[queue].append((0.0, template, pods))
    for time, pod, sign in timeline.recorder.moves:
        if queue := queue_of(pod):
            changes[queue].append((time, pod.template, sign))
    return {queue: _series(each) for queue, each in sorted(changes.items())}


def _series(changes: Sequence[tuple[float, Template, int]]) -> Series:
    held = {name: 0 for _, template, _ in changes for name in template.demand}
    series = Series(times=[], amounts={name: [] for name in held})
    for time, together in groupby(changes, key=lambda each: each[0]):
        for _, template, pods in together:
            for name, amount in template.demand.items():
                held[name] += amount * pods
        series.times.append(time)
        for name, share in to_amounts(held).items():
            series.amounts[name].append(share)
    return series


def _waits(careers: Sequence[Career], end: float) -> Waits:
    """A job that never starts waits until `end`, so that starting fewer jobs improves no figure."""
    started = [round(career.started - career.arrived, 6) for career in careers if career.started is not None]
    waits = sorted(started + [round(end - career.arrived, 6) for career in careers if career.started is None])
    middle, p95 = median(waits), waits[ceil(0.95 * len(waits)) - 1]
    ends = [each.finished for each in careers if each.finished is not None]
    return Waits(
        jobs=len(careers),
        started=len(started),
        finished=len(ends),
        median=middle if middle < inf else None,
        p95=p95 if p95 < inf else None,
        longest=max(started, default=None),
        makespan=max(ends) - min(each.arrived for each in careers) if len(ends) == len(careers) else None,
    )


def _ending(timeline: Timeline, ended: Ending) -> str:
    time = format_duration(timeline.clock.now)
    if ended == "settled":
        return f"It settled after {format_duration(timeline.settled_at)}: nothing more would happen."
    if ended == "until":
        return f"The run had not settled when it reached `until`, at {time}. This is the cluster at that moment."
    limit = f"{MOST_STEPS:,} steps after the scenario's last event"
    limit = f"{MOST_EVENTS:,} events" if len(timeline.events) >= MOST_EVENTS else limit
    return f"The run had not settled when it reached the limit of {limit}, at {time}."
