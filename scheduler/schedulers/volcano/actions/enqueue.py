"""The enqueue action: admits PodGroups, so that their pods may be created and placed. Mirrors `enqueue.go`."""

import heapq
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from scheduler.model.cluster import Queue
from scheduler.schedulers.volcano.amounts import exceeded_resources, exceeds
from scheduler.schedulers.volcano.jobs import Job
from scheduler.schedulers.volcano.plugins.base import AdmissionLimit
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.waiting_jobs import WaitingJob

# The key of the job after which some limits came to hold, and those limits.
_Limits = tuple[tuple[Any, ...], list[AdmissionLimit]]


def enqueue(session: Session) -> None:
    waiting = session.unadmitted_jobs()
    session.late_reasons.clear()
    # Admission changes no queue's share, so each queue's jobs are all tried before the next queue's.
    for queue in session.sorted_queues(waiting):
        _admit(session, queue, waiting[queue.name].values())


def _admit(session: Session, queue: Queue, lists: Collection[list[WaitingJob]]) -> None:
    """Try the jobs of all lists in order. A minimum that is over a limit stays so, which spares its whole list."""
    plugins, limits, voted = session.plugins, _limits(session, queue), set[Job]()
    history: list[_Limits] = [((), limits)]
    heads = [(jobs[0].key, 0, jobs) for jobs in lists if not _is_over(jobs[0].job, limits)]
    heapq.heapify(heads)
    while heads:
        key, index, jobs = heapq.heappop(heads)
        if _is_over(job := jobs[index].job, limits):
            continue
        voted.add(job)
        job.wait_reason = None if job.group.min_resources is None else plugins.job_enqueueable(job)
        if job.wait_reason is None:
            plugins.job_enqueued(job)
            session.set_phase(job, "Inqueue")
        if limits and job.minimum:
            limits = _limits(session, queue)
            history.append((key, limits))
        if index + 1 < len(jobs):
            heapq.heappush(heads, (jobs[index + 1].key, index + 1, jobs))
    session.tried |= voted
    session.late_reasons.append(partial(_give_reasons, lists, voted, history))


def _limits(session: Session, queue: Queue) -> list[AdmissionLimit]:
    """The limits of the plugins that vote first, as far as nothing else can decide or be changed before them."""
    found, voters = list[AdmissionLimit](), next(iter(session.names_by_tier("job_enqueueable")), ())
    for voter, (name, limits_of) in zip(voters, session.plugins.hooks["admission_limits"], strict=False):
        if name != voter or (limits := limits_of(queue)) is None:
            break
        found += limits
        if any(limit.reserves for limit in limits):
            break
    return found


def _is_over(job: Job, limits: list[AdmissionLimit]) -> bool:
    for limit in limits:  # noqa: SIM110  It runs for each list in each cycle, and `any` takes twice as long.
        if exceeds(limit.taken, job.minimum, limit.bound):
            return True
    return False


def _give_reasons(lists: Collection[list[WaitingJob]], voted: set[Job], history: list[_Limits]) -> Iterator[Job]:
    """Give each job that was spared the reason that a vote at its turn would have given, and yield it."""
    keys = [key for key, _ in history]
    for waiting in (waiting for jobs in lists for waiting in jobs if waiting.job not in voted):
        job = waiting.job
        for limit in history[bisect_right(keys, waiting.key) - 1][1]:
            if short := exceeded_resources(limit.taken, job.minimum, limit.bound):
                job.wait_reason = limit.refusal(job.minimum, short)
                break
        yield job
