"""The backfill action: places best-effort tasks, ignoring free resources and queue limits. Mirrors `backfill.go`."""

from scheduler.schedulers.volcano.jobs import TaskStatus, WaitReason
from scheduler.schedulers.volcano.session import Session
from scheduler.schedulers.volcano.statement import dispatch, release


def backfill(session: Session) -> None:
    plugins = session.plugins
    jobs = session.valid_jobs(lambda job: job.pending_best_effort or job.pipelined, uniform=False)
    for job in (job for members in jobs.values() for job in members if job.pipelined):
        for task in job.tasks.values():
            if task.best_effort and task.status is TaskStatus.Pipelined:
                release(task, session.state, plugins)
    ordered = [job for queue in session.sorted_queues(jobs) for job in sorted(jobs[queue.name], key=plugins.job_key)]
    for job in ordered:
        tasks = (task for task in job.pending.values() if task.best_effort and not task.pod.template.gates)
        for task in plugins.sorted_tasks(tasks):
            found = session.selection.find(task)
            if isinstance(found, WaitReason):
                job.fail(task, found)
                continue
            session.statement().place(task, found)
            if plugins.job_ready(job):
                for key in [key for key in job.attempts if job.tasks[key].status is TaskStatus.Allocated]:
                    dispatch(job.tasks[key])
