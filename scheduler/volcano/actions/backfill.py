"""Placing pods that ask for nothing. Neither room nor queue limits apply."""

from scheduler.volcano.jobs import Hold, Status
from scheduler.volcano.session import Session
from scheduler.volcano.statement import dispatch, release


def backfill(session: Session) -> None:
    council = session.council
    jobs = session.valid_jobs(lambda job: job.excused or job.pipelined)
    for job in (job for members in jobs.values() for job in members if job.pipelined):
        for task in job.tasks.values():
            if task.best_effort and task.status is Status.Pipelined:
                release(task, session.state, council)
    ordered = [job for queue in session.in_order(jobs) for job in sorted(jobs[queue.name], key=council.job_key)]
    for job in ordered:
        for task in council.in_order(t for t in job.pending.values() if t.best_effort and not t.pod.template.gates):
            found = session.search.find(task)
            if isinstance(found, Hold):
                job.fail(task, found)
                continue
            session.statement().place(task, found)
            if council.all_agree("ready", job):
                for key in [key for key in job.attempts if job.tasks[key].status is Status.Allocated]:
                    dispatch(job.tasks[key])
