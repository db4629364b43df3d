"""Limits how many requests work at once in a web process. A slot is a database connection.

Each request has its own thread, and gives its slot back while it waits for something else.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper


class _RequestState(threading.local):
    slots: "RequestSlots | None" = None


_request = _RequestState()


class NoFreeSlotError(Exception):
    """No slot came free in time."""


class RequestSlots:
    def __init__(self, count: int) -> None:
        self._free = threading.Semaphore(count)
        self._unused: list[BaseDatabaseWrapper] = []

    @contextmanager
    def held(self, timeout: float | None = None) -> Iterator[None]:
        """Wait for a slot, and make its connection this thread's."""
        self.take(timeout)
        outer, _request.slots = _request.slots, self
        try:
            yield
        finally:
            _request.slots = outer
            self.give_back()

    def take(self, timeout: float | None = None) -> None:
        if not self._free.acquire(timeout=timeout):
            raise NoFreeSlotError
        try:
            # Take the most recently used one, so that a quiet console keeps few connections open.
            database = self._unused.pop()
        except IndexError:
            database = connections.create_connection(DEFAULT_DB_ALIAS)
            database.inc_thread_sharing()
        connections[DEFAULT_DB_ALIAS] = database
        database.close_if_unusable_or_obsolete()

    def give_back(self) -> None:
        self._unused.append(connections[DEFAULT_DB_ALIAS])
        del connections[DEFAULT_DB_ALIAS]
        self._free.release()


@contextmanager
def released() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Give the request's slot back during a wait. To query the database meanwhile, enter the context that this yields.

    It does nothing outside the web server, or in a transaction, which must keep its connection.
    """
    slots = _request.slots
    if slots is None or connection.in_atomic_block:
        yield nullcontext
        return
    _request.slots = None
    slots.give_back()
    try:
        yield slots.held
    finally:
        slots.take()
        _request.slots = slots
