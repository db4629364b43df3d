"""The reclaim action: evicts other queues' tasks. Mirrors `reclaim.go`."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from operator import attrgetter

from scheduler.schedulers.volcano.actions.futile_searches import FutileSearches
from scheduler.schedulers.volcano.actions.promising_nodes import PromisingNodes
from scheduler.schedulers.volcano.actions.queue_turns import QueueTurns
from scheduler.schedulers.volcano.actions.victims import evict_for_job, evict_for_task, fits_future_idle
from scheduler.schedulers.volcano.amounts import Amount, less_equal, summed
from scheduler.schedulers.volcano.job_queue import JobQueue
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import Statement
from scheduler.schedulers.volcano.waiting_jobs import WaitingJob

_RECENT_AMOUNTS = 8


def reclaim(session: Session) -> None:
    plugins, behaviour = session.plugins, session.behaviour
    if not behaviour.reclaims_whole_jobs:
        _pod_by_pod(session)
        return
    if not (starving := session.job_lists(attrgetter("is_starving"))):
        return
    promising = PromisingNodes(session, "reclaimable")
    reclaim_for = partial(_reclaim_for, session, promising)
    futile = FutileSearches(session, promising, partial(_may_try, session))
    turns, evictions = QueueTurns(session, starving), len(session.state.evictions)
    while turns:
        queue = turns.pop()
        if plugins.overused(queue) is None:
            lists = starving[queue.name]
            jobs: Iterable[WaitingJob]
            if len(session.state.evictions) > evictions:
                jobs = sorted(chain(*lists), key=lambda it: it.key if it.is_uniform else plugins.job_key(it.job))
            else:
                jobs = _preemptive_jobs(session, JobQueue(lists))
            for waiting in futile.others(filter(attrgetter("is_starving"), jobs)):
                evict_for_job(session, waiting, reclaim_for)


def _preemptive_jobs(session: Session, heap: JobQueue) -> Iterator[WaitingJob]:
    """The jobs in order, less uniform ones that at their turn ask for more than the queue may reclaim."""
    state, preemptive = session.state, list[Amount]()
    while heap:
        waiting = heap.pop()
        if waiting.is_uniform and session.queues_have_keys and (task := waiting.tasks[0]).amount not in preemptive:
            if not session.plugins.preemptive([task]):
                heap.set_aside()
                continue
            preemptive = [task.amount, *preemptive[:_RECENT_AMOUNTS]]
        before = len(state.pipelined), len(state.evicted)
        yield waiting
        if before != (len(state.pipelined), len(state.evicted)):
            heap.resume()
            preemptive.clear()


def _reclaim_for(session: Session, promising: PromisingNodes, statement: Statement, task: Task) -> bool:
    return _may_try(session, task) and _make_room(session, promising, statement, task)


def _may_try(session: Session, task: Task) -> bool:
    return session.plugins.preemptive([task]) and not session.never_preempts(task)


def _pod_by_pod(session: Session) -> None:
    """Reclaim before 1.14: queues take turns of one task, and each eviction stands even if the job cannot start."""
    plugins, only_starving = session.plugins, session.behaviour.reclaims_only_starving
    # A starving job with no task to try ends its queue's turns.
    wanted = attrgetter("is_starving" if only_starving else "job.pending")
    starving = session.admitted_jobs(wanted, taskless=True)
    jobs = {name: JobQueue([members]) for name, members in starving.items()}
    tasks: dict[Job, Iterator[Task]] = {}
    turns, promising = QueueTurns(session, jobs), PromisingNodes(session, "reclaimable")
    while turns:
        queue = turns.pop()
        if plugins.overused(queue) is not None or not jobs[queue.name]:
            continue
        waiting = jobs[queue.name].pop()
        job = waiting.job
        session.tried.add(job)
        task = next(tasks.setdefault(job, chain.from_iterable(waiting.preemptors)), None)
        if task is None or (only_starving and not plugins.job_starving(job)):
            continue
        again = session.never_preempts(task)
        if not again:
            over_quota = not session.behaviour.reclaims_past_quota and plugins.allocatable(task) is not None
            if over_quota or not plugins.preemptive([task]):
                continue
            statement = session.statement()
            again = _make_room(session, promising, statement, task)
            statement.commit()
        if again:
            jobs[queue.name].push(plugins.job_key(job), waiting)
        turns.add(queue.name)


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

    rows = promising.among(session.selection.preemption_nodes(task), task, statement)
    if len(rows) > 1:
        rows = session.selection.ties.shuffled(task.pod.key, rows)
    return evict_for_task(session, statement, task, rows, "reclaim", eligible, is_enough)
