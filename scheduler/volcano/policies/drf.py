from scheduler.volcano.amounts import Amount, add, dominant_share
from scheduler.volcano.jobs import Job, Task
from scheduler.volcano.policies.base import Policy

_SAME_SHARE = 1e-6


class DominantResourceFairness(Policy):
    """The job with the smallest share of the cluster, in the resource that it has most of, goes first."""

    def job_key(self, job: Job) -> float:
        return dominant_share(job.held, self.opening.total) if job.held else 0.0

    def preempt_victims(self, task: Task, candidates: list[Task]) -> list[Task]:
        total = self.opening.total
        gained = dominant_share(add(dict(task.job.held), task.amount), total)
        left: dict[Job, Amount] = {}
        return [
            each
            for each in candidates
            if dominant_share(add(left.setdefault(each.job, dict(each.job.held)), each.amount, -1), total)
            >= gained - _SAME_SHARE
        ]
