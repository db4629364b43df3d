"""The enqueue action: admits PodGroups, so that their pods may be created and placed. Mirrors `enqueue.go`."""

from collections import defaultdict

from scheduler.schedulers.volcano.session import Session


def enqueue(session: Session) -> None:
    plugins = session.plugins
    waiting = defaultdict(list)
    for job in session.jobs:
        if job.group.phase == "Pending":
            waiting[job.group.queue].append(job)
    # Admission changes no queue's share, so each queue's jobs are all tried before the next queue's.
    for queue in session.sorted_queues(waiting):
        for job in sorted(waiting[queue.name], key=plugins.job_key):
            job.wait_reason = None if job.group.min_resources is None else plugins.job_enqueueable(job)
            if job.wait_reason is None:
                plugins.job_enqueued(job)
                session.set_phase(job, "Inqueue")
