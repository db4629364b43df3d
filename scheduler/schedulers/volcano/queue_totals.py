"""What each queue's jobs hold and ask for, kept up to date job by job."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from scheduler.schedulers.volcano.amounts import Amount, add, amount_of, excess
from scheduler.schedulers.volcano.jobs import Job


class Totals(NamedTuple):
    """Of one job, or summed over one queue's own jobs. The amounts are shared, so never write to one."""

    allocated: Amount = {}
    elastic: Amount = {}
    """What is allocated above the jobs' minimum resources."""
    inqueue: Amount = {}
    """What admitted jobs still lack of their minimum resources."""
    promised: Amount = {}
    """`inqueue` as `overcommit` counts it: in full, until the job runs."""
    pending: Amount = {}
    uncreated: Amount = {}
    """The demand of the pods that await their job's admission."""

    @classmethod
    def of(cls, job: Job) -> "Totals":
        allocated, pending = dict(job.allocated), job.pending_amount()
        uncreated: Amount = {}
        if pods := job.group.uncreated_pods:
            for template, count in Counter(pod.template for pod in pods).items():
                add(uncreated, amount_of(template.demand), count)
        if job.group.min_resources is None:
            return cls(allocated, allocated, {}, {}, pending, uncreated)
        inqueue = job.inqueue(less_allocated=True)
        promised = job.inqueue(less_allocated=False) if job.group.phase == "Inqueue" else inqueue
        return cls(allocated, excess(allocated, job.minimum), inqueue, promised, pending, uncreated)


class QueueTotals:
    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self._counted: dict[Job, tuple[str, Totals]] = {}
        self._jobs: Counter[str] = Counter()
        # Sums of whole numbers are exact, so a job that has gone leaves no rounding error behind.
        self._sums: dict[str, list[dict[str, int]]] = {}
        self._stale: set[str] = set()
        self._by_queue: dict[str, Totals] = {}
        for job in jobs:
            self.count(job)

    def count(self, job: Job) -> None:
        """Count the job as it is, in place of how it was last counted."""
        queue, totals = job.group.queue, Totals.of(job)
        counted_in, before = self._counted.get(job, (None, _NOTHING))
        if counted_in != queue:
            self.remove(job)
            self._jobs[queue] += 1
            before = _NOTHING
        elif before == totals:
            return
        self._counted[job] = queue, totals
        self._move(queue, before, totals)

    def remove(self, job: Job) -> None:
        if job in self._counted:
            queue, before = self._counted.pop(job)
            self._jobs[queue] -= 1
            self._move(queue, before, _NOTHING)

    def by_queue(self) -> dict[str, Totals]:
        """The totals of each queue that has jobs. Later counts do not change what is returned."""
        if self._stale:
            self._by_queue = dict(self._by_queue)
            for queue in sorted(self._stale):
                sums = ({name: float(value) for name, value in part.items()} for part in self._sums[queue])
                self._by_queue[queue] = Totals(*sums)
                if not self._jobs[queue]:
                    del self._by_queue[queue]
            self._stale.clear()
        return self._by_queue

    def _move(self, queue: str, before: Totals, after: Totals) -> None:
        self._stale.add(queue)
        if queue not in self._sums:
            self._sums[queue] = [{} for _ in Totals._fields]
        for sums, old, new in zip(self._sums[queue], before, after, strict=True):
            if old != new:
                for name, value in old.items():
                    sums[name] -= int(value)
                for name, value in new.items():
                    sums[name] = sums.get(name, 0) + int(value)


_NOTHING = Totals()
