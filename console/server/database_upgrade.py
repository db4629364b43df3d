"""Runs the migrations, under a lock so that only one process does at a time."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.management import call_command
from django.db import DatabaseError, connection

from scheduler.errors import InputError

ADVISORY_LOCK = 0x77656967


def migrate() -> None:
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        raise InputError(f"Cannot open the database: {error}") from error
    with _migration_lock():
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with open(f"{connection.settings_dict['NAME']}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
    try:
        yield
    finally:
        # Closing the session releases the lock.
        connection.close()
