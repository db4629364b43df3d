"""Admitted PodGroups that have no pods, and keep others from being admitted."""

from collections.abc import Iterator
from dataclasses import replace

from scheduler.diagnosis.cures import by_scenario, diff_of
from scheduler.diagnosis.survey import Survey, finding, listed
from scheduler.model.result import Finding
from scheduler.volcano.amounts import summed, written
from scheduler.volcano.council import Council
from scheduler.volcano.jobs import Job, Status
from scheduler.volcano.session import Session


def stale_groups(survey: Survey, session: Session) -> Iterator[Finding]:
    waiting = [job for job in session.jobs if job.group.phase == "Pending" and job.hold]
    podless = [job for job in session.jobs if _has_no_pods(job) and any(job.promised(less_held=True).values())]
    if not waiting or not podless:
        return
    # One that this very run admitted may only be waiting for its controller, which does not run here.
    admitted = {group.key for group in survey.state.cluster.groups if group.phase != "Pending"}
    stale = [job for job in podless if job.group.key in admitted]
    if stale and (freed := _admitted_without(session, stale, waiting)):
        yield _found(session, stale, freed)
    elif stale:
        queues = {"", *(job.group.queue for job in stale)}
        sharing = [job for job in waiting if job.hold and job.hold.queue in queues]
        if freed := _admitted_without(session, podless, sharing):
            yield _found(session, stale, freed, alone=False)


def _has_no_pods(job: Job) -> bool:
    return not job.group.unborn and len(job.tasks) == job.counts[Status.Succeeded] + job.counts[Status.Failed]


def _admitted_without(session: Session, gone: list[Job], waiting: list[Job]) -> list[Job]:
    """Ask the plugins again, in enqueue's order, as if those groups had been deleted."""
    absent = set(gone)
    opening = replace(session.opening, jobs=[job for job in session.jobs if job not in absent])
    council, freed = Council(session.config.tiers, opening), []
    for job in sorted(
        waiting, key=lambda job: (council.queue_key(session.queues[job.group.queue]), council.job_key(job))
    ):
        if not council.refuses_admission(job):
            council.tell("admitted", job)
            freed.append(job)
    return freed


def _found(session: Session, stale: list[Job], freed: list[Job], *, alone: bool = True) -> Finding:
    """Not `alone`: the waiting jobs also need what is set aside for groups that were admitted in this run."""
    queues = {job.group.queue for job in freed}
    near = [job for job in stale if job.group.queue in queues]
    if 0 < len(near) < len(stale) and len(_admitted_without(session, near, freed)) == len(freed):
        stale = near
    names, held = [job.group.key for job in stale], summed(job.promised(less_held=True) for job in stale)
    amounts = listed([f"{written(name, each)} {name}" for name, each in held.items() if each and name != "pods"])
    others = [job.group.key for job in freed]
    subject = f"The PodGroup {names[0]} is" if len(names) == 1 else f"The PodGroups {listed(names)} are"
    effect = f"and without that it would admit {listed(others)}"
    if not alone:
        effect = f"which counts against {listed(others)}, though freeing it alone would not be enough"
    message = f"{subject} admitted, with no pods. Volcano still sets {amounts or 'room'} aside, {effect}."
    diff = "".join(diff_of(job.group.key, _manifest(job), {}) for job in stale[:10])
    summary = f"Delete {listed(names)}, if no controller is about to make pods there."
    cure = by_scenario(summary, diff, remove_groups=names)
    return finding("stale-podgroup", "warning" if alone else "note", message, [*names, *others], cure)


def _manifest(job: Job) -> dict[str, object]:
    namespace, _, name = job.group.key.partition("/")
    return {"kind": "PodGroup", "metadata": {"name": name, "namespace": namespace}}
