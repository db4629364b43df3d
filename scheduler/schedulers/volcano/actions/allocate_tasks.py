"""The innermost loop of allocate, which finds nodes for tasks. Mirrors `allocateResourcesForTasks`."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice

from scheduler.framework.interface import Scope
from scheduler.model.pods import Template
from scheduler.schedulers.volcano.hypernodes import TOP, HyperNode
from scheduler.schedulers.volcano.jobs import Job, SubJob, Task, WaitReason
from scheduler.schedulers.volcano.node_selection import ErrorCache
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import Statement


def allocate_tasks(
    session: Session,
    statement: Statement,
    job: Job,
    tasks: deque[Task],
    sub_job: SubJob | None = None,
    hypernode: HyperNode | None = None,
) -> bool:
    """Place tasks until the sub-job, or else the job, is ready. Return whether it is ready or pipelined.

    If it is neither, the caller must undo the placements.
    """
    plugins = session.plugins
    is_ready = partial(plugins.sub_job_ready, sub_job) if sub_job else partial(plugins.job_ready, job)
    within = hypernode if hypernode and hypernode.name != TOP else None
    caches: dict[str, ErrorCache | None] = {}
    tries_runs = len(tasks) > 1 and plugins.tasks_lacking(job, sub_job) > 1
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
            caches[task.role] = _error_cache(session, task, tasks, is_ready)
        if tries_runs and caches[task.role] is None and (run := _run_of(session, task, tasks, sub_job)):
            choices = session.selection.bind_run(run, within) if _allocatable(session, run) else []
            # Once a run has met a limit, of the queue or of the nodes, later ones would most likely meet it too.
            tries_runs = len(choices) == len(run)
            if choices:
                statement.record_run(run[: len(choices)], choices)
                for _ in choices[1:]:
                    tasks.popleft()
                if is_ready():
                    return True
                continue
        found = session.selection.find(task, within, caches[task.role])
        if isinstance(found, WaitReason):
            if within:
                found = WaitReason(f"In hyperNode {within.name}: {found.message}", found.arithmetic)
            job.fail(task, found)
            if session.behaviour.role_rules and _may_still_start(job, sub_job):
                continue
            break
        statement.place(task, found)
        if is_ready():
            return True
    return is_ready() or (plugins.sub_job_pipelined(sub_job) if sub_job else plugins.job_pipelined(job))


def _run_of(session: Session, first: Task, rest: deque[Task], sub_job: SubJob | None) -> list[Task]:
    """The task and the like ones that follow it, as far as the turn is sure to go. Empty unless there are several."""
    lacking, template = session.plugins.tasks_lacking(first.job, sub_job), first.pod.template
    # A queue's quota of DRA devices is counted claim by claim.
    if lacking < 2 or not session.selection.goes_by_template or template.resource_claims:
        return []
    run, nominated, is_alike = [], session.state.nominated, _likeness_test(session, template)
    for task in islice(chain([first], rest), lacking):
        if not is_alike(task.pod.template) or task.role != first.role or task.pod.key in nominated:
            break
        run.append(task)
    return run if len(run) > 1 else []


def _likeness_test(session: Session, template: Template) -> Callable[[Template], bool]:
    """A test of whether filters and scorers take another template for this one."""
    representative = session.selection.representative
    return lambda other: other is template or representative(other) is representative(template)


def _allocatable(session: Session, run: list[Task]) -> bool:
    return session.plugins.allocatable(run[0].times(len(run))) is None


def are_alike(tasks: Iterable[Task]) -> bool:
    """Whether the tasks ask for the same room on the same nodes, so that as many fit in any order."""
    templates = list(dict.fromkeys(task.pod.template for task in tasks))
    first = templates[0]
    return not any(
        template.affinity
        or (template.requests, template.node_selector, template.node_affinity.required, template.tolerations)
        != (first.requests, first.node_selector, first.node_affinity.required, first.tolerations)
        for template in templates
    )


def _error_cache(session: Session, task: Task, rest: deque[Task], is_ready: Callable[[], bool]) -> ErrorCache | None:
    """A new error cache for the task's role. None if the cache is off, or could not change the outcome."""
    if (not task.role and session.behaviour.role_rules) or is_ready():
        return None
    if not session.config.configurations.get("allocate", {}).get("predicateErrorCacheEnable", True):
        return None
    template = task.pod.template
    alike = all(other.pod.template is template for other in rest if other.role == task.role)
    if not alike and not session.selection.predicates:
        # A task of another role could change why a node fails, and the cache keeps the first reason.
        is_alike = _likeness_test(session, template)
        alike = all(other.role == task.role and is_alike(other.pod.template) for other in rest)
    # Placing tasks only takes room, so a node would fail again anyway unless its failure depends on other pods.
    if alike and all(check.scope is not Scope.CLUSTER for check in session.selection.ranker.fit(template).all):
        return None
    return ErrorCache(~session.state.nodes.everywhere)


def _may_still_start(job: Job, sub_job: SubJob | None) -> bool:
    """Whether to try the job's other tasks after one has found no node. Mirrors `NeedContinueAllocating`."""
    group = job.group
    if sub_job and job.policies:
        return group.min_member != len(job.tasks) and sub_job.min_member < len(sub_job.tasks)
    if group.min_member >= len(job.tasks):
        return False
    if group.min_member < sum(group.min_task_member.values()):
        untried = sum(task.role not in job.failed_roles for task in job.pending.values())
        return job.ready + untried >= group.min_member
    return all(job.ready_roles[role] >= group.min_task_member.get(role, 0) for role in job.failed_roles)
