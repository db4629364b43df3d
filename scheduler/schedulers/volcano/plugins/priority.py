from scheduler.schedulers.volcano.jobs import Job, SubJob, Task
from scheduler.schedulers.volcano.plugins.base import SessionPlugin


class PriorityPlugin(SessionPlugin):
    """Jobs and tasks of higher priority go first, and may preempt lower ones. Mirrors `priority.go`."""

    def job_key(self, job: Job) -> float:
        return -job.priority

    def sub_job_key(self, sub_job: SubJob) -> float:
        return -sub_job.priority

    def task_key(self, task: Task) -> float:
        return -task.priority

    def job_starving(self, job: Job) -> bool:
        return job.ready + job.pipelined < len(job.tasks)

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return [
            victim
            for victim in candidates
            if (victim.priority < task.priority if victim.job is task.job else victim.job.priority < task.job.priority)
        ]

    def victim_level(self, victim: Task) -> float:
        return -victim.job.priority

    def least_victim_level(self, task: Task) -> float:
        return 1 - task.job.priority

    def gang_preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return [victim for victim in candidates if victim.job.priority < task.job.priority]

    def gang_reclaimable(self, task: Task, candidates: list[Task]) -> list[Task]:
        return candidates
