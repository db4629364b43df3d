"""The allocate action: the first queue's first job gets nodes for its tasks, repeatedly. Mirrors `allocate.go`."""

import heapq
from collections import deque
from dataclasses import dataclass
from itertools import compress
from typing import Any

from scheduler.framework.interface import Scope
from scheduler.framework.ties import TOLERANCE
from scheduler.model.columns import Mask
from scheduler.schedulers.volcano.hypernodes import TOP, HyperNode
from scheduler.schedulers.volcano.jobs import Job, Task, WaitReason
from scheduler.schedulers.volcano.node_selection import ErrorCache
from scheduler.schedulers.volcano.plugins.network_topology_aware import NetworkTopologyPlugin
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import NodeChoice, Statement

# The real scheduler breaks ties anew every cycle, so a gang that can start under some draw does start in the end. This
# many draws miss a chance of one in two less than once in 50,000.
_MAX_REDRAWS = 16


def allocate(session: Session) -> None:
    plugins = session.plugins
    if "enqueue" not in session.config.actions:
        for job in session.jobs:
            if job.group.phase == "Pending":
                session.set_phase(job, "Inqueue")
    worksheets: dict[Job, deque[Task]] = {}
    jobs: dict[str, list[tuple[Any, Job]]] = {}
    for name, members in session.valid_jobs(lambda job: job.pending).items():
        for job in members:
            tasks = (task for task in job.pending.values() if not task.best_effort and not task.pod.template.gates)
            worksheets[job] = deque(plugins.sorted_tasks(tasks))
        jobs[name] = sorted((plugins.job_key(job), job) for job in members if worksheets[job])
    queues = [(plugins.queue_key(queue), queue) for queue in session.sorted_queues(jobs)]
    topology = plugins.find(NetworkTopologyPlugin)
    while queues:
        entry = heapq.heappop(queues)
        waiting = jobs[entry[1].name]
        if not waiting:
            continue
        if (reason := plugins.overused(entry[1])) is not None:
            for _, job in waiting:
                job.wait_reason = job.wait_reason or reason
            continue
        job = heapq.heappop(waiting)[1]
        if _allocate_job(session, job, worksheets[job], topology) and worksheets[job]:
            heapq.heappush(waiting, (plugins.job_key(job), job))
        heapq.heappush(queues, entry)


def _allocate_job(session: Session, job: Job, tasks: deque[Task], topology: NetworkTopologyPlugin | None) -> bool:
    """Mirrors `allocateForJob`. Return whether the job became ready, and so may go on with its other tasks."""
    ties = session.selection.ties
    drawn = ties.drawn
    if topology and topology.tree.error and job.group.network_topology is not None:
        job.wait_reason = WaitReason("", topology.tree.error)
        return False
    if topology and (highest := topology.highest_tier(job)) is not None:
        statement = _allocate_in_hypernode(session, job, tasks, topology, highest)
    else:
        statement = _allocate_tasks(session, job, tasks)
    if statement is None:
        by_chance = ties.drawn > drawn or not session.behaviour.orders_by_uid
        if by_chance and job.errors and job.redraws < _MAX_REDRAWS and _order_matters(job):
            job.redraws += 1
            session.progressed = True
        return False
    # A job that is only pipelined keeps its room, unbound, until the cycle ends.
    if not session.plugins.job_ready(job):
        return False
    statement.commit()
    return True


def _order_matters(job: Job) -> bool:
    """Whether one task's node can decide if the next task fits. Of identical tasks, as many fit in any order."""
    templates = [task.pod.template for task in job.pending.values()]
    first = templates[0]
    return any(
        template.affinity
        or (template.requests, template.node_selector, template.node_affinity.required, template.tolerations)
        != (first.requests, first.node_selector, first.node_affinity.required, first.tolerations)
        for template in templates
    )


def _allocate_tasks(
    session: Session, job: Job, tasks: deque[Task], hypernode: HyperNode | None = None
) -> Statement | None:
    """Place tasks until the job is ready, or undo them unless it is pipelined. Mirrors `allocateResourcesForTasks`."""
    plugins, statement = session.plugins, session.statement()
    within: Mask | None = hypernode.nodes if hypernode and hypernode.name != TOP else None
    caches: dict[str, ErrorCache | None] = {}
    while tasks:
        task = tasks.popleft()
        if (reason := plugins.allocatable(task)) is not None:
            job.wait_reason = job.wait_reason or reason
            continue
        if task.role and task.role in job.failed_roles:
            message = f"Task {task.pod.name} with role spec {task.role} has already predicated failed, skip"
            job.fail(task, WaitReason(message))
            continue
        if task.role not in caches:
            caches[task.role] = _error_cache(session, task, tasks)
        found = session.selection.find(task, within, caches[task.role])
        if isinstance(found, WaitReason):
            if hypernode and within is not None:
                found = WaitReason(f"In hyperNode {hypernode.name}: {found.message}", found.arithmetic)
            job.fail(task, found)
            if session.behaviour.role_rules and _may_still_start(job):
                continue
            break
        if hypernode and within is not None:
            found.passed_over += ((f"passed over: outside the HyperNode {hypernode.name}", ~within),)
        statement.place(task, found)
        if plugins.job_ready(job):
            return statement
    if plugins.job_ready(job) or plugins.job_pipelined(job):
        return statement
    statement.discard()
    return None


def _error_cache(session: Session, task: Task, rest: deque[Task]) -> ErrorCache | None:
    """A new error cache for the task's role. None if the cache is off, or could not change the outcome."""
    enabled = session.config.configurations.get("allocate", {}).get("predicateErrorCacheEnable", True)
    if not enabled or (not task.role and session.behaviour.role_rules) or session.plugins.job_ready(task.job):
        return None
    template = task.pod.template
    alike = all(other.pod.template is template for other in rest if other.role == task.role)
    # Placing tasks only takes room, so a node would fail again anyway unless its failure depends on other pods.
    if alike and all(check.scope is not Scope.CLUSTER for check in session.selection.ranker.fit(template).all):
        return None
    return ErrorCache(~session.state.nodes.everywhere)


def _may_still_start(job: Job) -> bool:
    """Whether to try the job's other tasks after one has found no node. Mirrors `NeedContinueAllocating`."""
    group = job.group
    if group.min_member >= len(job.tasks):
        return False
    if group.min_member < sum(group.min_task_member.values()):
        untried = sum(task.role not in job.failed_roles for task in job.pending.values())
        return job.ready + untried >= group.min_member
    return all(job.ready_roles[role] >= group.min_task_member.get(role, 0) for role in job.failed_roles)


@dataclass(frozen=True)
class _Trial:
    hypernode: HyperNode
    placements: list[tuple[Task, NodeChoice]]
    rest: deque[Task]


def _allocate_in_hypernode(
    session: Session, job: Job, tasks: deque[Task], topology: NetworkTopologyPlugin, highest: int
) -> Statement | None:
    """Try the job in every HyperNode of the lowest tier that can hold it, and keep the best attempt."""
    tiers = topology.candidates(job, highest)
    if not tiers:
        arithmetic = f"No HyperNode of tier {highest} or lower has room for its minimum and for all its pending pods."
        job.wait_reason = job.wait_reason or WaitReason("", arithmetic)
    for tier in tiers:
        trials = []
        for hypernode in tier:
            job.reset_errors()
            rest = tasks.copy()
            if hypernode.nodes.any() and (statement := _allocate_tasks(session, job, rest, hypernode)):
                trials.append(_Trial(hypernode, statement.placements(), rest))
                statement.discard()
        if trials:
            best = _best_trial(session, job, trials, topology)
            span = topology.tree.common_ancestor(topology.allocated_hypernode(job), best.hypernode)
            job.hypernode = span.name if span else ""
            statement = session.statement()
            for task, choice in best.placements:
                statement.place(task, choice)
            tasks.clear()
            tasks.extend(best.rest)
            return statement
    return None


def _best_trial(session: Session, job: Job, trials: list[_Trial], topology: NetworkTopologyPlugin) -> _Trial:
    ties = session.selection.ties
    scores = topology.hypernode_order(job, [trial.hypernode for trial in trials])

    def draw(trial: _Trial) -> tuple[int, bytes]:
        preferred = sum(ties.preferred.get(task.pod.key) == choice.row for task, choice in trial.placements)
        return -preferred, ties.draw(job.group.key, trial.hypernode.name)

    return min(compress(trials, scores >= scores.max() - TOLERANCE), key=draw)
