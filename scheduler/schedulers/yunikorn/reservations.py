"""The nodes that asks have reserved, by node and by application."""

from heapq import heappop, heappush
from itertools import count

from scheduler.schedulers.yunikorn.applications import Application, Ask

RESERVATION_DELAY = 2.0
RESERVATION_LIFE = 7200.0


class Reservations:
    def __init__(self) -> None:
        self.by_row: dict[int, dict[Ask, None]] = {}
        self.by_app: dict[Application, dict[Ask, None]] = {}
        self.count = 0
        self._serial = count()
        self._row_serials: dict[int, int] = {}
        self._by_age: dict[int, list[tuple[float, int, Ask]]] = {}
        """For each priority, a heap of asks that have held a reservation."""

    def add(self, ask: Ask, row: int) -> None:
        ask.reserved, serial = row, next(self._serial)
        if row not in self.by_row:
            self.by_row[row], self._row_serials[row] = {}, serial
        self.by_row[row][ask] = self.by_app.setdefault(ask.app, {})[ask] = None
        self.count += 1
        heap = self._by_age.setdefault(ask.priority, [])
        if len(heap) > 2 * self.count:
            heap[:] = sorted({entry[2]: entry for entry in heap if _may_be_cancelled(entry[2])}.values())
        heappush(heap, (ask.created, serial, ask))

    def remove(self, ask: Ask) -> None:
        row, ask.reserved = ask.reserved, -1
        del self.by_row[row][ask], self.by_app[ask.app][ask]
        self.count -= 1
        if not self.by_row[row]:
            del self.by_row[row]
        if not self.by_app[ask.app]:
            del self.by_app[ask.app]

    def of(self, app: Application) -> list[Ask]:
        """The application's asks, in the order in which their nodes became reserved."""
        return sorted(self.by_app.get(app, ()), key=lambda ask: self._row_serials[ask.reserved])

    def cancellable(self, priority: int, now: float) -> list[Ask]:
        """The old reservations that an ask of this priority cancels as it preempts."""
        if not self.has_cancellable(priority, now):
            return []
        lower = (ask for holders in self.by_row.values() for ask in holders if ask.priority < priority)
        return [ask for ask in lower if _is_old(ask, now) and _may_be_cancelled(ask)]

    def has_cancellable(self, priority: int, now: float) -> bool:
        for lower, heap in self._by_age.items():
            while heap and not _may_be_cancelled(heap[0][2]):
                heappop(heap)
            if lower < priority and heap and _is_old(heap[0][2], now):
                return True
        return False


def _may_be_cancelled(ask: Ask) -> bool:
    return ask.reserved >= 0 and not (ask.required_node or ask.has_preempted)


def _is_old(ask: Ask, now: float) -> bool:
    return ask.created < now - RESERVATION_LIFE - RESERVATION_DELAY
