from scheduler.volcano.jobs import Job, Task
from scheduler.volcano.policies.base import Policy


class Priority(Policy):
    """Higher jobs and pods go first, and may preempt lower ones."""

    def job_key(self, job: Job) -> float:
        return -job.priority

    def task_key(self, task: Task) -> float:
        return -task.priority

    def starving(self, job: Job) -> bool:
        return job.ready + job.pipelined < len(job.tasks)

    def preempt_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        return [
            each
            for each in candidates
            if (each.priority < task.priority if each.job is task.job else each.job.priority < task.job.priority)
        ]
