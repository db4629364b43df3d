"""The completion indexes of an Indexed Job, as pkg/controller/job/indexed_job_utils.go keeps them."""

import heapq
import re
from collections import deque
from collections.abc import Iterable, Iterator
from math import inf

from msgspec.structs import replace

from scheduler.formats.objects.templates import replace_template
from scheduler.model.pods import Pod

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_FAILURES = "batch.kubernetes.io/job-index-failure-count"
_IGNORED = "batch.kubernetes.io/job-index-ignored-failure-count"
_INTERVAL = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


def completion_index(pod: Pod) -> int | None:
    if (planned := _planned_index(pod)) is not None:
        return planned
    return _number(pod.annotations.get(COMPLETION_INDEX) or pod.template.labels.get(COMPLETION_INDEX, ""))


def earlier_failures(pod: Pod) -> tuple[int, int]:
    """How often the pod's index failed before it: the failures that count, and those that a rule ignored."""
    if _planned_index(pod) is not None:
        return 0, 0
    return _number(pod.annotations.get(_FAILURES, "")) or 0, _number(pod.annotations.get(_IGNORED, "")) or 0


def parse_indexes(text: str) -> list[range]:
    """Read a list such as `1,3-5`. Like `parseIndexesFromString`, this skips a part that is not an interval."""
    matches = filter(None, map(_INTERVAL.fullmatch, text.split(",")))
    return [range(int(match[1]), int(match[2] or match[1]) + 1) for match in matches]


def outside(indexes: Iterable[int], intervals: Iterable[range]) -> Iterator[int]:
    """In rising order, the indexes that are in none of the intervals."""
    ahead = sorted(intervals, key=lambda interval: -interval.start)
    for index in sorted(indexes):
        while ahead and ahead[-1].stop <= index:
            ahead.pop()
        if not ahead or index < ahead[-1].start:
            yield index


class Indexes:
    """The indexes that still need a pod, and the backoff of each under `backoffLimitPerIndex`."""

    def __init__(self, completions: int, taken: Iterable[range]) -> None:
        """`taken` are the indexes that have ended or have a pod."""
        self._unseen = deque(filter(None, _gaps(taken, completions)))
        """The intervals of the indexes that have never had a pod, in rising order."""
        self._pending: list[int] = []
        """A heap of the indexes that lost their pod, and of some from `_unseen`."""
        self._spare: set[int] = set()
        """Those of `_pending` that came from `_unseen`."""
        self._failures: dict[int, tuple[int, int]] = {}
        self._retry_at: dict[int, float] = {}

    def release(self, index: int) -> None:
        """The index has lost its pod, and needs another."""
        heapq.heappush(self._pending, index)

    def back_off(self, index: int, failures: tuple[int, int], until: float) -> None:
        self._failures[index], self._retry_at[index] = failures, until

    def take(self, count: int, now: float) -> tuple[list[int], float]:
        """Of the lowest `count` indexes, those that may start now, and when the next of the others may.

        An index that backs off keeps its place among them, so no higher one starts in its stead.
        """
        while self._unseen and len(self._spare) < count:
            interval = self._unseen.popleft()
            if rest := interval[1:]:
                self._unseen.appendleft(rest)
            index = interval.start
            self._spare.add(index)
            heapq.heappush(self._pending, index)
        due, soonest = [], inf
        for index in [heapq.heappop(self._pending) for _ in range(min(count, len(self._pending)))]:
            if round((retry_at := self._retry_at.get(index, now)) - now, 3) > 0:
                soonest = min(soonest, retry_at)
                self.release(index)
            else:
                self._spare.discard(index)
                due.append(index)
        return due, soonest

    def label(self, pod: Pod, index: int) -> Pod:
        """Give a new pod its index, and the count of that index's failures."""
        failures, ignored = self._failures.get(index, (0, 0))
        own = {COMPLETION_INDEX: str(index), _FAILURES: str(failures), _IGNORED: str(ignored)}
        template = pod.template
        # Pods that are made from a manifest have the label only if they select by it, so that they share a template.
        if COMPLETION_INDEX in template.labels:
            template = replace_template(template, labels={**template.labels, COMPLETION_INDEX: str(index)})
        return replace(pod, template=template, annotations={**pod.annotations, **own})


def _gaps(taken: Iterable[range], completions: int) -> Iterator[range]:
    start = 0
    for interval in sorted(taken, key=lambda interval: interval.start):
        yield range(start, min(interval.start, completions))
        start = max(start, interval.stop)
    yield range(start, completions)


def _planned_index(pod: Pod) -> int | None:
    """A new Job's first pods are named `JOB-INDEX`. A real pod's name has a random end after that."""
    job, _, end = pod.name.rpartition("-")
    return _number(end) if pod.template.owner and job == pod.template.owner.name else None


def _number(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 10 else None
