"""Making room within a queue: first at other jobs' cost, then within each job."""

import heapq
from collections.abc import Callable

import numpy as np

from scheduler.placement.ties import TOLERANCE
from scheduler.volcano.actions.victims import (
    Hopeless,
    candidates_on,
    claimants,
    could_ever_fit,
    fits_future,
    never_preempts,
    pipeline,
)
from scheduler.volcano.jobs import Job, Status, Task
from scheduler.volcano.session import Session
from scheduler.volcano.statement import Statement


def preempt(session: Session) -> None:
    council = session.council
    starving = session.valid_jobs(lambda job: job.group.network_topology is None and council.starving(job))
    for queue in session.in_order(starving):
        jobs = sorted((council.job_key(job), job) for job in starving[queue.name])
        while jobs:
            _between_jobs(session, heapq.heappop(jobs)[1])
        for job in starving[queue.name]:
            _within_job(session, job)


def _between_jobs(session: Session, job: Job) -> None:
    statement = session.statement()
    hopeless = Hopeless()
    for task in claimants(session, job):
        if not session.council.starving(job):
            break
        if task not in hopeless:
            hopeless.note(task, _make_room(session, statement, task, lambda each: _is_rival(each.job, job)))
    if session.council.pipelined(job):
        statement.commit()
    else:
        statement.discard()


def _within_job(session: Session, job: Job) -> None:
    for task in claimants(session, job):
        statement = session.statement()
        if not _make_room(session, statement, task, lambda each: each.job is job):
            break
        statement.commit()


def _is_rival(other: Job, job: Job) -> bool:
    return other is not job and other.group.queue == job.group.queue


def _make_room(session: Session, statement: Statement, task: Task, allowed: Callable[[Task], bool]) -> bool | None:
    """Pipeline the pod on the best-scoring node where evictions make it fit. None if it may not even try."""
    council, search = session.council, session.search
    if never_preempts(session, task) or _waits_on_nomination(session, task):
        return None
    rows = search.curable(task)
    if not len(rows):
        return False
    rows = search.ties.shuffled(task.pod.key, rows)
    totals = search.totals(task, rows)
    order = np.argsort(-np.round(totals / TOLERANCE), kind="stable")

    def eligible(each: Task) -> bool:
        running = each.status in (Status.Bound, Status.Running)
        return running and (each.best_effort or not task.best_effort) and allowed(each)

    for row in rows[order][could_ever_fit(session, task)[rows[order]]].tolist():
        candidates = candidates_on(session, row, eligible)
        victims, rule = council.victims("preempt_victims", task, candidates) if candidates else ([], "")
        if not fits_future(session, task, row, victims):
            continue
        mark = len(statement)
        for victim in [*council.in_victim_order(task, victims), None]:
            if fits_future(session, task, row) and not council.hold("over_quota", task):
                pipeline(session, statement, task, row, evicted=len(statement) > mark)
                return True
            if victim:
                statement.evict(victim, action="preempt", by=task.pod.key, rule=rule)
        statement.discard(keep=mark)
    return False


def _waits_on_nomination(session: Session, task: Task) -> bool:
    """A pod does not preempt again while its nominated node passes the filters, or still loses lower pods."""
    row = session.state.nominated.get(task.pod.key)
    if row is None or not session.behaviour.nominated_first:
        return False
    priority = task.pod.template.priority
    residents = session.state.residents[row].values()
    return session.search.passes(task, row) or (
        row in session.search.curable(task)
        and any(each.template.terminating and each.template.priority < priority for each in residents)
    )
