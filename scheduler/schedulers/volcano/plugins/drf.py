from scheduler.schedulers.volcano.amounts import Amount, add, dominant_share
from scheduler.schedulers.volcano.jobs import Job, Task
from scheduler.schedulers.volcano.plugins.base import SessionPlugin

_SAME_SHARE = 1e-6


class DrfPlugin(SessionPlugin):
    """The job whose largest share of any resource is smallest goes first. Mirrors `drf.go`."""

    def job_key(self, job: Job) -> float:
        return dominant_share(job.allocated, self.info.total) if job.allocated else 0.0

    def preemptable(self, task: Task, candidates: list[Task]) -> list[Task]:
        total, least = self.info.total, self.least_victim_level(task)
        left: dict[Job, Amount] = {}
        victims = []
        for victim in candidates:
            remaining = add(left.setdefault(victim.job, dict(victim.job.allocated)), victim.amount, -1)
            if dominant_share(remaining, total) >= least:
                victims.append(victim)
        return victims

    def victim_level(self, victim: Task) -> float:
        return dominant_share(add(dict(victim.job.allocated), victim.amount, -1), self.info.total)

    def least_victim_level(self, task: Task) -> float:
        return dominant_share(add(dict(task.job.allocated), task.amount), self.info.total) - _SAME_SHARE
