"""Recognising a full disk among other errors."""

import errno
import sqlite3

FULL_MESSAGE = "The disk is full. Nothing that was saved is lost: make room, and try again."

_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite reports only ENOSPC as full. A quota, or no space for its WAL index, is reported as a failed write.
_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
_POSTGRESQL_DISK_FULL = "53100"


def is_full(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, means that a file, SQLite or PostgreSQL had no space for a write."""
    while error is not None:
        if (
            (isinstance(error, OSError) and error.errno in _ERRNOS)
            or getattr(error, "sqlite_errorcode", None) in _SQLITE_CODES
            or getattr(error, "sqlstate", None) == _POSTGRESQL_DISK_FULL
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
