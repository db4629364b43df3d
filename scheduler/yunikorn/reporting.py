"""What a run says at its end: why pods wait, and how applications and queues stand."""

from collections import Counter

import numpy as np

from scheduler.model.columns import ALL, Mask
from scheduler.model.nodes import Resources
from scheduler.model.pods import Pod, Template
from scheduler.model.quantities import format_quantity, to_amounts
from scheduler.model.result import Amounts, Cure, Finding, JobReport, JobState, QueueReport
from scheduler.placement.engine import Report
from scheduler.placement.refusals import refusals
from scheduler.placement.view import Fit
from scheduler.yunikorn import metadata
from scheduler.yunikorn.applications import Application, Ask
from scheduler.yunikorn.books import Books
from scheduler.yunikorn.config import BACKOFF
from scheduler.yunikorn.gangs import Gangs
from scheduler.yunikorn.nodes import ROOM
from scheduler.yunikorn.properties import BACKOFF_ASKS
from scheduler.yunikorn.resources import INERT_CPU, overrun, printed, spelled

NO_ROOM = "request is waiting for cluster resources become available"
_DROPPED = "YuniKorn dropped this pod's ask when its placeholders timed out after a restart; delete the pod"
_MANY_FAILURES = 5


def refused_by_nodes(pod: Pod, fit: Fit, scope: Mask) -> str:
    return _with_id(pod, _filter_failures(fit, scope))


def _with_id(pod: Pod, failures: str) -> str:
    return f"Unschedulable request '{pod.uid or pod.key}': {failures}" if failures else NO_ROOM


def _filter_failures(fit: Fit, scope: Mask) -> str:
    """Kubernetes' filters are asked only about nodes that have room."""
    for check in fit.checks[ROOM][0]:
        scope = scope & check.admits(ALL)
    plugins = {id(check): name for name, members in fit.checks.items() for check in members[0]}
    counts: Counter[str] = Counter()
    for each in refusals(fit.checks, scope):
        counts[f"failed plugin: '{plugins[id(each.check)]}'\n{each.check.reason}"] += int(np.count_nonzero(each.nodes))
    return "".join(f"{cause} ({count}x); " for cause, count in sorted(counts.items()) if count)


class Reporter:
    def __init__(self, books: Books, gangs: Gangs) -> None:
        self._books, self._gangs = books, gangs
        self._allocated_before: dict[str, Amounts] = {}
        self._pending_before: dict[str, Amounts] = {}
        self._failures: dict[Template, str] = {}

    def note_allocated(self) -> None:
        self._allocated_before = {queue.path: _amounts(queue.allocated) for queue in self._books.root.walk()}

    def note_pending(self) -> None:
        self._pending_before = {queue.path: _amounts(queue.pending) for queue in self._books.root.walk()}

    def report(self) -> Report:
        books = self._books
        self._failures = {}
        pending = {
            key: self._reason(books.asks[key]) if key in books.asks else _not_asked(pod)
            for key, pod in books.state.unbound.items()
            if pod.template.scheduler == metadata.SCHEDULER
        }
        return Report(
            pending=pending,
            jobs={app.key: self._job(app, pending) for app in books.apps.values()},
            queues=self._queues(),
            findings=[finding for app in books.apps.values() if (finding := self._repeated_failures(app))],
        )

    def _reason(self, ask: Ask) -> str:
        app, pod, nodes = ask.app, ask.pod, self._books.nodes
        name, asked = pod.uid or pod.key, printed(ask.demand)
        if app.failure:
            return app.failure
        if ask.dropped:
            return _DROPPED
        if not app.may_run():
            where = "the queue" if app.queue.full_for(app.id) else "the user's or group's quota"
            return f"Application {app.id} is not runnable: {where} is at its maximum of running applications"
        if not ask.pending:
            return f"Application {app.id} is waiting for its placeholders to be allocated"
        if self._gangs.awaits_placeholder(ask):
            return f"Request '{name}' is waiting to replace a placeholder of task group '{ask.group}'"
        if app.over_quota(ask.demand):
            available = printed(app.user_headroom())
            return f"Request '{name}' exceeds the available user quota (requested {asked}, available {available})"
        if app.queue.capped_by(ask.demand):
            available = printed(app.queue.headroom())
            return (
                f"Request '{name}' does not fit in queue '{app.queue.path}' (requested {asked}, available {available})"
            )
        if not ask.failed and ask.reserved < 0 and (app.queue.backoff or self._books.config.spark_at_once):
            return f"Request '{name}' is not tried, because the asks before it in application {app.id} keep failing"
        kind = nodes.kind(pod.template)
        if kind not in self._failures:
            self._failures[kind] = _filter_failures(nodes.fit(kind), nodes.open)
        return _with_id(pod, self._failures[kind])

    def _job(self, app: Application, pending: dict[str, str]) -> JobReport:
        waiting = [ask for ask in app.members.values() if ask.pod.key in pending]
        state: JobState = "admitted"
        if app.failure:
            state = "failed"
        elif app.placed:
            state = "running"
        elif not app.members:
            state = "finished"
        elif not app.may_run():
            state = "waiting"
        report = JobReport(
            state=state,
            queue=app.queue.path if app.queue.leaf else metadata.queue_asked(app.first),
            reason=app.failure,
            pods=sum(not ask.placeholder for ask in app.members.values()),
            placed=app.placed,
            minimum=sum(group.min_member for group in app.gang.groups),
        )
        if waiting and not app.failure:
            first = min(waiting, key=lambda ask: (not ask.pending, ask.rank))
            report.reason = pending[first.pod.key]
            report.limit, report.arithmetic = self._held_by(first)
        return report

    def _held_by(self, ask: Ask) -> tuple[str, str]:
        """The queue whose limit holds the ask, if one does, and the sum."""
        app = ask.app
        if not app.may_run():
            if queue := app.queue.full_for(app.id):
                return queue.path, f"{queue.path} runs {len(queue.running)} of {queue.max_applications} applications."
            full = next(each for each in app.quotas if each.full_for(app.id))
            count = f"{len(full.running)} of {full.limit.max_applications}"
            return full.queue.path, f"In {full.queue.path}, {full.who} runs {count} applications."
        if not ask.pending:
            return "", ""
        if quota := app.over_quota(ask.demand):
            total = _sum(quota.limit.resources, quota.used, ask.demand)
            return quota.queue.path, f"{total}, the limit of {quota.who} in {quota.queue.path}."
        if queue := app.queue.capped_by(ask.demand):
            total = _sum(queue.max, queue.allocated, ask.demand)
            return (queue.path, f"{total}, the max of {queue.path}.") if queue.parent else ("", f"{total}, all nodes.")
        if ask.reserved >= 0:
            free = spelled(self._books.nodes.available(ask.reserved, ask.demand))
            node = self._books.state.nodes.names[ask.reserved]
            return "", f"It asks for {spelled(ask.demand)}, and has reserved {node}, which has {free} free."
        return "", ""

    def _queues(self) -> dict[str, QueueReport]:
        """YuniKorn works out no share in advance. What a queue deserves, and preempts for, is its guarantee."""
        return {
            queue.path: QueueReport(
                deserved=_amounts(queue.guaranteed),
                guaranteed=_amounts(queue.guaranteed),
                allocated=_amounts(queue.allocated),
                before=self._allocated_before.get(queue.path, {}),
                pending=_amounts(queue.pending),
                pending_before=self._pending_before.get(queue.path, {}),
                limit=to_amounts({name: amount for name, amount in queue.max.items() if name != INERT_CPU}),
                parent=queue.parent.path if queue.parent else "",
            )
            for queue in self._books.root.walk()
        }

    def _repeated_failures(self, app: Application) -> Finding | None:
        books = self._books
        if app.failures < _MANY_FAILURES or app.queue.backoff or not books.attempts[app.key]:
            return None
        kinds = Counter(books.nodes.kind(ask.pod.template) for ask in app.asks if ask.pending and ask.failed)
        alike = max(kinds.values(), default=0)
        if alike < _MANY_FAILURES:
            return None
        upgrade = "" if books.config.version >= BACKOFF else "Upgrade to 1.8 or later. "
        where = app.queue.path if app.queue.managed else f"the childtemplate of {app.queue.lineage[1].path}"
        return Finding(
            code="repeated-failed-asks",
            severity="warning",
            message=(
                f"{alike} asks of {app.key} are alike and fit no node, yet each is tried again in every cycle: "
                f"about {books.attempts[app.key]:,} attempts so far."
            ),
            objects=[app.key, app.queue.path],
            cure=Cure(
                summary=f'{upgrade}Set {BACKOFF_ASKS} to "1" in the properties of {where}. '
                "An ask that would fit then waits for as long as one before it keeps failing."
            ),
        )


def _not_asked(pod: Pod) -> str:
    gates = pod.template.gates
    return f"waiting for scheduling gates: {','.join(gates)}" if gates else "the pod is being deleted"


def _sum(bound: Resources, used: Resources, asked: Resources) -> str:
    name = overrun(bound, used, asked)
    held, more, most = (format_quantity(name, each.get(name, 0)) for each in (used, asked, bound))
    return f"{name}: {held} allocated + {more} asked > {most}"


def _amounts(resources: Resources) -> Amounts:
    return to_amounts({name: amount for name, amount in resources.items() if amount and name != INERT_CPU})
