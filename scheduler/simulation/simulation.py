"""A run in progress, either plain or timed, and its result."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from scheduler.admission.api_server import ApiServer
from scheduler.config.resolved import Resolved
from scheduler.framework.scheduler import Demand, Options, Report, Scheduler
from scheduler.model.annotations import TASK_GROUP
from scheduler.model.applications import is_placeholder, placeholder_workload
from scheduler.model.cluster import Cluster, Unmodelled
from scheduler.model.pods import Pod, Template, workload_name
from scheduler.model.result import Ending, Finding, JobReport, Result, Severity
from scheduler.model.state import State
from scheduler.registry import SCHEDULERS
from scheduler.scenario.schema import Scenario
from scheduler.setups import start_scheduler
from scheduler.simulation import metrics
from scheduler.simulation.caveats import all_unmodelled
from scheduler.simulation.demand import unserved_reason
from scheduler.simulation.inputs import is_timed
from scheduler.simulation.plain_run import MOST_IDLE_CYCLES, plain_events, settle
from scheduler.simulation.refusals import quota_reports, with_refusals
from scheduler.simulation.timeline.gauges import allocation
from scheduler.simulation.victims import LOOPING, Victims
from scheduler.version import ENGINE_VERSION
from scheduler.workloads.start_order import StartOrderController

# The timeline and its controllers are slow to import, and a plain run does without them.
if TYPE_CHECKING:
    from scheduler.simulation.timeline.loop import Timeline

_ELSEWHERE = "It was evicted, and its replacement waits for another scheduler, {}."


class Simulation:
    def __init__(self, cluster: Cluster, config: Resolved, scenario: Scenario | None, options: Options) -> None:
        """`cluster` is the one that `prepare_run` returns."""
        self._scheduler = start_scheduler(cluster, config, options)
        self.state = state = self._scheduler.state
        self._server = state.admission = ApiServer(state)
        self._config, self._scenario, self._demand = config, scenario, options.demand
        self.requested_before = metrics.requested_by_node(state)
        self.timeline: Timeline | None = None
        if scenario and is_timed(config, scenario):
            from scheduler.simulation.timeline import loop

            self.timeline = loop.Timeline(self._scheduler, config, scenario, options)
        self.times: list[tuple[int, float]] = self.timeline.times if self.timeline else []
        self._victims = Victims(self._scheduler, config)
        self._ended: Ending = "settled"

    @property
    def scheduler(self) -> Scheduler:
        """The current scheduler. A restart in a timed run replaces it."""
        return self.timeline.scheduler if self.timeline else self._scheduler

    def run(self, until: float | None = None) -> None:
        """Run to the end, or to `until` if that is sooner."""
        ends = (until, self._scenario.until if self._scenario else None)
        until = min((end for end in ends if end is not None), default=None)
        if self.timeline:
            self._ended = self.timeline.run(until)
        else:
            self.times, self._ended = settle(self._scheduler, self._victims, self.state.cluster.now, until)
            # The replacements that were kept from the scheduler end up pending.
            for pod in self._victims.looping.values():
                self.state.create(pod)

    def result(self) -> Result:
        return self._timed_result(self.timeline) if self.timeline else self._plain_result()

    def _plain_result(self) -> Result:
        """A pod that the run had to place is pending if it ends with no node, even if it has gone for good."""
        state, demand, victims, names = self.state, self._demand, self._victims, self.state.nodes.names
        events = plain_events(self.scheduler, self.times) if self._scenario else []
        report = with_refusals(self.scheduler.report(), self._server, state, self.scheduler.job_of)
        pods = _to_place(state, demand, victims.recreated)
        row_of = state.where.get
        placements = {pod.key: None if (row := row_of(pod.key)) is None else names[row] for pod in pods}
        unplaced = [pod for pod, node in zip(pods, placements.values(), strict=True) if not node]
        elsewhere = {pod.key: _ELSEWHERE.format(pod.template.scheduler) for pod in unplaced if not demand.wants(pod)}
        reasons = report.pending | self._unserved(unplaced) | elsewhere | victims.lost
        reasons = victims.start_order.reasons() | reasons
        reasons |= dict.fromkeys(victims.looping, f"{LOOPING}.")
        report.unmodelled.extend((*victims.unmodelled, *victims.start_order.unmodelled()))
        report = replace(
            report,
            pending={pod.key: reasons.get(pod.key, "") for pod in unplaced},
            jobs=report.jobs | victims.ended,
        )
        result = self._result(report, pods, placements)
        result.events = events
        if looping := sorted(victims.looping):
            message = f"{LOOPING}. The run cut it short, so a real cluster would evict more."
            result.findings.append(Finding(code="eviction-loop", severity="warning", message=message, objects=looping))
        if self._ended == "limit":
            feature = f"The run had not settled after {MOST_IDLE_CYCLES:,} idle cycles."
            result.unmodelled.append(Unmodelled(feature, decisive=True))
        elif self._ended == "until":
            message = "The run had not settled when it reached `until`."
            result.findings.append(Finding(code="not-settled", severity="note", message=message))
        return result

    def timed_report(self, timeline: "Timeline", report: Report) -> Report:
        """The scheduler's report, with the pods and jobs that only the API server and the controllers know of."""
        from scheduler.simulation.timeline.history import job_reports

        state, demand = self.state, self._demand
        report = with_refusals(report, self._server, state, self.scheduler.job_of)
        waiting = [*state.unbound.values(), *map(state.pods.__getitem__, state.refused), *state.uncreated_pods]
        all_count = all(demand.wants(pod) and not (pod.node or pod.template.terminating) for pod in waiting)
        pods = waiting if all_count else _to_place(state, demand)
        counted = {pod.key for pod in pods}
        reasons = report.pending | self._unserved(pods)
        reasons |= timeline.controller(StartOrderController).start_order.reasons()
        for name, queue in report.queues.items():
            if first := timeline.first_queues.get(name):
                queue.before, queue.pending_before = first.before, first.pending_before
        return replace(
            report,
            pending={pod.key: reasons.get(pod.key, "") for pod in waiting if pod.key in counted},
            jobs=job_reports(timeline, report.jobs) | held_jobs(timeline.submissions.held),
            findings=list(report.findings),
        )

    def recovery_report(self, timeline: "Timeline") -> Report:
        """What `recoveries` reads of the result's `pending`, `jobs` and `unmodelled`, without the cost of the rest."""
        from scheduler.simulation.timeline.recoveries import needs_reasons

        # As in `_timed_result`, this comes first, since a scheduler may create placeholders as it reports.
        pods = self._close(timeline)
        report = self.scheduler.brief_report() if needs_reasons(timeline) else Report(pending={})
        report = self.timed_report(timeline, replace(report, unmodelled=self.scheduler.unmodelled()))
        unmodelled = all_unmodelled(self.state, pods, self._config, (*report.unmodelled, *timeline.unmodelled()))
        jobs = report.jobs | held_jobs(self.state.cluster.held)
        return Report(pending=report.pending, jobs=jobs, unmodelled=unmodelled)

    def _close(self, timeline: "Timeline") -> list[Pod]:
        """Bring the nodes and the assumptions up to date, and return the pods that the run had to place."""
        from scheduler.scenario.changes import LEFT_TO_OTHER_SCHEDULER

        timeline.nodes.publish()
        state, demand = self.state, self._demand
        if unserved := [key for key, pod in state.unbound.items() if key in state.created and not demand.wants(pod)]:
            timeline.assume(LEFT_TO_OTHER_SCHEDULER, unserved)
        return _to_place(state, demand)

    def _timed_result(self, timeline: "Timeline") -> Result:
        """A deleted or Terminating pod has no node and is not pending. A finished pod keeps its node."""
        from scheduler.simulation.timeline.history import build_history, history_metrics

        state, ended, pods = self.state, self._ended, self._close(timeline)
        placements: dict[str, str | None] = dict.fromkeys(pod.key for pod in pods)
        for key in placements:
            if (pod := state.pods.get(key)) and not pod.template.terminating:
                placements[key] = pod.node or timeline.pods.node_of(pod)

        report = self.timed_report(timeline, self.scheduler.report())
        # A scheduler may create placeholders as it reports. The run did not have to place those.
        report = replace(report, pending={key: why for key, why in report.pending.items() if key in placements})
        report.findings.extend(finding for controller in timeline.controllers for finding in controller.findings())
        report.unmodelled.extend(timeline.unmodelled())
        result = self._result(report, pods, placements)
        result.events = timeline.events
        result.history = build_history(timeline, ended, result)
        result.metrics |= history_metrics(result.history)
        if ended != "settled":
            severity: Severity = "warning" if ended == "limit" else "note"
            result.findings.append(Finding(code="not-settled", severity=severity, message=result.history.ending))
        return result

    def _result(self, report: Report, pods: Sequence[Pod], placements: dict[str, str | None]) -> Result:
        state, config, serves = self.state, self._config, self.scheduler.serves
        # The scheduler creates placeholders itself, so they are not part of the demand.
        placeholders = {pod.key for pod in pods if TASK_GROUP in pod.annotations and is_placeholder(pod)}
        gone = {key for key, node in placements.items() if not node and key not in report.pending}
        uncounted = placeholders | gone
        present = {key: node for key, node in placements.items() if key not in uncounted} if uncounted else placements
        pending = [pod for pod in pods if pod.key in report.pending] if report.pending else []
        # Two different schedulers must count the same gangs, whichever of them each knows as such.
        unreported = (
            pod for pod in pending if pod.key not in placeholders and (self._demand.adopted or not serves(pod))
        )
        refused = [state.pods[key] for key in state.refused if key in report.pending]
        gangs = metrics.unreported_gangs(
            state, [*unreported, *(refused if SCHEDULERS[config.id.name].has_queues else ())]
        )
        jobs = gangs | {key: job for key, job in report.jobs.items() if job.minimum or key not in gangs}
        return Result(
            engine=ENGINE_VERSION,
            scheduler=config.id,
            placements=placements,
            pending=report.pending,
            jobs=report.jobs | held_jobs(state.cluster.held),
            evictions=state.evictions,
            queues=report.queues,
            metrics=metrics.totals(state, present, jobs.values(), report.queues),
            allocation=allocation(state),
            nodes=metrics.node_reports(state, self.requested_before),
            workloads=_by_workload(pods, placeholders),
            idle_scorers=report.idle_scorers,
            refused={pod.key: self._server.refusal(pod.key).policy for pod in refused},
            quotas=quota_reports(self._server),
            findings=[*config.findings, *report.findings],
            unmodelled=all_unmodelled(state, pods, config, report.unmodelled),
        )

    def _unserved(self, pods: Sequence[Pod]) -> dict[str, str]:
        return {
            pod.key: unserved_reason(pod, self._config)
            for pod in pods
            if not self.scheduler.serves(pod) and pod.key not in self.state.refused
        }


def _by_workload(pods: Sequence[Pod], placeholders: Collection[str]) -> dict[str, list[str]]:
    workloads: dict[str, list[str]] = defaultdict(list)
    of_owned: dict[Template, list[str]] = {}
    for pod in pods:
        if placeholders and pod.key in placeholders:
            keys = workloads[placeholder_workload(pod)]
        elif not (keys := of_owned.get(pod.template, [])):
            keys = workloads[workload_name(pod)]
            # The name of a pod that has an owner follows from its template.
            if pod.template.owner:
                of_owned[pod.template] = keys
        keys.append(pod.key)
    return dict(workloads)


def held_jobs(reasons: Mapping[str, str]) -> dict[str, JobReport]:
    return {name: JobReport(state="waiting", queue="", reason=reason) for name, reason in reasons.items()}


def _to_place(state: State, demand: Demand, victims: Collection[str] = ()) -> list[Pod]:
    """The counted pods that were pending at the start, were created since, or awaited their job's admission.

    The replacements of `victims` count whichever scheduler they name.
    """
    later = (*state.created.values(), *map(state.pods.__getitem__, state.refused))
    wanted = {
        pod.key: pod
        for pods in (state.cluster.pods, state.cluster.uncreated_pods, later, state.uncreated_pods)
        for pod in pods
        if not pod.node and not pod.finished and not pod.template.terminating
        if demand.wants(pod) or pod.key in victims
    }
    return [pod for pod in wanted.values() if TASK_GROUP not in pod.annotations or not _is_spent(pod, state)]


def _is_spent(pod: Pod, state: State) -> bool:
    """Whether it is a placeholder that has been deleted."""
    return pod.key not in state.pods and is_placeholder(pod)
