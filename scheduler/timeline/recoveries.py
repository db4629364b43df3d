"""For each job that lost pods: whether it recovered and, if not, why."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from scheduler.model.cluster import Unmodelled
from scheduler.model.pods import Pod
from scheduler.model.result import JobReport, Recovery, RecoveryOutcome
from scheduler.snapshot.draft import group_key
from scheduler.timeline.recording import Shortfall

if TYPE_CHECKING:
    from scheduler.timeline.loop import Timeline

Verdict = tuple[RecoveryOutcome, str]
_WORST_FIRST = ("lost", "stuck", "unknown", "underway")


class Recoveries:
    def __init__(
        self,
        timeline: "Timeline",
        pending: Mapping[str, str],
        jobs: Mapping[str, JobReport],
        unmodelled: Sequence[Unmodelled],
    ) -> None:
        self._timeline, self._pending, self._jobs = timeline, pending, jobs
        job_of = {stay.pod: stay.job for stay in timeline.recorder.stays}
        self._decisive = [
            (entry.feature, {job_of.get(key) for key in entry.pods}) for entry in unmodelled if entry.decisive
        ]
        """Each feature, and the jobs that it touches: all, if none is named."""

    def all(self) -> list[Recovery]:
        return [self._recovery(each) for each in self._timeline.recorder.shortfalls]

    def _recovery(self, shortfall: Shortfall) -> Recovery:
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
        workloads = {found: None for pod in shortfall.pods.values() if (found := timeline.workloads.of(pod))}
        pods = [pod for each in workloads for pod in each.members.values()] or list(shortfall.pods.values())
        verdicts = [verdict for pod in pods if (verdict := self._of_pod(pod, owned=bool(workloads)))]
        # A replacement that waits is the news. Its forerunner, Terminating on a dead node, harms nothing.
        if not all(each.waits_for_going for each in workloads):
            verdicts = [each for each in verdicts if "Terminating" not in each[1]]
        verdicts += [("underway", each.delayed) for each in workloads if each.delayed]
        return min(verdicts, key=lambda each: _WORST_FIRST.index(each[0]), default=("stuck", "It has too few pods."))

    def _of_pod(self, pod: Pod, *, owned: bool) -> Verdict | None:
        timeline = self._timeline
        found = timeline.state.pods.get(pod.key)
        if not owned and (found is None or found.template.terminating or found.phase == "Failed"):
            return "lost", f"No controller owns {pod.name}, so nothing makes it again."
        if found is None or found.key in timeline.state.unbound:
            return self._waiting(pod)
        if found.finished:
            return ("stuck", f"{pod.name} has failed, and nothing restarts it.") if found.phase == "Failed" else None
        node = timeline.pods.node_of(found)
        return self._placed(found, node) if node else None

    def _waiting(self, pod: Pod) -> Verdict:
        if not self._timeline.options.demand.wants(pod):
            return "unknown", f"{pod.name} is left to another scheduler, {pod.template.scheduler}."
        job = self._jobs.get(group_key(pod))
        words = job.arithmetic if job and job.arithmetic and job.state != "running" else ""
        return (
            "stuck",
            f"{pod.name} is pending: {self._pending.get(pod.key, 'it has not been tried yet.')} {words}".strip(),
        )

    def _placed(self, pod: Pod, node: str) -> Verdict | None:
        nodes = self._timeline.nodes
        if node in nodes.silent and pod.template.terminating:
            return "stuck", (
                f"{pod.name} stays Terminating while {node} is silent, and its controller waits for it to go. "
                "It goes if the node recovers or is tainted out-of-service, or if it is deleted by force."
            )
        if node in nodes.down and not pod.template.terminating:
            soon, why = nodes.holds(pod, node)
            return "underway" if soon else "stuck", why
        if pod.template.terminating:
            return "underway", f"{pod.name} is Terminating, within its grace period."
        if pod.phase == "Pending":
            return "underway", f"{pod.name} is starting."
        if not pod.ready and node in self._timeline.devices.faulty:
            return "stuck", f"{pod.name} keeps crashing on a failed device of {node}, and nothing moves it."
        return None
