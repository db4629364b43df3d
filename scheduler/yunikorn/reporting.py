"""How applications and queues stand at the end of a run."""

from collections.abc import Iterator

from scheduler.model.cluster import Unmodelled
from scheduler.model.quantities import to_amounts
from scheduler.model.result import JobReport, JobState, QueueReport
from scheduler.placement.engine import Report
from scheduler.yunikorn import metadata
from scheduler.yunikorn.applications import Application
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.config import GROUP_RESOLVER, QUOTA_PREEMPTION
from scheduler.yunikorn.findings import findings
from scheduler.yunikorn.gangs import Gangs
from scheduler.yunikorn.reasons import Reasons
from scheduler.yunikorn.resources import INERT_CPU, reported, within
from scheduler.yunikorn.rules import RECOVERY

_RECOVERED = (
    "No placement rule gives these running applications a queue, so they are in root.@recovery@, as after a restart. "
    "A YuniKorn that has kept running has them where it first put them, such as root.default."
)
_RETRIED_LATE = (
    "With so many asks waiting, those that had failed were tried again only after the others, and not after every "
    "decision as YuniKorn does."
)


def report(books: Books, gangs: Gangs) -> Report:
    reasons, history = Reasons(books, gangs), books.history
    unbound = books.state.unbound.items()
    pending = {key: reasons.of(pod) for key, pod in unbound if pod.template.scheduler == metadata.SCHEDULER}
    jobs = {}
    for key, app in history.apps.items():
        job = jobs[key] = _job(app, reasons, pending) if books.apps.get(app.id) is app else _former_job(app)
        job.attempts = history.attempts[key]
    return Report(
        pending=pending,
        jobs=jobs,
        queues=queue_reports(books),
        findings=findings(books),
        unmodelled=list(_assumptions(books)),
    )


def _assumptions(books: Books) -> Iterator[Unmodelled]:
    if books.history.retried_late:
        yield Unmodelled(_RETRIED_LATE)
    partition = books.config.partition
    if partition.quota_preemption and any(
        queue.parent and not within(queue.allocated, queue.max) for queue in books.root.walk()
    ):
        yield Unmodelled(QUOTA_PREEMPTION, decisive=True)
    if partition.looks_groups_up and partition.names_groups:
        pods = (pod for pod in (*books.state.cluster.pods, *books.state.created.values()) if not pod.finished)
        own = (pod for pod in pods if pod.template.scheduler == metadata.SCHEDULER)
        if unresolved := tuple(pod.key for pod in own if not metadata.user_of(pod).names_groups):
            yield Unmodelled(GROUP_RESOLVER, unresolved, decisive=True)
    if recovered := [key for app in books.apps.values() if app.queue.name == RECOVERY for key in app.members]:
        yield Unmodelled(_RECOVERED, tuple(recovered))


def _former_job(app: Application) -> JobReport:
    """One that only an earlier scheduler process knew."""
    return JobReport(state="failed" if app.failure else "finished", queue=_queue_of(app), reason=app.failure)


def _job(app: Application, reasons: Reasons, pending: dict[str, str]) -> JobReport:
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
    return app.queue.path if app.queue.leaf else metadata.queue_asked(app.first)


def queue_reports(books: Books) -> dict[str, QueueReport]:
    """YuniKorn works out no share in advance. What a queue deserves, and preempts for, is its guarantee."""
    history = books.history
    return {
        queue.path: QueueReport(
            deserved=reported(queue.guaranteed),
            guaranteed=reported(queue.guaranteed),
            allocated=reported(queue.allocated),
            before=(history.allocated_before or {}).get(queue.path, {}),
            pending=reported(queue.pending),
            pending_before=history.pending_before.get(queue.path, {}),
            limit=to_amounts({name: amount for name, amount in queue.max.items() if name != INERT_CPU}),
            parent=queue.parent.path if queue.parent else "",
        )
        for queue in books.root.walk()
    }
