from collections import Counter

from scheduler.model.words import counted
from scheduler.schedulers.volcano.jobs import Job, SubJob, Task, TaskStatus, WaitReason
from scheduler.schedulers.volcano.plugins.base import SessionPlugin


class GangPlugin(SessionPlugin):
    """A job starts with at least `minMember` tasks, or not at all. Mirrors `gang.go`."""

    def job_key(self, job: Job) -> float:
        return job.is_ready

    def job_valid(self, job: Job) -> WaitReason | None:
        if minimums := job.role_minimums:
            roles = Counter(task.role for task in job.tasks.values() if task.status < TaskStatus.Failed)
            for role, minimum in minimums.items():
                if roles[role] < minimum:
                    arithmetic = f"Its role {role} has {roles[role]} pods, and needs {minimum}."
                    return WaitReason("Not enough valid pods of each task for gang-scheduling", arithmetic)
        if job.group.sub_group_policies:
            for name, count in job.lacking_sub_jobs(lambda _: True).items():
                arithmetic = f"Its policy {name} has {counted(count, 'subgroup')}, and needs {job.min_sub_jobs[name]}."
                return WaitReason("Not enough valid subGroups of each task for gang-scheduling", arithmetic)
        valid, minimum = sum(job.counts[: TaskStatus.Failed]), job.group.min_member
        if valid < minimum:
            arithmetic = f"It needs {counted(minimum, 'pod')} neither failed nor terminating, and has {valid}."
            return WaitReason(f"Not enough valid tasks for gang-scheduling, valid: {valid}, min: {minimum}", arithmetic)
        return None

    def job_ready(self, job: Job) -> bool:
        if job.group.sub_group_policies and job.is_ready and job.lacking_sub_jobs(self.sub_job_ready):
            return False
        if not job.is_ready or not job.group.min_task_member:
            return job.is_ready
        return all(job.ready_roles[role] >= count for role, count in job.role_minimums.items())

    def job_pipelined(self, job: Job) -> bool:
        if job.group.sub_group_policies and job.lacking_sub_jobs(self.sub_job_pipelined):
            return False
        return job.is_pipelined and all(
            job.ready_roles[role] + job.pipelined_roles[role] >= count for role, count in job.role_minimums.items()
        )

    def sub_job_key(self, sub_job: SubJob) -> float:
        return sub_job.is_ready

    def sub_job_ready(self, sub_job: SubJob) -> bool:
        return sub_job.is_ready

    def sub_job_pipelined(self, sub_job: SubJob) -> bool:
        return sub_job.is_pipelined

    def job_starving(self, job: Job) -> bool:
        return job.ready + job.pipelined < job.group.min_member

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        taken: Counter[Job] = Counter()
        victims = []
        for candidate in candidates:
            if candidate.job.ready - taken[candidate.job] > candidate.job.group.min_member:
                taken[candidate.job] += 1
                victims.append(candidate)
        return victims

    reclaimable = preemptable

    def victim_level(self, victim: Task) -> float:
        return victim.job.ready - victim.job.group.min_member

    def least_victim_level(self, task: Task) -> float:
        return 1

    def gang_preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        """All of them, since the action's bundles look after the gangs."""
        return candidates

    gang_reclaimable = gang_preemptable
