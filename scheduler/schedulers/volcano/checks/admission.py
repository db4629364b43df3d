"""Admitted PodGroups that have no pods, yet keep others from being admitted."""

from collections.abc import Iterator
from dataclasses import replace

from scheduler.findings.base import finding
from scheduler.findings.cures import cure_by_scenario, diff_of
from scheduler.framework.finished_run import FinishedRun
from scheduler.model.result import Finding
from scheduler.model.words import listed
from scheduler.schedulers.volcano.amounts import describe, summed
from scheduler.schedulers.volcano.jobs import Job
from scheduler.schedulers.volcano.queue_totals import QueueTotals
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.session_plugins import SessionPlugins


def stale_groups(run: FinishedRun, session: Session) -> Iterator[Finding]:
    waiting = [job for job in session.jobs if job.group.phase == "Pending" and job.wait_reason]
    empty = (job for job in session.jobs if not job.group.uncreated_pods and len(job.tasks) == job.finished)
    podless = [job for job in empty if any(job.inqueue(less_allocated=True).values())]
    if not waiting or not podless:
        return
    # A group that this run admitted may only be waiting for its controller, which is not simulated.
    admitted = {group.key for group in run.state.cluster.groups if group.phase != "Pending"}
    stale = [job for job in podless if job.group.key in admitted]
    if stale and (freed := _admitted_without(session, stale, waiting)):
        yield _stale_finding(session, stale, freed)
    elif stale:
        queues = {"", *(job.group.queue for job in stale)}
        sharing = [job for job in waiting if job.wait_reason and job.wait_reason.queue in queues]
        if freed := _admitted_without(session, podless, sharing):
            yield _stale_finding(session, stale, freed, alone=False)


def _admitted_without(session: Session, gone: list[Job], waiting: list[Job]) -> list[Job]:
    """The `waiting` jobs that enqueue would admit if the `gone` jobs were deleted."""
    absent = set(gone)
    jobs = [job for job in session.jobs if job not in absent]
    info = replace(session.info, jobs=jobs, totals=QueueTotals(jobs).by_queue())
    plugins, freed = SessionPlugins(info), []
    for job in sorted(waiting, key=lambda job: (plugins.queue_key(info.queues[job.group.queue]), plugins.job_key(job))):
        if plugins.job_enqueueable(job) is None:
            plugins.job_enqueued(job)
            freed.append(job)
    return freed


def _stale_finding(session: Session, stale: list[Job], freed: list[Job], *, alone: bool = True) -> Finding:
    """If not `alone`, the waiting jobs also need what is reserved for groups that this run admitted."""
    queues = {job.group.queue for job in freed}
    near = [job for job in stale if job.group.queue in queues]
    if 0 < len(near) < len(stale) and len(_admitted_without(session, near, freed)) == len(freed):
        stale = near
    names, held = [job.group.key for job in stale], summed(job.inqueue(less_allocated=True) for job in stale)
    amounts = listed(describe(held | {"pods": 0}))
    others = [job.group.key for job in freed]
    subject = f"The PodGroup {names[0]} is" if len(names) == 1 else f"The PodGroups {listed(names)} are"
    effect = f"and without that it would admit {listed(others)}"
    if not alone:
        effect = f"which counts against {listed(others)}, though freeing it alone would not be enough"
    message = f"{subject} admitted, with no pods. Volcano still sets {amounts or 'room'} aside, {effect}."
    diff = ""
    for key in names[:10]:
        namespace, _, name = key.partition("/")
        diff += diff_of(key, {"kind": "PodGroup", "metadata": {"name": name, "namespace": namespace}}, {})
    summary = f"Delete {listed(names)}, if no controller is about to make pods there."
    cure = cure_by_scenario(summary, diff, remove_groups=names)
    return finding("stale-podgroup", "warning" if alone else "note", message, [*names, *others], cure)
