import math
from functools import lru_cache

from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.volcano.jobs import Job
from scheduler.volcano.policies.base import Policy

_KEY = "sla-waiting-time"


class ServiceLevel(Policy):
    """Earlier deadlines go first, and a job past its own is admitted and keeps whatever room it gets."""

    def job_key(self, job: Job) -> float:
        annotations = job.group.annotations
        texts = (annotations.get(f"volcano.sh/{_KEY}"), annotations.get(_KEY), self.plugin.arguments.get(_KEY))
        return job.group.created + next(filter(None, (_seconds(str(each)) for each in texts if each)), math.inf)

    def admits(self, job: Job) -> bool | None:
        return self.pipelined(job)

    def pipelined(self, job: Job) -> bool | None:
        return True if self.opening.now >= self.job_key(job) else None

    def wakes_at(self) -> float | None:
        waiting = (job for job in self.opening.jobs if job.pending or job.group.phase == "Pending")
        return min((each for each in map(self.job_key, waiting) if self.opening.now < each < math.inf), default=None)


@lru_cache(256)
def _seconds(text: str) -> float:
    """0 for a wait that Volcano ignores."""
    try:
        return max(parse_duration(text), 0.0)
    except InputError:
        return 0.0
