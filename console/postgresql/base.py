"""Django's PostgreSQL backend, with a limit on the wait for an answer.

A paused server enforces no `statement_timeout`, and its kernel still answers keepalives. Only the client can give up.
"""

from types import SimpleNamespace
from typing import Any, ClassVar

import psycopg
from django.conf import settings
from django.db.backends.postgresql import base

PING_SECONDS = 2


class Connection(psycopg.Connection[Any]):
    statement_seconds: ClassVar[float | None] = None
    is_pinging = False

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or (PING_SECONDS if self.is_pinging else self.statement_seconds))
        except psycopg.OperationalError:
            # The result may still arrive, so the connection cannot be used again.
            if self.info.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.close()
            raise


class DatabaseWrapper(base.DatabaseWrapper):
    # Django has no option for the class of a connection. It calls `Database.connect`.
    Database = SimpleNamespace(**{**vars(psycopg), "connect": Connection.connect})  # type: ignore[assignment]

    def is_usable(self) -> bool:
        """Django calls this at the start of each request and task."""
        if self.connection is None:
            return False
        self.connection.is_pinging = True
        try:
            return super().is_usable()
        finally:
            self.connection.is_pinging = False


def enable_statement_timeout() -> None:
    """Only servers and workers call this. Migrations and management commands may take as long as they need."""
    Connection.statement_seconds = settings.DATABASE_SECONDS or None
