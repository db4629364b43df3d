"""What preempt and reclaim share: who is on a node, and whether evicting them makes room."""

from collections.abc import Callable, Iterable

import numpy as np

from scheduler.filters.resources import volcano_demand
from scheduler.model.columns import Mask
from scheduler.model.pods import Template
from scheduler.volcano.jobs import Job, Task
from scheduler.volcano.session import Session
from scheduler.volcano.statement import Choice, Statement


class Hopeless:
    """Pods like one that found no room, while nothing has changed since. Trying them would only repeat the search."""

    def __init__(self) -> None:
        self._failed: set[tuple[Template, int]] = set()

    def __contains__(self, task: Task) -> bool:
        return (task.pod.template, task.priority) in self._failed

    def note(self, task: Task, found_room: bool | None) -> None:
        """None means that it did not try."""
        if found_room:
            self._failed.clear()
        elif found_room is not None:
            self._failed.add((task.pod.template, task.priority))


def claimants(session: Session, job: Job) -> list[Task]:
    """The job's pending pods that may ask for room."""
    return session.council.in_order(task for task in job.pending.values() if not task.pod.template.gates)


def never_preempts(session: Session, task: Task) -> bool:
    return session.behaviour.preemption_policy and not task.pod.template.preempts


def candidates_on(session: Session, row: int, eligible: Callable[[Task], bool]) -> list[Task]:
    """In a random order, as Volcano reads them from a map."""
    tasks = (session.tasks.get(key) for key in session.state.residents[row])
    found = [each for each in tasks if each and _in_session(session, each.job) and eligible(each) and each.preemptable]
    return sorted(found, key=lambda each: session.search.ties.draw(each.pod.key))


def fits_future(session: Session, task: Task, row: int, leaving: Iterable[Task] = ()) -> bool:
    """Whether the pod fits the node's future idle, once those others have left too."""
    state = session.state
    freed = [each.pod.template.demand for each in leaving]
    return all(
        state.lasting[name][row] - sum(each.get(name, 0) for each in freed) + amount
        <= state.nodes.allocatable[name][row]
        for name, amount in volcano_demand(task.pod.template).items()
    )


def could_ever_fit(session: Session, task: Task) -> Mask:
    """The nodes that are large enough when empty. No choice of victims helps on the others."""
    allocatable = session.state.nodes.allocatable
    fits: Mask = np.all([allocatable[name] >= each for name, each in task.pod.template.demand.items()], axis=0)
    return fits


def pipeline(session: Session, statement: Statement, task: Task, row: int, *, evicted: bool) -> None:
    others = np.arange(len(session.state.nodes)) != row
    choice = Choice(row, idle=False, passed_over=(("passed over: room was made on one node", others),))
    statement.place(task, choice, evicted=evicted)


def _in_session(session: Session, job: Job) -> bool:
    return job.group.key in session.state.groups and job.group.queue in session.queues
