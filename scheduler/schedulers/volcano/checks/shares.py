"""Room that stays idle because `proportion` has split it into shares that are each too small for a job."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import Struct, structs

from scheduler.findings import room
from scheduler.findings.base import MAX_PER_CHECK, finding
from scheduler.findings.cures import cure_by_controls
from scheduler.framework.finished_run import FinishedRun
from scheduler.framework.gang import roles_of
from scheduler.model.result import Cure, Finding, Severity
from scheduler.model.words import listed
from scheduler.schedulers.volcano.amounts import Amount, exceeded_resources, format_amounts, summed
from scheduler.schedulers.volcano.jobs import Job, Task
from scheduler.schedulers.volcano.plugins.proportion import ProportionPlugin
from scheduler.schedulers.volcano.plugins.quota import QueueAttr
from scheduler.schedulers.volcano.queue_totals import QueueTotals
from scheduler.schedulers.volcano.session import Session

_MAX_WEIGHT = 2**16
_MAX_JOBS_CHECKED = 10 * MAX_PER_CHECK
_EXPLAINED = 3


class _BlockedJob(Struct, frozen=True):
    job: Job
    attr: QueueAttr
    need: Amount
    """The total requests of the tasks that the job needs next."""

    @property
    def short(self) -> list[str]:
        return exceeded_resources(self.attr.allocated, self.need, self.attr.deserved)

    @property
    def is_permanent(self) -> bool:
        """Whether the share is too small even once the queue's other jobs have ended."""
        return not self.job.is_ready and bool(exceeded_resources(self.job.allocated, self.need, self.attr.deserved))


def small_shares(run: FinishedRun, session: Session) -> Iterator[Finding]:
    proportion = session.plugins.find(ProportionPlugin)
    if proportion is None:
        return
    admitted = (job for job in session.jobs if job.pending and job.group.phase != "Pending")
    held = [job for job in admitted if job.wait_reason and job.wait_reason.queue]
    cases = []
    for job in sorted(held, key=session.plugins.job_key)[:_MAX_JOBS_CHECKED]:
        tasks, attr = _next_tasks(session, job), proportion.attrs[job.group.queue]
        case = _BlockedJob(job, attr, summed(task.amount for task in tasks))
        # A job past its queue's own limit is held back as its administrator meant.
        if case.short and not exceeded_resources(attr.allocated, case.need, attr.limit) and _has_room(run, tasks):
            cases.append(case)
    if not cases:
        return
    cases.sort(key=lambda case: not case.is_permanent)
    names = [case.job.group.key for case in cases]
    sums = " ".join(map(_arithmetic, cases[:_EXPLAINED]))
    message = (
        f"The nodes have room for {'each of ' * (len(names) > 1)}{listed(names)}, but `proportion` splits the cluster "
        f"among all queues with waiting jobs, and a share is a hard cap. {sums}"
    )
    objects = [*names, *(case.attr.queue.name for case in cases)]
    severity: Severity = "warning" if cases[0].is_permanent else "note"
    yield finding("share-too-small", severity, message, objects, _cure(run, proportion, cases[0]))


def _next_tasks(session: Session, job: Job) -> list[Task]:
    lacking = max(job.group.min_member - job.ready - job.pending_best_effort, 1)
    return session.plugins.sorted_tasks(task for task in job.pending.values() if not task.best_effort)[:lacking]


def _has_room(run: FinishedRun, tasks: list[Task]) -> bool:
    nodes, free = run.state.nodes, room.free_now(run.state)
    for role in roles_of(task.pod for task in tasks):
        feasible = np.zeros(len(nodes))
        feasible[run.scheduler.evaluate(role.pods[0]).feasible] = 1
        slots = room.copies(role.template, free, nodes) * feasible
        if slots.sum() < len(role.pods):
            return False
        free = room.after(free, role.template, room.take(slots, len(role.pods), slots))
    return True


def _arithmetic(case: _BlockedJob) -> str:
    name, attr = case.short[0], case.attr
    need, share, held = format_amounts(name, case.need, attr.deserved, attr.allocated)
    holding = f", of which it holds {held}" if attr.allocated.get(name) else ""
    return f"{case.job.group.key} needs {need} {name}, and the queue {attr.queue.name} deserves {share}{holding}."


def _cure(run: FinishedRun, proportion: ProportionPlugin, case: _BlockedJob) -> Cure | str:
    queue, info = case.attr.queue, proportion.info
    totals = QueueTotals(info.jobs).by_queue()
    # The shares are for the allocation that the last session left.
    totals = {name: own._replace(allocated=proportion.attrs[name].allocated) for name, own in totals.items()}

    def suffices(weight: int) -> bool:
        queues = {**info.queues, queue.name: structs.replace(queue, weight=weight)}
        attr = ProportionPlugin(proportion.option, replace(info, totals=totals, queues=queues)).attrs[queue.name]
        return not exceeded_resources(attr.allocated, case.need, attr.deserved)

    weight = bisect_left(range(_MAX_WEIGHT), True, lo=queue.weight, key=suffices)
    if weight >= _MAX_WEIGHT:
        return "Replace `proportion` with `capacity`, under which a queue borrows idle room."
    summary = (
        f"Raise the weight of the queue {queue.name} to {weight}, so that {case.job.group.key} runs first. "
        "Under `capacity`, in place of `proportion`, a queue would borrow idle room by itself."
    )
    return cure_by_controls(summary, run.setup, run.state.cluster, {f"queues.{queue.name}.weight": weight})
