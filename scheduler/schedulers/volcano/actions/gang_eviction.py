"""The gangpreempt and gangreclaim actions, which evict bundles of tasks until all of a job fits.

Mirrors `gangpreempt.go` and `gangreclaim.go`.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scheduler.model.words import counted
from scheduler.schedulers.volcano.actions.bundles import Bundle, allowed_bundles, job_bundles
from scheduler.schedulers.volcano.actions.gang_plan import GangPlanner, Plan
from scheduler.schedulers.volcano.actions.queue_turns import QueueTurns
from scheduler.schedulers.volcano.actions.victims import pipeline
from scheduler.schedulers.volcano.amounts import summed
from scheduler.schedulers.volcano.hypernodes import TOP, HyperNode
from scheduler.schedulers.volcano.jobs import Job, Task, TaskStatus
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.session_plugins import VictimHook

MAX_DOMAINS = 8


@dataclass(frozen=True)
class _Search:
    """What the two actions do differently for one job."""

    action: str
    hook: VictimHook
    candidates: list[Task]
    order: Callable[[Bundle], tuple[Any, ...]]
    """The order among safe bundles, and among whole ones."""


def gangpreempt(session: Session) -> None:
    plugins = session.plugins
    starving = session.valid_jobs(plugins.job_starving)
    for queue in session.sorted_queues(starving):
        members = [job for job in session.jobs if job.group.queue == queue.name and job.placed]
        for job in sorted(starving[queue.name], key=plugins.job_key):
            if not (planner := GangPlanner(session, job)).tasks:
                continue
            lower = [other for other in members if other.priority < job.priority]
            candidates = _candidates(lower, TaskStatus.Bound, TaskStatus.Running)
            search = _Search("gangpreempt", "gang_preemptable", candidates, _last_job_first(session, lower))
            _evict_for(session, job, planner, search)


def gangreclaim(session: Session) -> None:
    plugins = session.plugins
    starving = session.valid_jobs(plugins.job_starving)
    turns = QueueTurns(session, starving)
    while turns:
        queue = turns.pop()
        if plugins.overused(queue) is not None:
            continue
        lenders = {name for name, other in session.queues.items() if other.reclaimable and other is not queue}
        others = [job for job in session.jobs if job.group.queue in lenders and job.placed]
        for job in sorted(starving[queue.name], key=plugins.job_key):
            if not (planner := GangPlanner(session, job)).tasks:
                continue
            if not plugins.preemptive(planner.tasks):
                cause = f"with its {counted(len(planner.tasks), 'pending pod')}, its queue would be over its share"
                session.eviction_notes[job].append(f"gangreclaim evicts nothing for it: {cause}.")
                continue
            candidates, order = _candidates(others, TaskStatus.Running), _by_queue_and_roi(session, planner.tasks)
            _evict_for(session, job, planner, _Search("gangreclaim", "gang_reclaimable", candidates, order))


def _candidates(jobs: list[Job], *statuses: TaskStatus) -> list[Task]:
    tasks = (task for job in jobs if job.preemptable for task in job.tasks.values())
    return [task for task in tasks if task.status in statuses and task.preemptable]


def _last_job_first(session: Session, jobs: list[Job]) -> Callable[[Bundle], tuple[Any, ...]]:
    ranks = {job: rank for rank, job in enumerate(sorted(jobs, key=session.plugins.job_key, reverse=True))}
    return lambda bundle: (ranks[bundle.job],)


def _by_queue_and_roi(session: Session, tasks: list[Task]) -> Callable[[Bundle], tuple[Any, ...]]:
    own, need = session.queues[tasks[0].job.group.queue], summed(task.amount for task in tasks)
    keys = {
        queue.name: ([key(queue, own) for _, key in session.plugins.hooks["victim_queue_key"]], -rank)
        for rank, queue in enumerate(session.sorted_queues(session.queues))
    }
    return lambda bundle: (keys[bundle.job.group.queue], -bundle.roi(need), bundle.job.sort_name)


def _evict_for(session: Session, job: Job, planner: GangPlanner, search: _Search) -> None:
    """Carry out the plan of the first domain that has one, or else note why there is none."""
    arguments, where = session.config.configurations.get(search.action, {}), session.state.where
    # The trials are not logged, yet they leave attempts, and the pending tasks in another order.
    session.cache.touch({job})
    allows_whole = arguments.get("allowWholeBundle", True)
    candidates = [task for task in search.candidates if task.pod.key in where]
    rows = np.array([where[task.pod.key] for task in candidates], np.intp)
    offers: list[tuple[HyperNode, list[Bundle], str]] = []
    domains = planner.domains(arguments.get("maxDomains", MAX_DOMAINS))
    for domain in domains:
        local = [candidates[index] for index in domain.nodes[rows].nonzero()[0].tolist()]
        bundles, rule = _bundles(session, planner.tasks[0], local, search)
        if bundles := [bundle for bundle in bundles if allows_whole or not bundle.whole]:
            offers.append((domain, bundles, rule))
            if plan := planner.plan(domain, bundles, whole_tiers=False):
                _carry_out(session, plan, search.action, rule)
                return
    for domain, bundles, rule in offers if planner.was_cut else ():
        if plan := planner.plan(domain, bundles, whole_tiers=True):
            _carry_out(session, plan, search.action, rule)
            return
    cause = _cause(planner, offers, allows_whole) if domains else "no HyperNode that it may use is large enough"
    session.eviction_notes[job].append(f"{search.action} evicts nothing for it: {cause}.")


def _bundles(session: Session, task: Task, candidates: list[Task], search: _Search) -> tuple[list[Bundle], str]:
    """The bundles that the plugins allow, in order, and those plugins' names. Mirrors `selectDomainBundles`."""
    by_job = defaultdict(list)
    for candidate in candidates:
        by_job[candidate.job].append(candidate)
    bundles = [bundle for job, tasks in by_job.items() for bundle in job_bundles(job, tasks, session.selection.ties)]
    bundles.sort(key=lambda bundle: (bundle.whole, search.order(bundle)))
    ordered = [victim for bundle in bundles for victim in bundle.tasks]
    allowed, rule = session.plugins.victims(search.hook, task, ordered)
    return allowed_bundles(bundles, set(allowed)), rule


def _carry_out(session: Session, plan: Plan, action: str, rule: str) -> None:
    """A victim is said to make room for a task that goes to its node or, if none does, for the job's first."""
    statement, first = session.statement(), next(iter(plan.rows))
    arriving = {row: task for task, row in reversed(plan.rows.items())}
    for bundle in plan.bundles:
        kind = "a whole bundle, which breaks its gang" if bundle.whole else "a safe bundle"
        for victim in bundle.tasks:
            by = arriving.get(session.state.where[victim.pod.key], first)
            statement.evict(victim, action=action, by=by.pod.key, rule=f"{rule}; in {kind}")
    for task, row in plan.rows.items():
        pipeline(session, statement, task, row, evicted=True)
    statement.commit()


def _cause(planner: GangPlanner, offers: list[tuple[HyperNode, list[Bundle], str]], allows_whole: bool) -> str:
    limit = "" if allows_whole else " without breaking a gang"
    if not offers:
        return f"there is no pod that it may evict{limit}"
    counts = {domain.name: sum(len(bundle.tasks) for bundle in bundles) for domain, bundles, _ in offers}
    name = max(counts, key=counts.__getitem__)
    place = "" if name == TOP else f" in the HyperNode {name}"
    victims, pending = counted(counts[name], "pod"), counted(len(planner.tasks), "pending pod")
    return f"evicting the {victims} that it may take{place}{limit} would not let its {pending} start"
