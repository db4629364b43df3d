"""The preempt action: evicts within a queue, first other jobs' tasks and then a job's own. Mirrors `preempt.go`."""

from functools import partial
from itertools import chain

import numpy as np

from scheduler.framework.interface import Check
from scheduler.framework.ties import TOLERANCE
from scheduler.model.columns import ALL, Rows
from scheduler.schedulers.volcano.actions.futile_searches import FutileSearches
from scheduler.schedulers.volcano.actions.promising_nodes import PromisingNodes
from scheduler.schedulers.volcano.actions.topology_aware_preempt import topology_aware_preempt
from scheduler.schedulers.volcano.actions.victims import evict_for_job, evict_for_task, filter_checks, fits_future_idle
from scheduler.schedulers.volcano.jobs import Task, TaskStatus
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import Statement


def preempt(session: Session) -> None:
    starving = session.admitted_jobs(lambda waiting: waiting.is_starving and waiting.job.group.network_topology is None)
    if not starving:
        return
    promising, nominated = PromisingNodes(session, "preemptable"), session.state.nominated
    make_room = partial(_make_room, session, promising)
    futile = FutileSearches(
        session, promising, lambda task: not session.never_preempts(task), partial(_is_barred, session)
    )
    for queue in session.sorted_queues(starving):
        jobs = {waiting.job: waiting for waiting in starving[queue.name] if waiting.job.pending}
        for waiting in futile.others(jobs.values()):
            job, barred = waiting.job, None
            if not nominated.keys().isdisjoint(job.pending.keys()):
                barred = next((task for task in job.pending.values() if _waits_on_nomination(session, task)), None)
            evict_for_job(session, waiting, make_room)
            if barred and not session.plugins.job_pipelined(job):
                node = session.state.nodes.names[nominated[barred.pod.key]]
                note = f"{barred.pod.name} does not preempt again, as an earlier attempt left it nominated to {node}."
                session.eviction_notes[job].append(note)
        statement = session.statement()
        for waiting in futile.others(map(jobs.__getitem__, session.in_group_order(jobs)), own_job=True):
            job = waiting.job
            for task in session.preemptor_tasks(job) if job.attempts else chain.from_iterable(waiting.preemptors):
                if not make_room(statement, task, own_job=True):
                    break
                statement.commit()


def _make_room(
    session: Session, promising: PromisingNodes, statement: Statement, task: Task, *, own_job: bool = False
) -> bool | None:
    """Pipeline the task on the best node where evictions make it fit. None if it may not try."""
    plugins, selection = session.plugins, session.selection
    if session.never_preempts(task) or _waits_on_nomination(session, task):
        return None
    rows = selection.preemption_nodes(task)
    if not len(rows):
        return False

    def eligible(victim: Task) -> bool:
        running = victim.status in (TaskStatus.Bound, TaskStatus.Running)
        in_scope = (victim.job is task.job) == own_job and victim.job.group.queue == task.job.group.queue
        return running and in_scope and (victim.best_effort or not task.best_effort)

    chosen = promising.among(rows, task, statement, own_job=own_job)
    if session.config.configurations.get("preempt", {}).get("enableTopologyAwarePreemption"):
        chosen = selection.ties.shuffled(task.pod.key, chosen)
        return topology_aware_preempt(session, statement, task, chosen, len(rows), eligible)
    rows = _best_first(session, task, rows, chosen)
    if not len(rows):
        return False
    live: list[Check] = []
    if session.behaviour.preempt_filters_again:
        counted, live = _split_checks(session, task)
        for check in counted:
            rows = rows[check.admits(ALL)[rows]]

    def is_enough(row: int, evicted: list[Task]) -> bool:
        has_room = fits_future_idle(session, task, row) and plugins.allocatable(task) is None
        return has_room and all(check.admits(row) for check in live)

    return evict_for_task(session, statement, task, rows, "preempt", eligible, is_enough)


def _best_first(session: Session, task: Task, rows: Rows, chosen: Rows) -> Rows:
    """The `chosen` rows by the score that each has among all `rows`, with ties in a random order."""
    selection = session.selection
    # Scoring also shows which scorers are idle.
    if len(chosen) < 2 and not selection.scorers and not selection.ranker.scores(task.pod.template).varying:
        return chosen
    totals = np.empty(len(session.state.nodes))
    totals[rows] = selection.totals(task, rows)
    if len(chosen) < 2:
        return chosen
    chosen = selection.ties.shuffled(task.pod.key, chosen)
    return chosen[np.argsort(-np.rint(totals[chosen] / TOLERANCE), kind="stable")]


def _split_checks(session: Session, task: Task) -> tuple[list[Check], list[Check]]:
    """The checks that go by counts from PreFilter, which no eviction updates, and all the others."""
    by_plugin, counted = filter_checks(session, task), list[Check]()
    if predicates := {plugin.name: plugin for plugin in session.config.plugins}.get("predicates"):
        for name, checks in zip(predicates.filters, by_plugin["predicates"], strict=True):
            counted += checks if name in ("InterPodAffinity", "PodTopologySpread") else ()
    every = chain.from_iterable(chain.from_iterable(by_plugin.values()))
    return counted, [check for check in every if check not in counted]


def _waits_on_nomination(session: Session, task: Task) -> bool:
    """A task does not preempt again while its nominated node passes the filters, or lower pods are leaving it."""
    if (is_barred := _is_barred(session, task)) is not None:
        return is_barred
    return session.state.nominated[task.pod.key] in session.selection.preemption_nodes(task)


def _is_barred(session: Session, task: Task) -> bool | None:
    """`_waits_on_nomination`, or None if that takes a search for nodes, which moves the sampler."""
    state, selection = session.state, session.selection
    row = state.nominated.get(task.pod.key)
    if row is None or not session.behaviour.nomination_bars_preempt:
        return False
    # Preempt asks before it runs PreFilter. Unless an earlier action ran it, the filters fail with an error.
    can_filter = task in selection.prefiltered or not session.runs_filters
    if can_filter and selection.passes(task, row):
        return True
    priority = task.pod.template.priority
    pods = state.pods_on_node[row].values() if state.has_releasing_pods else ()
    victims_leave = any(pod.template.terminating and pod.template.priority < priority for pod in pods)
    return None if victims_leave and can_filter else victims_leave
