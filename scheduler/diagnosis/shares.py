"""Room that stays idle because `proportion` has split it into shares that are each too small for a job."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from scheduler.diagnosis import room
from scheduler.diagnosis.cures import by_controls
from scheduler.diagnosis.gangs import roles_of
from scheduler.diagnosis.survey import MOST_OF_A_CODE, Survey, finding, listed
from scheduler.model.cluster import PodGroup
from scheduler.model.result import Cure, Finding, Severity
from scheduler.volcano.amounts import Amount, overflowing, summed, written
from scheduler.volcano.jobs import Job, Status, Task
from scheduler.volcano.policies.proportion import Proportion
from scheduler.volcano.policies.quota import Account
from scheduler.volcano.session import Session

_MOST_WEIGHT = 2**16
_MOST_WEIGHED = 10 * MOST_OF_A_CODE
_EXPLAINED = 3


@dataclass(frozen=True)
class _Case:
    job: Job
    account: Account
    need: Amount
    """What the pods that it needs next ask for together."""

    @property
    def short(self) -> list[str]:
        return overflowing(self.account.allocated, self.need, self.account.deserved)

    @property
    def is_lasting(self) -> bool:
        """Whether the share is too small even once the queue's other jobs have ended."""
        return not self.job.is_ready and bool(overflowing(self.job.held, self.need, self.account.deserved))


def small_shares(survey: Survey, session: Session) -> Iterator[Finding]:
    proportion = session.council.find(Proportion)
    if proportion is None:
        return
    held = [job for job in session.jobs if job.pending and job.group.phase != "Pending" and job.hold and job.hold.queue]
    cases = []
    for job in sorted(held, key=session.council.job_key)[:_MOST_WEIGHED]:
        tasks, account = _next_tasks(session, job), proportion.accounts[job.group.queue]
        case = _Case(job, account, summed(task.amount for task in tasks))
        # A job past its queue's own limit is held back as its administrator meant.
        if case.short and not overflowing(account.allocated, case.need, account.limit) and _has_room(survey, tasks):
            cases.append(case)
    if not cases:
        return
    cases.sort(key=lambda case: not case.is_lasting)
    names = [case.job.group.key for case in cases]
    message = (
        f"The nodes have room for {'each of ' * (len(names) > 1)}{listed(names)}, but `proportion` splits the cluster "
        f"among all queues with waiting jobs, and a share is a hard cap. {' '.join(map(_sum, cases[:_EXPLAINED]))}"
    )
    objects = [*names, *(case.account.queue.name for case in cases)]
    severity: Severity = "warning" if cases[0].is_lasting else "note"
    yield finding("share-too-small", severity, message, objects, _cure(survey, proportion, cases[0]))


def _next_tasks(session: Session, job: Job) -> list[Task]:
    lacking = max(job.group.min_member - job.ready - job.excused, 1)
    return session.council.in_order(task for task in job.pending.values() if not task.best_effort)[:lacking]


def _has_room(survey: Survey, tasks: list[Task]) -> bool:
    nodes, free = survey.state.nodes, room.free_now(survey.state)
    for role in roles_of(task.pod for task in tasks):
        feasible = np.zeros(len(nodes))
        feasible[survey.engine.verdict(role.pods[0]).feasible] = 1
        slots = room.copies(role.template, free, nodes) * feasible
        if slots.sum() < len(role.pods):
            return False
        free = room.after(free, role.template, room.take(slots, len(role.pods), slots))
    return True


def _sum(case: _Case) -> str:
    name, account = case.short[0], case.account
    need, share, held = (written(name, each.get(name, 0)) for each in (case.need, account.deserved, account.allocated))
    holding = f", of which it holds {held}" if account.allocated.get(name) else ""
    return f"{case.job.group.key} needs {need} {name}, and the queue {account.queue.name} deserves {share}{holding}."


def _cure(survey: Survey, proportion: Proportion, case: _Case) -> Cure | str:
    queue, opening = case.account.queue, proportion.opening
    jobs = [_as_one_job(account, case.job) for account in proportion.accounts.values() if account.jobs]

    def suffices(weight: int) -> bool:
        queues = {**opening.queues, queue.name: structs.replace(queue, weight=weight)}
        account = Proportion(proportion.plugin, replace(opening, jobs=jobs, queues=queues)).accounts[queue.name]
        return not overflowing(account.allocated, case.need, account.deserved)

    weight = bisect_left(range(_MOST_WEIGHT), True, lo=queue.weight, key=suffices)
    if weight >= _MOST_WEIGHT:
        return "Replace `proportion` with `capacity`, under which a queue borrows idle room."
    summary = (
        f"Raise the weight of the queue {queue.name} to {weight}, so that {case.job.group.key} runs first. "
        "Under `capacity`, in place of `proportion`, a queue would borrow idle room by itself."
    )
    return by_controls(summary, survey.setup, survey.state.cluster, {f"queues.{queue.name}.weight": weight})


def _as_one_job(account: Account, sample: Job) -> Job:
    """All that sharing out reads of a queue, summed once, so that trying a weight is cheap."""
    job = Job(PodGroup(key=account.queue.name, queue=account.queue.name), 0, held=dict(account.allocated))
    asked = summed(task.amount for each in account.jobs for task in each.pending.values())
    job.join(Task(next(iter(sample.pending.values())).pod, job, asked, Status.Pending))
    return job
