"""The state of applications and queues at the end of a run."""

from collections.abc import Iterator
from dataclasses import replace

from scheduler.framework.scheduler import Report
from scheduler.model.cluster import Unmodelled
from scheduler.model.nodes import Resources
from scheduler.model.quantities import to_amounts
from scheduler.model.result import JobReport, JobState, QueueReport
from scheduler.schedulers.yunikorn import metadata
from scheduler.schedulers.yunikorn.applications import Application
from scheduler.schedulers.yunikorn.features import GROUP_RESOLVER, QUOTA_PREEMPTION
from scheduler.schedulers.yunikorn.findings import run_findings
from scheduler.schedulers.yunikorn.partition import History, PartitionContext
from scheduler.schedulers.yunikorn.placeholders import PlaceholderManager
from scheduler.schedulers.yunikorn.placement import RECOVERY
from scheduler.schedulers.yunikorn.queues import Queue
from scheduler.schedulers.yunikorn.reasons import PendingReasons
from scheduler.schedulers.yunikorn.resources import INERT_CPU, fits_in, result_amounts

_RECOVERED = (
    "No placement rule gives these running applications a queue, so they are in root.@recovery@, as after a restart. "
    "A YuniKorn that has kept running has them where it first put them, such as root.default."
)
_RETRIED_LATE = (
    "With so many asks waiting, those that had failed were tried again only after the others, and not after every "
    "decision as YuniKorn does."
)


def build_report(partition: PartitionContext, placeholders: PlaceholderManager) -> Report:
    reasons, history = PendingReasons(partition, placeholders), partition.history
    history.count_deferred_attempts()
    unbound = partition.state.unbound.items()
    pending = {key: reasons.of(pod) for key, pod in unbound if pod.template.scheduler == metadata.SCHEDULER}
    jobs = {}
    for key, app in history.apps.items():
        if partition.apps.get(app.id) is app:
            job = _job(app, reasons, pending)
        else:  # It ended before the last scheduler restart.
            job = JobReport(state="failed" if app.failure else "finished", queue=_queue_of(app), reason=app.failure)
        jobs[key], job.attempts = job, history.attempts[key]
    return Report(pending=pending, jobs=jobs, queues=queue_reports(partition))


def with_findings(report: Report, partition: PartitionContext) -> Report:
    return replace(report, findings=run_findings(partition), unmodelled=list(assumptions(partition)))


def assumptions(partition: PartitionContext) -> Iterator[Unmodelled]:
    if partition.history.retried_late:
        yield Unmodelled(_RETRIED_LATE)
    config = partition.config.partition
    over_max = (queue.parent and not fits_in(queue.allocated, queue.max) for queue in partition.root.walk())
    if config.quota_preemption and any(over_max):
        yield Unmodelled(QUOTA_PREEMPTION, decisive=True)
    if config.resolves_groups and config.uses_groups:
        pods = (pod for pod in (*partition.state.cluster.pods, *partition.state.created.values()) if not pod.finished)
        own = (pod for pod in pods if pod.template.scheduler == metadata.SCHEDULER)
        if unresolved := tuple(pod.key for pod in own if not metadata.user_of(pod).names_groups):
            yield Unmodelled(GROUP_RESOLVER, unresolved, decisive=True)
    if recovered := [key for app in partition.apps.values() if app.queue.name == RECOVERY for key in app.members]:
        yield Unmodelled(_RECOVERED, tuple(recovered))


def _job(app: Application, reasons: PendingReasons, pending: dict[str, str]) -> JobReport:
    job = JobReport(
        state=_state(app),
        queue=_queue_of(app),
        reason=app.failure,
        pods=sum(not ask.placeholder for ask in app.members.values()),
        placed=app.placed,
        minimum=sum(group.min_member for group in app.gang.groups),
    )
    waiting = [ask for ask in app.members.values() if ask.pod.key in pending]
    if waiting and not app.failure:
        first = min(waiting, key=lambda ask: (not ask.pending, ask.rank))
        job.reason = pending[first.pod.key]
        job.limit, job.arithmetic = reasons.limit(first)
    return job


def _state(app: Application) -> JobState:
    if app.failure:
        return "failed"
    if app.placed:
        return "running"
    if all(ask.placeholder for ask in app.members.values()):
        return "finished" if app.ran or not app.members else "admitted"
    return "admitted" if app.may_run() else "waiting"


def _queue_of(app: Application) -> str:
    return app.queue.path if app.queue.leaf else metadata.requested_queue(app.first)


def queue_reports(partition: PartitionContext) -> dict[str, QueueReport]:
    return {queue.path: _queue_report(queue, partition.history) for queue in partition.root.walk()}


class CurrentQueueReports:
    """`queue_reports` for a reader that asks after every cycle. A report is shared until its queue changes."""

    def __init__(self, partition: PartitionContext) -> None:
        self._partition = partition
        self._reports: dict[Queue, tuple[tuple[Resources, ...], QueueReport]] = {}

    def read(self) -> dict[str, QueueReport]:
        history, found = self._partition.history, {}
        if history.allocated_before is None:
            return queue_reports(self._partition)
        for queue in self._partition.root.walk():
            known, amounts = self._reports.get(queue), (queue.allocated, queue.pending, queue.max, queue.guaranteed)
            if known is None or known[0] != amounts:
                known = self._reports[queue] = tuple(map(dict, amounts)), _queue_report(queue, history)
            found[queue.path] = known[1]
        return found


def _queue_report(queue: Queue, history: History) -> QueueReport:
    """YuniKorn computes no deserved share, so a queue's guarantee is reported as what it deserves."""
    return QueueReport(
        deserved=result_amounts(queue.guaranteed),
        guaranteed=result_amounts(queue.guaranteed),
        allocated=result_amounts(queue.allocated),
        before=(history.allocated_before or {}).get(queue.path, {}),
        pending=result_amounts(queue.pending),
        pending_before=history.pending_before.get(queue.path, {}),
        limit=to_amounts({name: amount for name, amount in queue.max.items() if name != INERT_CPU}),
        parent=queue.parent.path if queue.parent else "",
    )
