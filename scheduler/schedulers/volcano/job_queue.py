"""The priority queue from which an action takes one queue's jobs."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

from scheduler.schedulers.volcano.waiting_jobs import JOB_ORDER, WaitingJob


class JobQueue:
    """Merges sorted lists of jobs, which it does not change. What is left of a list can be set aside at no cost."""

    def __init__(self, lists: Iterable[list[WaitingJob]]) -> None:
        self._heads = [(jobs[0].key, 0, jobs) for jobs in lists if jobs]
        heapq.heapify(self._heads)
        self._jobs: list[WaitingJob] = []
        """The list of the job that was popped last. It is not among the heads."""
        self._next = 0
        self._key: tuple[Any, ...] = ()
        self._aside: list[tuple[list[WaitingJob], int]] = []

    def __bool__(self) -> bool:
        return bool(self._heads) or self._next < len(self._jobs)

    def push(self, key: tuple[Any, ...], waiting: WaitingJob) -> None:
        heapq.heappush(self._heads, (key, 0, [waiting]))

    def pop(self) -> WaitingJob:
        jobs, index = self._jobs, self._next
        if index >= len(jobs):
            self._key, index, jobs = heapq.heappop(self._heads)
        else:
            self._key, index, jobs = heapq.heappushpop(self._heads, (jobs[index].key, index, jobs))
        self._jobs, self._next = jobs, index + 1
        return jobs[index]

    def set_aside(self) -> None:
        """Pass over the job that was popped last and the rest of its list, until `resume`."""
        self._aside.append((self._jobs, self._next - 1))
        self._jobs = []

    def resume(self, *, takes_back: bool = True) -> list[list[WaitingJob]]:
        """Take back the jobs that come after the one popped last. Return the others of each list that was aside."""
        passed = []
        for jobs, first in self._aside:
            end = bisect_left(jobs, self._key, first + 1, key=JOB_ORDER) if takes_back else len(jobs)
            passed.append(jobs[first:end])
            if end < len(jobs):
                heapq.heappush(self._heads, (jobs[end].key, end, jobs))
        self._aside.clear()
        return passed

    def rest(self) -> list[list[WaitingJob]]:
        """The jobs that have not been popped, in no particular order."""
        return [self._jobs[self._next :], *(jobs[index:] for _, index, jobs in self._heads)]
