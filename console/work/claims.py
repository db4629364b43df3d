"""A worker's hold on a row. Each write is conditional on it, so a worker that was given up for dead changes nothing."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar
from uuid import UUID

from django.conf import settings
from django.db import Error, InterfaceError, OperationalError, connection
from django.db.models import F
from django.utils import timezone

from console.work.models import State, Work
from console.work.queueing import lease_end, same_row
from scheduler.errors import InputError

W = TypeVar("W", bound=Work)
logger = logging.getLogger(__name__)

PROGRESS_SECONDS = 0.1


class ClaimLostError(Exception):
    """The row was cancelled, deleted or handed to another worker."""


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def our_fault(error: Exception) -> InputError:
    """What users are told of an error that they cannot mend. Its own text may quote a secret."""
    return InputError(f"A fault in Weighbridge ({type(error).__name__}). The server's log has the details.")


class Claim(Generic[W]):
    def __init__(self, row: W) -> None:
        self.row = row
        self._held = same_row(row).filter(state=State.RUNNING, attempt=row.attempt)
        self._reported = time.monotonic()

    def update(self, **fields: object) -> None:
        if not self._held.update(due=lease_end(), **fields):
            raise ClaimLostError

    def progress(self, done: int, total: int) -> None:
        """Cheap enough to call often. It raises ClaimLostError to stop work that is no longer wanted."""
        if time.monotonic() - self._reported >= PROGRESS_SECONDS:
            self._reported = time.monotonic()
            self.update(steps_done=done, steps_total=total)

    def finish(self, **fields: object) -> None:
        self.update(state=State.DONE, finished=timezone.now(), **fields)

    def fail(self, error: InputError) -> None:
        parts = {"error_file": error.file, "error_place": error.place, "error_cause": error.cause}
        # A cause may quote a binary file, and PostgreSQL's text holds no NUL.
        texts = {field: text.replace("\0", "\\0") for field, text in parts.items()}
        self._held.update(state=State.FAILED, finished=timezone.now(), **texts)


def perform(model: type[W], pk: UUID | str, job: Callable[[Claim[W]], None]) -> None:
    """Claim a queued row and do its job, which ends by calling `claim.finish`. Any other row is left alone."""
    row = model._default_manager.filter(pk=pk, state=State.QUEUED).first()
    if row is None:
        return
    queued = same_row(row).filter(state=State.QUEUED, attempt=row.attempt)
    if not row.is_ready:
        # The next sweep sends it again.
        queued.update(due=timezone.now())
        return
    if not queued.update(
        state=State.RUNNING,
        attempt=F("attempt") + 1,
        worker=worker_name(os.getpid()),
        started=timezone.now(),
        due=lease_end(),
    ):
        return
    row.attempt += 1
    claim, ended = Claim(row), threading.Event()
    threading.Thread(target=_renew, args=(claim, ended), daemon=True).start()
    try:
        job(claim)
    except ClaimLostError:
        pass
    except InputError as error:
        claim.fail(error)
    except (OperationalError, InterfaceError):
        # The database may be back in a moment. The lease runs out, and the sweep tries again.
        logger.exception("%s %s lost the database", row.task, pk)
    except Exception as error:
        logger.exception("%s %s failed", row.task, pk)
        claim.fail(our_fault(error))
    finally:
        ended.set()


def _renew(claim: Claim[W], ended: threading.Event) -> None:
    while not ended.wait(settings.LEASE_SECONDS / 6):
        try:
            claim.update()
        except ClaimLostError:
            return
        except Error:
            logger.exception("Could not renew a lease")
        finally:
            connection.close()
