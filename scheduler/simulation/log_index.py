"""A run's log as columns, in which one pod's steps are found without a pass over the others'."""

from bisect import bisect_right
from collections.abc import Iterator
from math import isnan
from operator import itemgetter

import numpy as np
from msgspec import Struct

from scheduler.model.log import Log, Narrowing, Op

_DECISIONS = (Op.BIND, Op.PIPELINE, Op.FAIL)
_OUTCOMES = (Op.UNBIND, Op.START, Op.DELETE)
NOT_CHANGES = (Op.CYCLE, Op.FAIL)
"""The steps that move no pod. How many of them a run logs differs between releases."""


class Decision(Struct, frozen=True, kw_only=True):
    """What the log says of one search for a pod's node."""

    index: int
    changes: int
    """How many of the steps before it moved a pod."""
    op: Op
    key: str
    """The key in its step, which is empty if all the waiting pods failed there again."""
    row: int
    start: int
    total: float | None
    narrowings: list[Narrowing]
    at: float
    undone: bool
    """Whether the pod was given the node, but not bound."""


class LogIndex:
    def __init__(self, log: Log) -> None:
        steps, count = log.steps, len(log.steps)
        self.keys = list(dict.fromkeys(map(itemgetter(1), steps)))
        self._numbers = {key: number for number, key in enumerate(self.keys)}
        self.ops = np.fromiter(map(itemgetter(0), steps), np.int8, count)
        self.pods = np.fromiter(map(self._numbers.__getitem__, map(itemgetter(1), steps)), np.int32, count)
        """Each step's pod, as its place in `keys`."""
        self.rows = np.fromiter(map(itemgetter(2), steps), np.int32, count)
        self._starts = np.fromiter(map(itemgetter(3), steps), np.int64, count)
        self._totals = np.array(list(map(itemgetter(4), steps)), float)
        self._retries = np.flatnonzero((self.ops == Op.FAIL) & (self.pods == self._numbers.get("", -1)))
        self._narrowings = log.narrowings
        self._cycle_starts, self._cycle_times = [first for first, _ in log.times], [time for _, time in log.times]

    def __len__(self) -> int:
        return len(self.ops)

    def keys_with(self, op: Op) -> list[str]:
        """The pod of each step of this kind."""
        return [self.keys[number] for number in self.pods[self.ops == op].tolist()]

    def steps_of(self, pod: str) -> list[tuple[int, Op, int]]:
        """The index, operation and row of each of the pod's steps."""
        own = np.flatnonzero(self.pods == self._numbers.get(pod, -1))
        return list(zip(own.tolist(), map(Op, self.ops[own].tolist()), self.rows[own].tolist(), strict=True))

    def steps_by(self, at: float | None) -> int:
        """How many steps precede the first cycle after `at` seconds."""
        cycle = len(self._cycle_times) if at is None else bisect_right(self._cycle_times, at)
        return self._cycle_starts[cycle] if cycle < len(self._cycle_starts) else len(self)

    def last_decision(self, pod: str, at: float | None) -> Decision | None:
        """The last decision by then on the latest pod of this name."""
        own, end, marks = self.steps_of(pod), self.steps_by(at), (*_DECISIONS, Op.CREATE, Op.REFUSE)
        last = next((step for step in reversed(own) if step[0] < end and step[1] in marks), None)
        if last is None or last[1] not in _DECISIONS:
            return None
        index, op, row = last
        if op is Op.FAIL:
            deleted = next((position for position, later, _ in own if position > index and later is Op.DELETE), end)
            index = int(self._retries[self._retries < min(deleted, end)].max(initial=index))
        outcome = next((later for position, later, _ in own if position > index and later in _OUTCOMES), None)
        cycles, total = bisect_right(self._cycle_starts, index), float(self._totals[index])
        return Decision(
            index=index,
            changes=int(np.count_nonzero(~np.isin(self.ops[:index], NOT_CHANGES))),
            op=op,
            key=self.keys[self.pods[index]],
            row=row,
            start=int(self._starts[index]),
            total=None if isnan(total) else total,
            narrowings=self._narrowings.get(index, []),
            at=self._cycle_times[cycles - 1] if cycles else 0.0,
            undone=op is Op.PIPELINE or outcome is Op.UNBIND,
        )

    def evictions(self, pod: str, at: float | None) -> Iterator[tuple[int, int]]:
        """For each eviction of the pod that was carried out by then, the index of its deletion, and the row."""
        end, evicted_from = self.steps_by(at), None
        for index, op, row in self.steps_of(pod):
            if op in (Op.EVICT, Op.RESTORE):
                evicted_from = row if op is Op.EVICT else None
            elif op is Op.DELETE and evicted_from is not None and index < end:
                yield index, evicted_from
                evicted_from = None
