"""Placing pods that ask for resources: the best queue's best job takes a turn, again and again."""

import heapq
from collections import deque
from typing import Any

from scheduler.volcano.actions.confined import take_confined_turn
from scheduler.volcano.actions.turn import take_turn
from scheduler.volcano.jobs import Hold, Job, Task
from scheduler.volcano.policies.topology import NetworkTopology
from scheduler.volcano.session import Session

# The real scheduler draws its ties anew every second, so a gang that some draw lets start does start. This many
# draws miss an even chance less than once in 50,000.
MOST_REDRAWS = 16


def allocate(session: Session) -> None:
    council = session.council
    if "enqueue" not in session.config.actions:
        for job in session.jobs:
            if job.group.phase == "Pending":
                session.set_phase(job, "Inqueue")
    worksheets: dict[Job, deque[Task]] = {}
    jobs: dict[str, list[tuple[Any, Job]]] = {}
    for name, members in session.valid_jobs(lambda job: job.pending).items():
        for job in members:
            tasks = (each for each in job.pending.values() if not each.best_effort and not each.pod.template.gates)
            worksheets[job] = deque(council.in_order(tasks))
        jobs[name] = sorted((council.job_key(job), job) for job in members if worksheets[job])
    queues = [(council.queue_key(queue), queue) for queue in session.in_order(jobs)]
    topology = council.find(NetworkTopology)
    while queues:
        entry = heapq.heappop(queues)
        waiting = jobs[entry[1].name]
        if not waiting:
            continue
        if hold := council.hold("overused", entry[1]):
            for _, job in waiting:
                job.hold = job.hold or hold
            continue
        job = heapq.heappop(waiting)[1]
        if _turn(session, job, worksheets[job], topology) and worksheets[job]:
            heapq.heappush(waiting, (council.job_key(job), job))
        heapq.heappush(queues, entry)


def _turn(session: Session, job: Job, tasks: deque[Task], topology: NetworkTopology | None) -> bool:
    """Return whether the job may have another."""
    ties = session.search.ties
    drawn = ties.drawn
    if topology and topology.tree.fault and job.group.network_topology is not None:
        job.hold = Hold("", topology.tree.fault)
        return False
    if topology and (highest := topology.highest_tier(job)) is not None:
        statement = take_confined_turn(session, job, tasks, topology, highest)
    else:
        statement = take_turn(session, job, tasks)
    if statement is None:
        by_chance = ties.drawn > drawn or not session.behaviour.orders_by_uid
        if by_chance and job.errors and job.redraws < MOST_REDRAWS and _order_matters(job):
            job.redraws += 1
            session.progressed = True
        return False
    # A job that is only pipelined keeps its room, unbound, until the cycle ends.
    if not session.council.all_agree("ready", job):
        return False
    statement.commit()
    return True


def _order_matters(job: Job) -> bool:
    """Whether where one pod goes can decide if the next fits. Of like pods, as many fit either way."""
    templates = [task.pod.template for task in job.pending.values()]
    first = templates[0]
    return any(
        each.affinity
        or (each.requests, each.node_selector, each.node_affinity.required, each.tolerations)
        != (first.requests, first.node_selector, first.node_affinity.required, first.tolerations)
        for each in templates
    )
