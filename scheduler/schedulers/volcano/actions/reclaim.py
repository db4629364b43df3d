"""The reclaim action: evicts other queues' tasks. Mirrors `reclaim.go`."""

import heapq
from collections import deque
from functools import partial

from scheduler.schedulers.volcano.actions.promising_nodes import PromisingNodes
from scheduler.schedulers.volcano.actions.victims import evict_for_job, evict_for_task, fits_future_idle
from scheduler.schedulers.volcano.amounts import less_equal, summed
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import Statement


def reclaim(session: Session) -> None:
    plugins, behaviour = session.plugins, session.behaviour
    starving = session.valid_jobs(plugins.job_starving if behaviour.reclaims_only_starving else lambda job: job.pending)
    promising = PromisingNodes(session, "reclaimable")
    if not behaviour.reclaims_whole_jobs:
        _pod_by_pod(session, promising, starving)
        return
    while starving:
        queue = session.sorted_queues(starving)[0]
        jobs = starving.pop(queue.name)
        if plugins.overused(queue) is None:
            for job in sorted(jobs, key=plugins.job_key):
                evict_for_job(session, job, partial(_reclaim_for, session, promising))


def _reclaim_for(session: Session, promising: PromisingNodes, statement: Statement, task: Task) -> bool | None:
    may_try = not session.never_preempts(task) and session.plugins.preemptive([task])
    return _make_room(session, promising, statement, task) if may_try else None


def _pod_by_pod(session: Session, promising: PromisingNodes, starving: dict[str, list[Job]]) -> None:
    """Reclaim before 1.14: queues take turns of one task, and each eviction stands even if the job cannot start."""
    plugins = session.plugins
    jobs = {name: sorted((plugins.job_key(job), job) for job in members) for name, members in starving.items()}
    tasks = {job: deque(session.preemptor_tasks(job)) for members in starving.values() for job in members}
    while jobs:
        queue = session.sorted_queues(jobs)[0]
        waiting = jobs.pop(queue.name)
        if plugins.overused(queue) is not None or not waiting:
            continue
        job = heapq.heappop(waiting)[1]
        if not tasks[job] or (session.behaviour.reclaims_only_starving and not plugins.job_starving(job)):
            continue
        task = tasks[job].popleft()
        again = session.never_preempts(task)
        if not again:
            over_quota = not session.behaviour.reclaims_past_quota and plugins.allocatable(task) is not None
            if over_quota or not plugins.preemptive([task]):
                continue
            statement = session.statement()
            again = _make_room(session, promising, statement, task)
            statement.commit()
        if again:
            heapq.heappush(waiting, (plugins.job_key(job), job))
        jobs[queue.name] = waiting


def _make_room(session: Session, promising: PromisingNodes, statement: Statement, task: Task) -> bool:
    """Pipeline the task on the first node, in random order, where evictions make it fit."""
    own_queue = task.job.group.queue

    def eligible(victim: Task) -> bool:
        queue = victim.job.group.queue
        return victim.status is TaskStatus.Running and queue != own_queue and session.queues[queue].reclaimable

    def is_enough(row: int, evicted: list[Task]) -> bool:
        if session.behaviour.reclaims_whole_jobs:
            return fits_future_idle(session, task, row)
        return less_equal(task.amount, summed(victim.amount for victim in evicted))

    rows = promising.for_reclaim(task, session.selection.preemption_nodes(task))
    if len(rows) > 1:
        rows = session.selection.ties.shuffled(task.pod.key, rows)
    return evict_for_task(session, statement, task, rows, "reclaim", eligible, is_enough)
