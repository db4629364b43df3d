from collections import Counter

from scheduler.model.words import counted
from scheduler.volcano.jobs import Hold, Job, Status, Task
from scheduler.volcano.policies.base import Policy


class Gang(Policy):
    """A job starts with at least minMember pods, or not at all."""

    def job_key(self, job: Job) -> float:
        return job.is_ready

    def invalid(self, job: Job) -> Hold | None:
        if minimums := job.role_minimums:
            roles = Counter(task.role for task in job.tasks.values() if task.status < Status.Failed)
            for role, minimum in minimums.items():
                if roles[role] < minimum:
                    arithmetic = f"Its role {role} has {roles[role]} pods, and needs {minimum}."
                    return Hold("Not enough valid pods of each task for gang-scheduling", arithmetic)
        valid, minimum = sum(job.counts[: Status.Failed]), job.group.min_member
        if valid < minimum:
            words = f"Not enough valid tasks for gang-scheduling, valid: {valid}, min: {minimum}"
            return Hold(words, f"It needs {counted(minimum, 'pod')} neither failed nor terminating, and has {valid}.")
        return None

    def ready(self, job: Job) -> bool:
        if not job.is_ready or not job.group.min_task_member:
            return job.is_ready
        return all(job.ready_roles[role] >= each for role, each in job.role_minimums.items())

    def pipelined(self, job: Job) -> bool:
        return job.ready + job.excused + job.pipelined >= job.group.min_member and all(
            job.ready_roles[role] + job.pipelined_roles[role] >= each for role, each in job.role_minimums.items()
        )

    def starving(self, job: Job) -> bool:
        return job.ready + job.pipelined < job.group.min_member

    def preempt_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        taken: Counter[Job] = Counter()
        victims = []
        for each in candidates:
            if each.job.ready - taken[each.job] > each.job.group.min_member:
                taken[each.job] += 1
                victims.append(each)
        return victims

    reclaim_victims = preempt_victims
