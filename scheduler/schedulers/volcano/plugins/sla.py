import math
from functools import lru_cache

from scheduler.errors import InputError
from scheduler.model.durations import parse_duration
from scheduler.schedulers.volcano.jobs import Job
from scheduler.schedulers.volcano.plugins.base import SessionPlugin

_KEY = "sla-waiting-time"


class SlaPlugin(SessionPlugin):
    """Earlier deadlines go first. An overdue job is admitted, and may hold any room it gets. Mirrors `sla.go`."""

    def job_key(self, job: Job) -> float:
        annotations = job.group.annotations
        texts = (annotations.get(f"volcano.sh/{_KEY}"), annotations.get(_KEY), self.option.arguments.get(_KEY))
        return job.group.created + next(filter(None, (_seconds(str(text)) for text in texts if text)), math.inf)

    def job_enqueueable(self, job: Job) -> bool | None:
        return self.job_pipelined(job)

    def job_pipelined(self, job: Job) -> bool | None:
        return True if self.info.now >= self.job_key(job) else None

    def wakes_at(self) -> float | None:
        waiting = (job for job in self.info.jobs if job.pending or job.group.phase == "Pending")
        return min((time for time in map(self.job_key, waiting) if self.info.now < time < math.inf), default=None)


@lru_cache(256)
def _seconds(text: str) -> float:
    """The waiting time in seconds, or 0 for a value that Volcano ignores."""
    try:
        return max(parse_duration(text), 0.0)
    except InputError:
        return 0.0
