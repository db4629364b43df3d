"""Long polling. A waiting request holds no slot, and one query polls the rows of all waiting requests."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from uuid import UUID

from console import request_slots
from console.work.models import ACTIVE, W, Work

MAX_WAITERS = 500
"""Per web process. The API refuses a wait beyond this; a page's wait is short, and is never refused."""


@dataclass(eq=False)
class _Waiter:
    row: Work
    ended: threading.Event = field(default_factory=threading.Event)


_waiters: set[_Waiter] = set()
_polling = threading.Lock()
_polled_at = 0.0


def is_full() -> bool:
    return len(_waiters) >= MAX_WAITERS


def wait(row: W, seconds: float) -> W:
    """Wait until the row ends or the time is up, and return it reloaded."""
    if row.is_active and seconds > 0:
        waiter = _Waiter(row)
        _waiters.add(waiter)
        try:
            _sleep(waiter, seconds)
        finally:
            _waiters.remove(waiter)
    row.refresh_from_db()
    return row


def _sleep(waiter: _Waiter, seconds: float) -> None:
    began = time.monotonic()
    with request_slots.released() as slot:
        while (waited := time.monotonic() - began) < seconds:
            # Most previews end quickly, so a wait polls more often at first.
            pause = min(0.01 + waited / 20, 0.25)
            if waiter.ended.wait(min(pause, seconds - waited)):
                return
            if time.monotonic() - _polled_at >= pause and _polling.acquire(blocking=False):
                try:
                    with slot():
                        _wake_ended()
                finally:
                    _polling.release()


def _wake_ended() -> None:
    global _polled_at
    by_model: dict[type[Work], list[_Waiter]] = defaultdict(list)
    for waiter in _waiters.copy():
        by_model[type(waiter.row)].append(waiter)
    for model, waiters in by_model.items():
        rows = model._default_manager.filter(pk__in={waiter.row.pk for waiter in waiters}, state__in=ACTIVE)
        active: set[UUID] = set(rows.values_list("pk", flat=True))
        for waiter in waiters:
            if waiter.row.pk not in active:
                waiter.ended.set()
    _polled_at = time.monotonic()
