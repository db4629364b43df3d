"""The allocate action: the first queue's first job gets nodes for its tasks, repeatedly. Mirrors `allocate.go`."""

import heapq
from collections import deque
from functools import partial
from itertools import chain

from scheduler.schedulers.volcano.actions.allocate_sub_jobs import JobWorksheet
from scheduler.schedulers.volcano.actions.allocate_tasks import allocate_tasks, are_alike
from scheduler.schedulers.volcano.actions.failed_turns import FailedTurns
from scheduler.schedulers.volcano.job_queue import JobQueue
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus, WaitReason
from scheduler.schedulers.volcano.plugins.network_topology_aware import NetworkTopologyPlugin
from scheduler.schedulers.volcano.plugins.quota import OverBound
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.waiting_jobs import WaitingJob

# The real scheduler breaks ties anew every cycle, so a gang that can start under some draw does start in the end. This
# many draws miss a chance of one in two less than once in 50,000.
_MAX_REDRAWS = 16


def allocate(session: Session) -> None:
    if "enqueue" not in session.config.actions:
        for lists in session.unadmitted_jobs().values():
            for waiting in chain.from_iterable(lists.values()):
                session.set_phase(waiting.job, "Inqueue")
    session.give_late_refusals()
    if not (by_queue := session.job_lists(lambda waiting: waiting.job.pending)):
        return
    turns = _Turns(session)
    jobs = {name: JobQueue(map(turns.with_work, lists)) for name, lists in by_queue.items()}
    queues = [(session.queue_key(queue), queue) for queue in session.sorted_queues(jobs)]
    while queues:
        queue = heapq.heappop(queues)[1]
        if not (heap := jobs[queue.name]):
            continue
        if (reason := session.plugins.overused(queue)) is not None:
            session.late_refusals += ((rest, reason) for rest in heap.rest())
            continue
        turns.take_until_change(heap)
        # A key is compared only with those of other queues.
        heapq.heappush(queues, (session.queue_key(queue) if queues else None, queue))


class _Turns:
    """The jobs' turns in one run of the action."""

    def __init__(self, session: Session) -> None:
        self._session, self._failed = session, FailedTurns(session)
        self._topology = session.plugins.find(NetworkTopologyPlugin)
        self._worksheets: dict[Job, deque[Task] | JobWorksheet] = {}
        self._had_room: set[str] = set()

    def with_work(self, jobs: list[WaitingJob]) -> list[WaitingJob]:
        """Those jobs of the list that have a task to try."""
        session, topology, worksheets = self._session, self._topology, self._worksheets
        if session.queues_have_keys and jobs[0].is_uniform:
            return jobs
        for waiting in jobs:
            job = waiting.job
            if job.group.network_topology is not None or job.group.sub_group_policies:
                is_confined = job.policies or (topology and topology.highest_tier(job) is not None)
                tasks = deque(waiting.tasks)
                session.tried.add(job)
                worksheets[job] = JobWorksheet(session, job, tasks, topology) if is_confined else tasks
        return [waiting for waiting in jobs if worksheets.get(waiting.job, waiting.tasks)]

    def take_until_change(self, heap: JobQueue) -> None:
        """Give one queue's jobs their turns, for as long as the queue would come first again."""
        session, refusals, stopped = self._session, list[WaitReason](), True
        while heap:
            waiting = heap.pop()
            job, pending = waiting.job, len(waiting.job.pending)
            is_first = job not in self._worksheets
            session.tried.add(job)
            if is_first and self._failed.repeat(waiting):
                pass
            elif is_first and waiting.queue not in self._had_room and (reason := _refusal(session, waiting)):
                job.wait_reason = job.wait_reason or reason
                if isinstance(reason, OverBound) and waiting.is_uniform and session.queues_have_keys:
                    heap.set_aside()
                    refusals.append(reason)
            elif self._failed.watch(waiting, partial(self._take, waiting)) and self._worksheets[job]:
                heap.push(session.plugins.job_key(job), waiting)
                break
            if len(job.pending) != pending or not session.queues_have_keys:
                break
        else:
            stopped = False
        session.late_refusals += zip(heap.resume(takes_back=stopped), refusals, strict=True)

    def _take(self, waiting: WaitingJob) -> bool:
        job = waiting.job
        if job not in self._worksheets:
            self._worksheets[job] = deque(waiting.tasks)
        is_ready = _allocate_job(self._session, job, self._worksheets[job], self._topology)
        # While a queue's jobs pass its limits, asking before each turn would only ask twice.
        (self._had_room.discard if job.wait_reason else self._had_room.add)(waiting.queue)
        return is_ready


def _refusal(session: Session, waiting: WaitingJob) -> WaitReason | None:
    """The job's wait reason if the queue has room for none of its tasks. A turn would do no more than give it."""
    job, first = waiting.job, None
    for task in waiting.unlike_tasks:
        if job.errors or (reason := session.plugins.allocatable(task)) is None:
            return None
        first = first or reason
    return first


def _allocate_job(
    session: Session, job: Job, worksheet: deque[Task] | JobWorksheet, topology: NetworkTopologyPlugin | None
) -> bool:
    """Give the job one turn. Return whether it became ready, and so may go on with its other tasks."""
    ties, statement = session.selection.ties, session.statement()
    drawn = ties.drawn
    if topology and topology.tree.error and job.group.has_network_topology:
        job.wait_reason = WaitReason("", topology.tree.error)
        return False
    if isinstance(worksheet, deque):
        holds = allocate_tasks(session, statement, job, worksheet)
    else:
        holds = worksheet.allocate(statement)
    if not holds:
        statement.discard()
        by_chance = ties.drawn > drawn or not session.behaviour.orders_by_uid
        if by_chance and job.errors and job.redraws < _MAX_REDRAWS and _order_matters(job):
            job.redraws += 1
            session.cache.touch({job})
            session.progressed = True
        return False
    # A job that is only pipelined keeps its room, unbound, until the cycle ends.
    if not session.plugins.job_ready(job):
        return False
    statement.commit()
    if session.repeats_after_binding and job.counts[TaskStatus.Binding]:
        session.selection.explains = False
    return True


def _order_matters(job: Job) -> bool:
    """Whether one task's node can decide if the next task fits. Of identical tasks, as many fit in any order."""
    if job.policies and len({(id(part.policy), len(part.pending)) for part in job.sub_jobs}) > 1:
        return True
    return not are_alike(job.pending.values())
