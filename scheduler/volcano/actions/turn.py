"""One job's turn in allocate: its pods are placed until it is ready."""

from collections import deque

from scheduler.filters.base import Reach
from scheduler.model.columns import Mask
from scheduler.volcano.hypernodes import TOP, HyperNode
from scheduler.volcano.jobs import Hold, Job, Task
from scheduler.volcano.search import RefusedBefore
from scheduler.volcano.session import Session
from scheduler.volcano.statement import Statement


def take_turn(session: Session, job: Job, tasks: deque[Task], hypernode: HyperNode | None = None) -> Statement | None:
    """Return the statement if it leaves the job ready or pipelined. Otherwise it is undone."""
    council, statement = session.council, session.statement()
    within: Mask | None = hypernode.nodes if hypernode and hypernode.name != TOP else None
    memories: dict[str, RefusedBefore | None] = {}
    while tasks:
        task = tasks.popleft()
        if hold := council.hold("over_quota", task):
            job.hold = job.hold or hold
            continue
        if task.role and task.role in job.failed_roles:
            job.fail(task, Hold(f"Task {task.pod.name} with role spec {task.role} has already predicated failed, skip"))
            continue
        if task.role not in memories:
            memories[task.role] = _error_cache(session, task, tasks)
        found = session.search.find(task, within, memories[task.role])
        if isinstance(found, Hold):
            if hypernode and within is not None:
                found = Hold(f"In hyperNode {hypernode.name}: {found.words}", found.arithmetic)
            job.fail(task, found)
            if session.behaviour.role_rules and _may_still_start(job):
                continue
            break
        if hypernode and within is not None:
            found.passed_over += ((f"passed over: outside the HyperNode {hypernode.name}", ~within),)
        statement.place(task, found)
        if council.all_agree("ready", job):
            return statement
    if council.all_agree("ready", job) or council.pipelined(job):
        return statement
    statement.discard()
    return None


def _error_cache(session: Session, task: Task, rest: deque[Task]) -> RefusedBefore | None:
    """None where the cache is off, or could change nothing."""
    enabled = session.config.configurations.get("allocate", {}).get("predicateErrorCacheEnable", True)
    if not enabled or (not task.role and session.behaviour.role_rules) or session.council.all_agree("ready", task.job):
        return None
    template = task.pod.template
    alike = all(each.pod.template is template for each in rest if each.role == task.role)
    # Placing pods only takes room, so a refusal stands unless it depends on where other pods are.
    if alike and all(check.reach is not Reach.CLUSTER for check in session.search.ranker.fit(template).all):
        return None
    return RefusedBefore(~session.state.nodes.everywhere)


def _may_still_start(job: Job) -> bool:
    """Whether the job's other pods are worth trying after one has found no node."""
    group = job.group
    if group.min_member >= len(job.tasks):
        return False
    if group.min_member < sum(group.min_task_member.values()):
        hopeful = sum(task.role not in job.failed_roles for task in job.pending.values())
        return job.ready + hopeful >= group.min_member
    return all(job.ready_roles[role] >= group.min_task_member.get(role, 0) for role in job.failed_roles)
