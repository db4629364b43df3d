"""Admitting groups, so that their pods may be made and placed."""

from collections import defaultdict

from scheduler.volcano.session import Session


def enqueue(session: Session) -> None:
    council = session.council
    waiting = defaultdict(list)
    for job in session.jobs:
        if job.group.phase == "Pending":
            waiting[job.group.queue].append(job)
    # Admission changes no share, so the best queue offers all of its groups before the next.
    for queue in session.in_order(waiting):
        for job in sorted(waiting[queue.name], key=council.job_key):
            job.hold = None if job.group.min_resources is None else council.refuses_admission(job)
            if not job.hold:
                council.tell("admitted", job)
                session.set_phase(job, "Inqueue")
