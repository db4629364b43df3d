"""For each job that lost pods in a timed run: whether it recovered and, if not, why."""

from collections.abc import Mapping, Sequence

from scheduler.controllers.devices import DeviceFaults
from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod, group_key
from scheduler.model.result import JobReport, Recovery, RecoveryOutcome
from scheduler.simulation.timeline.loop import Timeline
from scheduler.simulation.timeline.recorder import Shortfall
from scheduler.workloads.base import WorkloadController

Verdict = tuple[RecoveryOutcome, str]
_WORST_FIRST = ("lost", "stuck", "unknown", "underway")


def recoveries(
    timeline: Timeline, pending: Mapping[str, str], jobs: Mapping[str, JobReport], unmodelled: Sequence[Unmodelled]
) -> list[Recovery]:
    """The last three are the result's."""
    return list(map(_Recoveries(timeline, pending, jobs, unmodelled).of, timeline.recorder.shortfalls))


def needs_reasons(timeline: Timeline) -> bool:
    """Whether some pod waits. If none does, `recoveries` reads neither `pending` nor `jobs`."""
    state = timeline.state
    unended = (shortfall for shortfall in timeline.recorder.shortfalls if shortfall.until is None)
    pods = (pod for shortfall in unended for pod in _owners_and_pods(timeline, shortfall)[1])
    return bool(state.unbound or state.refused) or any(pod.key not in state.pods for pod in pods)


def _owners_and_pods(timeline: Timeline, shortfall: Shortfall) -> tuple[list[WorkloadController], list[Pod]]:
    """The controllers of the pods that stopped, with all their pods. With no controller, only those that stopped."""
    workloads = {found: None for pod in shortfall.pods.values() if (found := timeline.workloads.of(pod))}
    pods = [pod for workload in workloads for pod in workload.members.values()]
    return list(workloads), pods or list(shortfall.pods.values())


class _Recoveries:
    def __init__(
        self,
        timeline: Timeline,
        pending: Mapping[str, str],
        jobs: Mapping[str, JobReport],
        unmodelled: Sequence[Unmodelled],
    ) -> None:
        self._timeline, self._pending, self._jobs = timeline, pending, jobs
        job_of = {stay.pod: stay.job for stay in timeline.recorder.stays}
        decisive = (entry for entry in unmodelled if entry.decisive)
        self._decisive = [(entry.feature, {job_of.get(key) for key in entry.pods}) for entry in decisive]
        """Each decisive feature, and the jobs that it affects. An empty set means all jobs."""

    def of(self, shortfall: Shortfall) -> Recovery:
        owner = next(iter(shortfall.pods.values())).template.owner
        outcome, why = self._verdict(shortfall)
        end = self._timeline.clock.now if shortfall.until is None else shortfall.until
        return Recovery(
            job=shortfall.job,
            kind=owner.kind if owner else "Pod",
            outcome=outcome,
            since=shortfall.since,
            seconds=round(end - shortfall.since, 6),
            pods=shortfall.most,
            cause=shortfall.cause,
            why=why,
            withheld=[feature for feature, jobs in self._decisive if not jobs or shortfall.job in jobs],
        )

    def _verdict(self, shortfall: Shortfall) -> Verdict:
        timeline = self._timeline
        if ended := shortfall.ended_by:
            return ("failed", ended.reason) if ended.outcome == "failed" else ("ended", f"It was {ended.outcome}.")
        if shortfall.until is not None:
            return ("recovered", "") if shortfall.recovered else ("ended", "Its controller no longer wants those pods.")
        workloads, pods = _owners_and_pods(timeline, shortfall)
        verdicts = [verdict for pod in pods if (verdict := self._of_pod(pod, owned=bool(workloads)))]
        # A Terminating pod does not hold up a controller that has already replaced it.
        if not all(workload.waits_for_deletion for workload in workloads):
            verdicts = [verdict for verdict in verdicts if "Terminating" not in verdict[1]]
        verdicts += [("underway", workload.delayed) for workload in workloads if workload.delayed]
        verdicts.sort(key=lambda verdict: _WORST_FIRST.index(verdict[0]))
        reason = next((workload.reason for workload in workloads if workload.reason), "It has too few pods.")
        return verdicts[0] if verdicts else ("stuck", reason)

    def _of_pod(self, pod: Pod, *, owned: bool) -> Verdict | None:
        timeline = self._timeline
        found = timeline.state.pods.get(pod.key)
        if not owned and (found is None or found.template.terminating or found.phase == "Failed"):
            return "lost", f"No controller owns {pod.name}, so nothing makes it again."
        if found is None or found.key in timeline.state.unbound or found.key in timeline.state.refused:
            return self._waiting(pod)
        if found.finished:
            return ("stuck", f"{pod.name} has failed, and nothing restarts it.") if found.phase == "Failed" else None
        node = timeline.pods.node_of(found)
        return self._placed(found, node) if node else None

    def _waiting(self, pod: Pod) -> Verdict:
        if not self._timeline.options.demand.wants(pod):
            return "unknown", f"{pod.name} is left to another scheduler, {pod.template.scheduler}."
        job = self._jobs.get(group_key(pod))
        arithmetic = job.arithmetic if job and job.arithmetic and job.state != "running" else ""
        reason = self._pending.get(pod.key, "it has not been tried yet.")
        return "stuck", f"{pod.name} is pending: {reason} {arithmetic}".strip()

    def _placed(self, pod: Pod, node: str) -> Verdict | None:
        nodes = self._timeline.nodes
        if node in nodes.silent and pod.template.terminating:
            return "stuck", (
                f"{pod.name} stays Terminating while {node} is silent, and its controller waits for it to go. "
                "It goes if the node recovers or is tainted out-of-service, or if it is deleted by force."
            )
        if node in nodes.down and not pod.template.terminating:
            soon, why = nodes.eviction_delay(pod, node)
            return "underway" if soon else "stuck", why
        if pod.template.terminating:
            return "underway", f"{pod.name} is Terminating, within its grace period."
        if pod.phase == "Pending":
            return "underway", f"{pod.name} is starting."
        if not pod.ready and node in self._timeline.controller(DeviceFaults).faulty:
            return "stuck", f"{pod.name} keeps crashing on a failed device of {node}, and nothing moves it."
        return None
