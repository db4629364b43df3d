"""A run's result, from the scheduler and the state as the run left them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from scheduler.config.resolved import Resolved
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod
from scheduler.model.result import Amounts, Ending, Finding, JobReport, Result
from scheduler.model.state import State
from scheduler.placement.demand import Demand
from scheduler.placement.engine import Engine, Report
from scheduler.simulation import metrics
from scheduler.simulation.caveats import all_unmodelled
from scheduler.simulation.demand import unserved
from scheduler.simulation.gangs import gangs_of
from scheduler.simulation.victims import LOOPING, Victims
from scheduler.snapshot.changes import STRANGERS
from scheduler.snapshot.controllers import workload_name
from scheduler.snapshot.expansion import NEW_VOLUMES
from scheduler.timeline.gauges import allocation
from scheduler.timeline.history import history, history_metrics, job_reports
from scheduler.timeline.loop import Timeline
from scheduler.version import ENGINE_VERSION
from scheduler.yunikorn.metadata import is_placeholder, placeholders_name


def plain_result(engine: Engine, config: Resolved, demand: Demand, before: list[Amounts], victims: Victims) -> Result:
    """A pod that the run had to place is pending if it ends with no node, even if it has gone for good."""
    state, report = engine.state, engine.report()
    names = state.nodes.names
    pods = _to_place(state, demand, victims.recreated)
    placements = {pod.key: names[state.where[pod.key]] if pod.key in state.where else None for pod in pods}
    elsewhere = {pod.key: _elsewhere(pod) for pod in pods if not demand.wants(pod)}
    provisioned = tuple(pod.key for pod in pods if pod.key in victims.recreated and pod.template.ephemeral_volumes)
    reasons = (
        report.pending
        | _unserved(engine, config, pods)
        | elsewhere
        | victims.lost
        | dict.fromkeys(victims.looping, f"{LOOPING}.")
    )
    report = replace(
        report,
        pending={key: reasons.get(key, "") for key, node in placements.items() if not node},
        jobs=report.jobs | victims.ended,
        findings=[*report.findings, *_loops(victims)],
        unmodelled=[
            *report.unmodelled,
            *([Unmodelled(NEW_VOLUMES, provisioned, decisive=True)] if provisioned else []),
        ],
    )
    return _result(engine, config, demand, before, report, pods, placements)


def timed_result(timeline: Timeline, ended: Ending, before: list[Amounts]) -> Result:
    """A pod that has gone, or is Terminating, has no node and is not pending. One that has finished keeps its node."""
    timeline.nodes.publish()
    engine, state, demand = timeline.engine, timeline.state, timeline.options.demand
    pods = _to_place(state, demand)
    placements: dict[str, str | None] = dict.fromkeys(pod.key for pod in pods)
    for key in placements:
        if (pod := state.pods.get(key)) and not pod.template.terminating:
            placements[key] = pod.node or timeline.pods.node_of(pod)
    if strangers := [key for key, pod in state.unbound.items() if key in state.created and not demand.wants(pod)]:
        timeline.assume(STRANGERS, strangers)

    report = engine.report()
    reasons = report.pending | _unserved(engine, timeline.config, pods)
    waiting = [*state.unbound, *(pod.key for group in state.groups.values() for pod in group.unborn)]
    report = replace(
        report,
        pending={key: reasons.get(key, "") for key in waiting if key in placements},
        jobs=job_reports(timeline, report.jobs) | _held(timeline.submissions.held),
        findings=[*report.findings, *(found for each in timeline.controllers for found in each.findings())],
        unmodelled=[*report.unmodelled, *timeline.unmodelled()],
    )
    for name, queue in report.queues.items():
        if first := timeline.first_queues.get(name):
            queue.before, queue.pending_before = first.before, first.pending_before
    result = _result(engine, timeline.config, demand, before, report, pods, placements)
    result.events = timeline.events
    result.history = history(timeline, ended, result.pending, result.jobs, result.unmodelled)
    result.metrics |= history_metrics(result.history)
    if ended != "settled":
        result.findings.append(not_settled(result.history.ending, at_limit=ended == "limit"))
    return result


def not_settled(message: str, *, at_limit: bool) -> Finding:
    return Finding(code="not-settled", severity="warning" if at_limit else "note", message=message)


def _result(
    engine: Engine,
    config: Resolved,
    demand: Demand,
    before: list[Amounts],
    report: Report,
    pods: Sequence[Pod],
    placements: dict[str, str | None],
) -> Result:
    state, cluster = engine.state, engine.state.cluster
    workloads = defaultdict(list)
    for pod in pods:
        workloads[placeholders_name(pod) if is_placeholder(pod) else workload_name(pod)].append(pod.key)
    # A placeholder is the scheduler's own doing, so it is no part of the demand.
    real = [pod for pod in pods if not is_placeholder(pod)]
    present = {pod.key: placements[pod.key] for pod in real if placements[pod.key] or pod.key in report.pending}
    # Two different schedulers must count the same gangs, whichever of them each knows as such.
    unreported = (pod for pod in real if pod.key in report.pending and (demand.adopted or not engine.serves(pod)))
    gangs = gangs_of(state, unreported)
    jobs = gangs | {key: job for key, job in report.jobs.items() if job.minimum or key not in gangs}
    return Result(
        engine=ENGINE_VERSION,
        scheduler=config.id,
        placements=placements,
        pending=report.pending,
        jobs=report.jobs | _held(cluster.held),
        evictions=state.evictions,
        queues=report.queues,
        metrics=metrics.totals(state, present, jobs, report.queues),
        allocation=allocation(state),
        nodes=metrics.node_reports(state, before),
        workloads=dict(workloads),
        idle_scorers=report.idle_scorers,
        findings=[*config.findings, *report.findings],
        unmodelled=all_unmodelled(state, pods, config, report.unmodelled),
    )


def _unserved(engine: Engine, config: Resolved, pods: Sequence[Pod]) -> dict[str, str]:
    return {pod.key: unserved(pod, config) for pod in pods if not engine.serves(pod)}


def _elsewhere(pod: Pod) -> str:
    return f"It was evicted, and its replacement waits for another scheduler, {pod.template.scheduler}."


def _loops(victims: Victims) -> Iterator[Finding]:
    if victims.looping:
        message = f"{LOOPING}. The run cut it short, so a real cluster would evict more."
        yield Finding(code="eviction-loop", severity="warning", message=message, objects=sorted(victims.looping))


def _held(reasons: Mapping[str, str]) -> dict[str, JobReport]:
    return {name: JobReport(state="waiting", queue="", reason=why) for name, why in reasons.items()}


def _to_place(state: State, demand: Demand, victims: Collection[str] = ()) -> list[Pod]:
    """The wanted pods that were pending at the start or made since, and those that awaited their job's admission.

    The replacements of its `victims` count whichever scheduler they name.
    """
    at_start, at_end = (
        (pod for group in groups for pod in group.unborn) for groups in (state.cluster.groups, state.groups.values())
    )
    wanted = {
        pod.key: pod
        for pods in (state.cluster.pods, at_start, state.created.values(), at_end)
        for pod in pods
        if not pod.node and not pod.finished and not pod.template.terminating
        if demand.wants(pod) or pod.key in victims
    }
    return [pod for key, pod in wanted.items() if key in state.pods or not is_placeholder(pod)]
