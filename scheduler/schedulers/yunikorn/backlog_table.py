"""The columns of the backlog."""

from collections.abc import Collection, Sequence

import numpy as np

from scheduler.model.columns import Mask, Rows, Vector
from scheduler.schedulers.yunikorn.applications import Ask

# A row's asks, and its values in the order in which `Table` declares them.
Row = tuple[list[Ask], tuple[int, ...], tuple[float, ...], tuple[bool, ...]]


class Table:
    """A row stands for asks of one application that would all fail in the same way."""

    leaf: Rows
    """The number of its leaf in `Backlog`."""
    guarantee: Rows
    """The number of its leaf in `Cases`."""
    place: Rows
    """Its application's index among those of the leaf."""
    gate: Rows
    """The applications of one gate all may run, or none."""
    is_first: Rows
    """1 in one row of each application."""
    listed: Rows
    """The length of `Application.asks`, or 0 unless `is_first`."""
    case: Rows
    kind: Rows
    """The `id` of its representative template."""
    priority: Rows
    reserved: Rows
    obstacle: Rows
    """What refused it last."""
    count: Rows
    """The number of asks."""
    cursor: Rows
    """0 unless `is_first`."""
    attempts: Rows
    """Those that `History` still lacks."""
    preemption_changes: Rows

    reserves_at: Vector
    expires_at: Vector
    preempts_at: Vector
    preemption_tried: Vector
    """With `preemption_changes`, that of `Ask`."""

    due: Mask
    """Whether it waits for a visit. If not, it is skipped."""
    reserved_due: Mask
    """Whether the reserved pass has yet to reach it."""
    placement_sensitive: Mask
    would_preempt: Mask
    depends_on_others: Mask
    has_cancelled: Mask

    def __init__(self) -> None:
        self.asks: list[list[Ask]] = []
        self._integers = np.zeros((15, 16), np.intp)
        self._times = np.zeros((4, 16))
        self._flags = np.zeros((6, 16), bool)
        self.repeats: dict[int, Rows] = {}
        """Attempts by the number of decisions made when they failed, as in `Retries`."""
        self._name_columns()

    def __len__(self) -> int:
        return len(self.asks)

    def extend(self, rows: Sequence[Row]) -> None:
        start, end = len(self.asks), len(self.asks) + len(rows)
        while end > self._times.shape[1]:
            blocks = self._integers, self._times, self._flags
            self._integers, self._times, self._flags = (np.concatenate([block, block], 1) for block in blocks)
        asks, integers, times, flags = zip(*rows, strict=True)
        self._integers.T[start:end], self._times.T[start:end], self._flags.T[start:end] = integers, times, flags
        self.asks += asks
        for since, attempts in self.repeats.items():
            self.repeats[since] = np.concatenate([attempts, np.zeros(len(rows), np.intp)])
        self._name_columns()

    def remove(self, rows: Collection[int]) -> dict[int, int]:
        """The last rows take their places. Return the new place of each of those."""
        size, gone = len(self.asks) - len(rows), set(rows)
        kept = [row for row in range(size, len(self.asks)) if row not in gone]
        moves = dict(zip(kept, [row for row in rows if row < size], strict=True))
        for old, new in moves.items():
            self.asks[new] = self.asks[old]
        if moves:
            olds, news = np.array(kept), np.array(list(moves.values()))
            for block in (self._integers.T, self._times.T, self._flags.T, *self.repeats.values()):
                block[news] = block[olds]
        del self.asks[size:]
        self.repeats = {since: attempts[:size] for since, attempts in self.repeats.items()}
        self._name_columns()
        return moves

    def _name_columns(self) -> None:
        size = len(self.asks)
        columns = (*self._integers[:, :size], *self._times[:, :size], *self._flags[:, :size])
        vars(self).update(zip(Table.__annotations__, columns, strict=True))
