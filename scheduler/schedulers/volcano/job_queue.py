"""The priority queue from which allocate takes one queue's jobs."""

import heapq
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from scheduler.schedulers.volcano.waiting_jobs import WaitingJob


class JobQueue:
    """The jobs come sorted, so only those that are pushed back after a turn need a heap."""

    def __init__(self, in_order: Iterable[WaitingJob]) -> None:
        self._untried = deque(in_order)
        self._pushed: list[tuple[tuple[Any, ...], WaitingJob]] = []

    def __bool__(self) -> bool:
        return bool(self._untried or self._pushed)

    def __iter__(self) -> Iterator[WaitingJob]:
        """In no particular order."""
        return chain(self._untried, (waiting for _, waiting in self._pushed))

    def push(self, key: tuple[Any, ...], waiting: WaitingJob) -> None:
        heapq.heappush(self._pushed, (key, waiting))

    def pop(self) -> WaitingJob:
        if self._untried and (not self._pushed or self._untried[0].key < self._pushed[0][0]):
            return self._untried.popleft()
        return heapq.heappop(self._pushed)[1]
