"""Which requests work at once in a web process. Each has a thread, but needs a slot too: a database connection.

A request that waits for something else gives its slot back meanwhile, so that waiting holds up nobody.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper


class _Request(threading.local):
    slots: "Slots | None" = None


_request = _Request()


class BusyError(Exception):
    """No slot came free in time."""


class Slots:
    def __init__(self, count: int) -> None:
        self._free = threading.Semaphore(count)
        self._unused: list[BaseDatabaseWrapper] = []

    @contextmanager
    def held(self, timeout: float | None = None) -> Iterator[None]:
        """Wait for a slot, whose connection is then this thread's."""
        self.take(timeout)
        outer, _request.slots = _request.slots, self
        try:
            yield
        finally:
            _request.slots = outer
            self.give_back()

    def take(self, timeout: float | None = None) -> None:
        if not self._free.acquire(timeout=timeout):
            raise BusyError
        try:
            # The one used last, so that a quiet console keeps few connections open.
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
    """Give the request's slot back for a wait. To ask the database meanwhile, enter what this yields.

    It does nothing outside the web server, or in a transaction, which cannot leave its connection.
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
