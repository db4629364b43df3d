"""The cluster at the moment at which a run stopped."""

from scheduler.model.result import Moment
from scheduler.model.state import State
from scheduler.simulation.metrics import node_reports
from scheduler.simulation.simulation import Simulation, held_jobs
from scheduler.simulation.timeline.gauges import allocation


def moment_of(simulation: Simulation, at: float) -> Moment:
    """It agrees with the run's result, but leaves out the work on the history, the metrics and the caveats."""
    state, timeline = simulation.state, simulation.timeline
    if timeline:
        timeline.nodes.publish()
        report = simulation.timed_report(timeline, simulation.scheduler.brief_report())
        pending, jobs, queues = report.pending, report.jobs | held_jobs(state.cluster.held), report.queues
    else:
        result = simulation.result()
        pending, jobs, queues = result.pending, result.jobs, result.queues
    return Moment(
        at=at,
        nodes=node_reports(state, simulation.requested_before),
        pods={name: list(pods) for name, pods in sorted(zip(state.nodes.names, state.pods_on_node, strict=True))},
        terminating=_terminating(state),
        troubles=[spell for spell in timeline.recorder.spells if spell.until is None] if timeline else [],
        pending=pending,
        jobs=jobs,
        queues=queues,
        allocation=allocation(state),
    )


def _terminating(state: State) -> list[str]:
    rows = {row for template, by_row in state.template_counts.items() if template.terminating for row in by_row}
    keys = {key for row in rows for key, pod in state.pods_on_node[row].items() if pod.template.terminating}
    return [key for key in state.where if key in keys] if keys else []
