"""What the actions that evict share: choosing victims on a node, and evicting them until a task fits."""

from collections.abc import Callable, Iterable
from typing import Literal

from scheduler.framework.fits import Checks
from scheduler.model.columns import Rows
from scheduler.model.pods import Template
from scheduler.plugins.predicates import volcano_demand
from scheduler.schedulers.volcano.jobs import Task, TaskStatus
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.session_plugins import VictimHook
from scheduler.schedulers.volcano.statement import NodeChoice, Statement
from scheduler.schedulers.volcano.waiting_jobs import WaitingJob


def evict_for_job(session: Session, waiting: WaitingJob, make_room: Callable[[Statement, Task], bool | None]) -> None:
    """Make room for a job's tasks while it starves, and undo it all unless the job ends up pipelined.

    `make_room` returns whether it found room, or None if this task may not try but an identical one might.
    """
    job, plugins, statement = waiting.job, session.plugins, session.statement()
    # Once a task has failed, an identical one would only repeat the search, until something changes.
    failed: set[tuple[Template, int]] = set()
    # A job may have lost tasks to another since the action began.
    is_starving = plugins.job_starving(job) if job.counts[TaskStatus.Releasing] else waiting.is_starving
    for run in waiting.preemptors:
        kind = run[0].pod.template, run[0].priority
        for task in run:
            if not is_starving or kind in failed:
                break
            if found_room := make_room(statement, task):
                failed.clear()
                is_starving = plugins.job_starving(job)
            elif found_room is not None:
                failed.add(kind)
    if statement and plugins.job_pipelined(job):
        statement.commit()
    else:
        statement.discard()


def evict_for_task(
    session: Session,
    statement: Statement,
    task: Task,
    rows: Rows,
    action: Literal["preempt", "reclaim"],
    eligible: Callable[[Task], bool],
    is_enough: Callable[[int, list[Task]], bool],
) -> bool:
    """Pipeline the task on the first of `rows` where evictions make room. Return whether there was such a node.

    Victims are evicted one by one until `is_enough`, which is given the node's row and the victims so far.
    """
    plugins, is_preempt = session.plugins, action == "preempt"
    hook: VictimHook = "preemptable" if is_preempt else "reclaimable"
    for row in rows.tolist():
        candidates = candidates_on(session, row, eligible)
        victims, rule = plugins.victims(hook, task, candidates) if candidates else ([], "")
        # Preempt also takes a node that has room without any eviction.
        if not (candidates or is_preempt) or not fits_future_idle(session, task, row, victims):
            continue
        mark, victims = len(statement), plugins.sorted_victims(task, victims)
        for count in range(len(victims) + 1):
            if count:
                statement.evict(victims[count - 1], action=action, by=task.pod.key, rule=rule)
            if is_enough(row, victims[:count]):
                pipeline(session, statement, task, row, evicted=count > 0)
                return True
        # Only preempt undoes the evictions on a node where they were not enough.
        if is_preempt:
            statement.discard(keep=mark)
    return False


def pipeline(session: Session, statement: Statement, task: Task, row: int, *, evicted: bool) -> None:
    others = session.state.nodes.everywhere.copy()
    others[row] = False
    passed_over = (("passed over: room was made on one node", others),)
    statement.place(task, NodeChoice(row, idle=False, passed_over=passed_over), evicted=evicted)


def filter_checks(session: Session, task: Task) -> Checks:
    """By plugin, all that allocate would check, the fit in future idle resources first."""
    selection = session.selection
    by_job = {name: [list(checks(task))] for name, checks in selection.predicates}
    return selection.ranker.fit(task.pod.template).checks | by_job


def fits_future_idle(session: Session, task: Task, row: int, leaving: Iterable[Task] = ()) -> bool:
    """Whether the task fits the node's future idle resources, once the `leaving` tasks have left too."""
    state = session.state
    freed = [victim.pod.template.demand for victim in leaving]
    return all(
        state.future_used[name][row] - sum(demand.get(name, 0) for demand in freed) + amount
        <= state.nodes.allocatable[name][row]
        for name, amount in volcano_demand(task.pod.template).items()
    )


def candidates_on(session: Session, row: int, eligible: Callable[[Task], bool]) -> list[Task]:
    """The node's tasks that may be victims, in a random order, since Volcano reads them from a map."""
    state, queues = session.state, session.queues
    tasks = filter(None, map(session.tasks.get, state.pods_on_node[row]))
    seen = (task for task in tasks if task.job.group.key in state.groups and task.job.group.queue in queues)
    found = [task for task in seen if eligible(task) and task.preemptable]
    return sorted(found, key=lambda task: session.selection.ties.draw(task.pod.key))
