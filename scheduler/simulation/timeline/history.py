"""Builds the `history` of a timed run's result, and the metrics that come from it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from math import ceil, inf
from statistics import median

from scheduler.model.durations import format_duration
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import to_amounts
from scheduler.model.result import (
    Ending,
    History,
    JobReport,
    Result,
    Series,
    Waits,
    jobs_not_back,
)
from scheduler.registry import SCHEDULERS
from scheduler.simulation.timeline.loop import MAX_EVENTS, MAX_STEPS, Timeline
from scheduler.simulation.timeline.pod_counts import queue_by_label
from scheduler.simulation.timeline.recorder import JobTimes
from scheduler.simulation.timeline.recoveries import recoveries
from scheduler.workloads.base import is_active

QueueOf = Callable[[Pod], str | None]

# The metric that holds a timed run's length, and the suffix of those that hold a gauge's last value.
RUN_SECONDS, AT_END_SUFFIX = "run_seconds", "_at_end"
# These gauges have no value while no workload has several pods, or fewer than two queues are busy.
_INTERMITTENT = ("busiest_node_share", "busiest_zone_share", "queue_fairness")


def build_history(timeline: Timeline, ended: Ending, result: Result) -> History:
    recorder, queue_of = timeline.recorder, _queues(timeline, result.jobs)
    meter, by_queue = timeline.meter, defaultdict(list)
    for job in recorder.job_times.values():
        by_queue[""].append(job)
        if queue := queue_of(job.pod):
            by_queue[queue].append(job)
    end = inf if timeline.scenario.until is None else timeline.clock.now
    return History(
        seconds=timeline.clock.now,
        ended=ended,
        ending=_ending(timeline, ended),
        stays=recorder.stays,
        spells=recorder.spells,
        recoveries=recoveries(timeline, result.pending, result.jobs, result.unmodelled),
        usage=_usage(timeline, queue_of),
        waits={queue: _waits(jobs_of_queue, end) for queue, jobs_of_queue in sorted(by_queue.items())},
        time_pending=round(meter.time_pending, 6),
        work_lost=round(sum(recorder.work_lost.values()), 6),
        means=meter.means(),
        at_end={name: value for name, value in meter.gauges().items() if name not in _INTERMITTENT},
    )


def history_metrics(history: History) -> dict[str, float]:
    durations = [recovery.seconds for recovery in history.recoveries if recovery.outcome == "recovered"]
    waits = history.waits.get("")
    found = {
        "jobs_not_recovered": len(jobs_not_back(history.recoveries)),
        "longest_recovery": max(durations, default=None),
        "wait_median": waits and waits.median,
        "wait_p95": waits and waits.p95,
        "makespan": waits and waits.makespan,
        "time_pending": history.time_pending,
        "work_lost": history.work_lost,
        RUN_SECONDS: history.seconds,
        **history.means,
        **{name + AT_END_SUFFIX: value for name, value in history.at_end.items()},
    }
    return {name: value for name, value in found.items() if isinstance(value, int | float)}


def job_reports(timeline: Timeline, reported: Mapping[str, JobReport]) -> dict[str, JobReport]:
    """The scheduler's job reports, with the jobs that have ended and those that a scheduler without queues omits."""
    jobs, state, entry = dict(reported), timeline.state, SCHEDULERS[timeline.config.id.name]
    for workload in timeline.workloads.all.values():
        if not workload.is_job or workload.outcome == "deleted" or not timeline.options.demand.wants(workload.sample):
            continue
        pods, key = workload.live(), timeline.scheduler.job_of(workload.sample)
        group = state.groups.get(key) or timeline.workloads.dropped.get(key)
        is_omitted = not entry.has_queues and key not in reported
        if is_omitted and (workload.outcome or any(map(is_active, pods)) or workload.delayed):
            placed = sum(is_active(pod) and pod.key in state.where for pod in pods)
            jobs[key] = JobReport(state="running" if placed else "admitted", queue="", pods=len(pods), placed=placed)
        if workload.outcome and (key not in state.groups or not entry.uses_pod_groups):
            job = jobs.setdefault(key, JobReport(state=workload.outcome, queue=group.queue if group else ""))
            if not job.placed:
                job.state, job.reason = workload.outcome, workload.reason
    return jobs


def _queues(timeline: Timeline, jobs: Mapping[str, JobReport]) -> QueueOf:
    if not SCHEDULERS[timeline.config.id.name].has_queues:
        return lambda pod: queue_by_label(pod.template)
    queues = {key: job.queue for table in (timeline.workloads.dropped, jobs) for key, job in table.items()}
    return lambda pod: queues.get(timeline.scheduler.job_of(pod)) if timeline.scheduler.serves(pod) else None


def _usage(timeline: Timeline, queue_of: QueueOf) -> dict[str, Series]:
    changes: dict[str, list[tuple[float, Template, int]]] = defaultdict(list)
    initial = Counter((queue_of(pod), pod.template) for pod in timeline.recorder.initial_pods)
    for (queue, template), pods in initial.items():
        if queue:
            changes[queue].append((0.0, template, pods))
    for time, pod, sign in timeline.recorder.moves:
        if queue := queue_of(pod):
            changes[queue].append((time, pod.template, sign))
    return {queue: _series(changes[queue]) for queue in sorted(changes)}


def _series(changes: Sequence[tuple[float, Template, int]]) -> Series:
    held = {name: 0 for _, template, _ in changes for name in template.demand}
    series = Series(times=[], amounts={name: [] for name in held})
    for time, together in groupby(changes, key=lambda change: change[0]):
        for _, template, pods in together:
            for name, amount in template.demand.items():
                held[name] += amount * pods
        series.times.append(time)
        for name, share in to_amounts(held).items():
            series.amounts[name].append(share)
    return series


def _waits(jobs: Sequence[JobTimes], end: float) -> Waits:
    """A job that never starts waits until `end`, so that starting fewer jobs improves no figure."""
    started = [round(job.started - job.arrived, 6) for job in jobs if job.started is not None]
    waits = sorted(started + [round(end - job.arrived, 6) for job in jobs if job.started is None])
    middle, p95 = median(waits), waits[ceil(0.95 * len(waits)) - 1]
    ends = [job.finished for job in jobs if job.finished is not None]
    return Waits(
        jobs=len(jobs),
        started=len(started),
        finished=len(ends),
        median=middle if middle < inf else None,
        p95=p95 if p95 < inf else None,
        longest=max(started, default=None),
        makespan=max(ends) - min(job.arrived for job in jobs) if len(ends) == len(jobs) else None,
    )


def _ending(timeline: Timeline, ended: Ending) -> str:
    time = format_duration(timeline.clock.now)
    if ended == "settled":
        return f"It settled after {format_duration(timeline.settled_at)}: nothing more would happen."
    if ended == "until":
        return f"The run had not settled when it reached `until`, at {time}. This is the cluster at that moment."
    limit = f"{MAX_STEPS:,} steps after the scenario's last event"
    limit = f"{MAX_EVENTS:,} events" if len(timeline.events) >= MAX_EVENTS else limit
    return f"The run had not settled when it reached the limit of {limit}, at {time}."
