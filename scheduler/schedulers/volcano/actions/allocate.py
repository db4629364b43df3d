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
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.waiting_jobs import WaitingJob

# The real scheduler breaks ties anew every cycle, so a gang that can start under some draw does start in the end. This
# many draws miss a chance of one in two less than once in 50,000.
_MAX_REDRAWS = 16


def allocate(session: Session) -> None:
    plugins = session.plugins
    if "enqueue" not in session.config.actions:
        for lists in session.unadmitted_jobs().values():
            for waiting in chain.from_iterable(lists.values()):
                session.set_phase(waiting.job, "Inqueue")
    topology = plugins.find(NetworkTopologyPlugin)
    worksheets: dict[Job, deque[Task] | JobWorksheet] = {}
    jobs: dict[str, JobQueue] = {}
    for name, members in session.admitted_jobs(lambda waiting: waiting.job.pending).items():
        for waiting in members:
            job = waiting.job
            if job.group.network_topology is not None or job.group.sub_group_policies:
                is_confined = job.policies or (topology and topology.highest_tier(job) is not None)
                tasks = deque(waiting.tasks)
                worksheets[job] = JobWorksheet(session, job, tasks, topology) if is_confined else tasks
        jobs[name] = JobQueue(waiting for waiting in members if worksheets.get(waiting.job, waiting.tasks))
    queues = [(session.queue_key(queue), queue) for queue in session.sorted_queues(jobs)]
    had_room: set[str] = set()
    failed = FailedTurns(session)

    def take_turn(waiting: WaitingJob) -> bool:
        job = waiting.job
        if job not in worksheets:
            if waiting.queue not in had_room and _queue_refuses(session, waiting):
                return False
            worksheets[job] = deque(waiting.tasks)
        is_ready = _allocate_job(session, job, worksheets[job], topology)
        # While a queue's jobs pass its limits, asking before each turn would only ask twice.
        (had_room.discard if job.wait_reason else had_room.add)(waiting.queue)
        return is_ready

    while queues:
        queue = heapq.heappop(queues)[1]
        if not (heap := jobs[queue.name]):
            continue
        if (reason := plugins.overused(queue)) is not None:
            for waiting in heap:
                waiting.job.wait_reason = waiting.job.wait_reason or reason
            continue
        while heap:
            waiting = heap.pop()
            job = waiting.job
            if job in worksheets or not failed.repeat(waiting):
                pending = len(job.pending)
                if failed.watch(waiting, partial(take_turn, waiting)) and worksheets[job]:
                    heap.push(plugins.job_key(job), waiting)
                    break
                if len(job.pending) != pending:
                    break
            # Nothing has changed, so in a total order the queue would come first again.
            if not session.queues_have_keys:
                break
        # A key is compared only with those of other queues.
        heapq.heappush(queues, (session.queue_key(queue) if queues else None, queue))


def _queue_refuses(session: Session, waiting: WaitingJob) -> bool:
    """If the queue has room for none of the job's tasks, give the job its reason, which is all that a turn would do."""
    job, first = waiting.job, None
    for task in waiting.unlike_tasks:
        if job.errors or (reason := session.plugins.allocatable(task)) is None:
            return False
        first = first or reason
    job.wait_reason = job.wait_reason or first
    return True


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
