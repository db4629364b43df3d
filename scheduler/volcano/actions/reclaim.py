"""Taking room back from other queues."""

import heapq
from collections import deque

from scheduler.volcano.actions.victims import (
    Hopeless,
    candidates_on,
    claimants,
    could_ever_fit,
    fits_future,
    never_preempts,
    pipeline,
)
from scheduler.volcano.amounts import Amount, add, within
from scheduler.volcano.jobs import Job, Status, Task
from scheduler.volcano.session import Session
from scheduler.volcano.statement import Statement


def reclaim(session: Session) -> None:
    council, behaviour = session.council, session.behaviour
    starving = session.valid_jobs(council.starving if behaviour.reclaims_only_starving else lambda job: job.pending)
    if not behaviour.reclaims_whole_jobs:
        _pod_by_pod(session, starving)
        return
    while starving:
        queue = session.in_order(starving)[0]
        jobs = starving.pop(queue.name)
        if not council.hold("overused", queue):
            for job in sorted(jobs, key=council.job_key):
                _whole_job(session, job)


def _whole_job(session: Session, job: Job) -> None:
    council, statement, hopeless = session.council, session.statement(), Hopeless()
    for task in claimants(session, job):
        if not council.starving(job):
            break
        if task not in hopeless and not never_preempts(session, task) and council.all_agree("may_reclaim", task):
            hopeless.note(task, _make_room(session, statement, task))
    if council.pipelined(job):
        statement.commit()
    else:
        statement.discard()


def _pod_by_pod(session: Session, starving: dict[str, list[Job]]) -> None:
    """Before 1.14: the queues take turns of one pod, and each eviction stands whether or not the job can start."""
    council = session.council
    jobs = {name: sorted((council.job_key(job), job) for job in members) for name, members in starving.items()}
    tasks = {job: deque(claimants(session, job)) for members in starving.values() for job in members}
    while jobs:
        queue = session.in_order(jobs)[0]
        waiting = jobs.pop(queue.name)
        if council.hold("overused", queue) or not waiting:
            continue
        job = heapq.heappop(waiting)[1]
        if not tasks[job] or (session.behaviour.reclaims_only_starving and not council.starving(job)):
            continue
        task = tasks[job].popleft()
        again = never_preempts(session, task)
        if not again:
            over_quota = not session.behaviour.reclaims_past_quota and council.hold("over_quota", task)
            if over_quota or not council.all_agree("may_reclaim", task):
                continue
            statement = session.statement()
            again = _make_room(session, statement, task)
            statement.commit()
        if again:
            heapq.heappush(waiting, (council.job_key(job), job))
        jobs[queue.name] = waiting


def _make_room(session: Session, statement: Statement, task: Task) -> bool:
    """Pipeline the pod on the first node, in no order of merit, where evictions make it fit."""
    council, mine = session.council, task.job.group.queue
    counts_idle = session.behaviour.reclaims_whole_jobs

    def eligible(each: Task) -> bool:
        queue = each.job.group.queue
        return each.status is Status.Running and queue != mine and session.queues[queue].reclaimable

    rows = session.search.ties.shuffled(task.pod.key, session.search.curable(task))
    for row in rows[could_ever_fit(session, task)[rows]].tolist():
        if not (candidates := candidates_on(session, row, eligible)):
            continue
        victims, rule = council.victims("reclaim_victims", task, candidates)
        if not fits_future(session, task, row, victims):
            continue
        mark = len(statement)
        freed: Amount = {}
        for victim in [*council.in_victim_order(task, victims), None]:
            if fits_future(session, task, row) if counts_idle else within(task.amount, freed):
                pipeline(session, statement, task, row, evicted=len(statement) > mark)
                return True
            if victim:
                statement.evict(victim, action="reclaim", by=task.pod.key, rule=rule)
                add(freed, victim.amount)
    return False
