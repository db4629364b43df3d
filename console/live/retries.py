"""Retrying requests. As in client-go, a 429 or a 5xx with `Retry-After` is retried after that delay."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import urllib3

from console.live.errors import UnreachableError

T = TypeVar("T")

READ_SECONDS, WRITE_SECONDS, TOTAL_SECONDS = 120, 30, 600
"""How long one read or write is retried after its first failure, and the limit for all of a client's retries."""
SHORTEST_PAUSE_SECONDS, LONGEST_BACKOFF_SECONDS = 0.5, 32
"""API Priority and Fairness never asks for more than the longest backoff."""
TICK_SECONDS = 0.25


@dataclass
class Retries:
    on_wait: Callable[[], None] = lambda: None
    """Called several times a second during a pause. It may raise to cancel the request."""
    spent_seconds: float = 0

    def read(self, send: Callable[[], T], pauses: Iterable[float]) -> T:
        """A failure other than a request to slow down waits for the next of `pauses`, until they run out."""
        remaining = iter(pauses)

        def pause_after(error: UnreachableError, failures: int) -> float | None:
            if pause := _requested(error):
                return pause
            if error.status == 429:
                return float(min(2**failures, LONGEST_BACKOFF_SECONDS))
            return None if error.is_permanent else next(remaining, None)

        return self._repeat(send, pause_after, READ_SECONDS)

    def write(self, send: Callable[[], T]) -> T:
        """Only a 429 guarantees that nothing was written. client-go also retries a 5xx, which may follow a write."""

        return self._repeat(send, lambda error, _: _requested(error) if error.status == 429 else None, WRITE_SECONDS)

    def _repeat(
        self, send: Callable[[], T], pause_after: Callable[[UnreachableError, int], float | None], seconds: float
    ) -> T:
        failures, first_failed, spent_before = 0, 0.0, self.spent_seconds
        while True:
            try:
                return send()
            except UnreachableError as error:
                if (pause := pause_after(error, failures)) is None:
                    raise
                first_failed = first_failed if failures else time.monotonic()
                failures += 1
                spent = time.monotonic() - first_failed + pause
                if spent > seconds:
                    raise _limit_error(error, pause, f"{seconds} s for one request") from None
                if spent_before + spent > TOTAL_SECONDS:
                    raise _limit_error(error, pause, f"{TOTAL_SECONDS} s in all") from None
            self.spent_seconds = spent_before + spent
            self._sleep(pause)

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, TICK_SECONDS))
            self.on_wait()


def retry_after(response: urllib3.BaseHTTPResponse) -> float | None:
    """`Retry-After` in seconds. The API server sends a number, and a proxy may send a date."""
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().get_retry_after(response)
    return None


def _requested(error: UnreachableError) -> float | None:
    return None if error.retry_after is None else max(error.retry_after, SHORTEST_PAUSE_SECONDS)


def _limit_error(error: UnreachableError, pause: float, limit: str) -> UnreachableError:
    final = UnreachableError(f"{str(error).rstrip('.')}. Waiting {pause:.0f} s more would pass the limit of {limit}.")
    final.status = error.status
    return final
