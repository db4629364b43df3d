"""A worker's claim on a row. Every write is conditional on it, so a worker that was presumed dead changes nothing."""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Generic
from uuid import UUID

from django.conf import settings
from django.db import Error, InterfaceError, OperationalError, connection
from django.db.models import F
from django.utils import timezone

from console import disk
from console.work.dispatch import lease_end, requeue, same_row
from console.work.models import State, W
from console.work.presence import worker_name
from scheduler.errors import InputError

logger = logging.getLogger(__name__)

PROGRESS_SECONDS = 0.1
RETRY_SECONDS = 1
MAX_OUTAGES = 20
"""A job that loses the database this often is assumed to be the cause."""

in_progress: list["Claim[Any]"] = []
"""The claims of the jobs that this process is running, outermost first. A job may run another row's job inline."""


class ClaimLostError(Exception):
    """The row was cancelled, deleted, timed out or handed to another worker."""


def internal_error(error: Exception) -> InputError:
    """What users see of an unexpected error. The error's own text may quote a secret, so it is left out."""
    if disk.is_full(error):
        return InputError(disk.FULL_MESSAGE)
    return InputError(f"A fault in Weighbridge ({type(error).__name__}). The server's log has the details.")


class Claim(Generic[W]):
    def __init__(self, row: W) -> None:
        self.row = row
        self._held = same_row(row).filter(state=State.RUNNING, attempt=row.attempt)
        self.began, self.began_cpu = time.monotonic(), time.process_time()
        self.reported = self.began
        self.is_finished = False

    @property
    def is_held(self) -> bool:
        return self._held.exists()

    def update(self, **fields: object) -> None:
        if not self._held.update(due=lease_end(), **fields):
            raise ClaimLostError

    def progress(self, done: int, total: int) -> None:
        """Report progress; cheap enough to call often. Raises ClaimLostError to stop a job that is no longer wanted."""
        if time.monotonic() - self.reported >= PROGRESS_SECONDS:
            self.reported = time.monotonic()
            self.update(steps_done=done, steps_total=total)

    def finish(self, **fields: object) -> None:
        self.update(state=State.DONE, finished=timezone.now(), **fields)
        self.is_finished = True

    def fail(self, error: InputError) -> None:
        parts = {"error_file": error.file, "error_place": error.place, "error_cause": error.cause}
        # A cause may quote a binary file, and PostgreSQL's text holds no NUL.
        texts = {field: text.replace("\0", "\\0") for field, text in parts.items()}
        self._held.update(state=State.FAILED, finished=timezone.now(), **texts)

    def requeue(self, **fields: object) -> None:
        """Queue the row again, without counting this attempt against it."""
        requeue(self._held, counted=False, **fields)


def claim_and_run(model: type[W], pk: UUID | str, job: Callable[[Claim[W]], None]) -> None:
    """Claim a queued row and run `job`, which must end by calling `claim.finish`. A row in another state is skipped."""
    row = model._default_manager.filter(pk=pk, state=State.QUEUED).first()
    if row is None:
        return
    queued = same_row(row).filter(state=State.QUEUED, attempt=row.attempt)
    if not row.is_ready or not queued.update(
        state=State.RUNNING,
        attempt=F("attempt") + 1,
        worker=worker_name(os.getpid()),
        started=timezone.now(),
        due=lease_end(),
    ):
        return
    row.attempt += 1
    claim, ended = Claim(row), threading.Event()
    threading.Thread(target=_renew_lease, args=(claim, ended), daemon=True).start()
    in_progress.append(claim)
    try:
        _attempt(claim, job)
    finally:
        in_progress.remove(claim)
        ended.set()


def _attempt(claim: Claim[W], job: Callable[[Claim[W]], None]) -> None:
    row = claim.row
    try:
        job(claim)
    except ClaimLostError:
        pass
    except InputError as error:
        _write_with_retry(partial(claim.fail, InputError(disk.FULL_MESSAGE) if disk.is_full(error) else error))
    except Exception as error:
        waits_for_room = row.writes_to_cluster and row.interruptions < MAX_OUTAGES
        if (disk.is_full(error) and not waits_for_room) or not isinstance(error, OperationalError | InterfaceError):
            logger.exception("%s %s failed", row.task, row.pk)
            _write_with_retry(partial(claim.fail, internal_error(error)))
        elif row.interruptions < MAX_OUTAGES:
            logger.warning("%s %s lost the database, and will start again: %s", row.task, row.pk, error)
            _write_with_retry(claim.requeue)
        else:
            logger.exception("%s %s lost the database again", row.task, row.pk)
            cause = f"The database failed it in attempt {row.attempt}. The server's log has the details."
            _write_with_retry(partial(claim.fail, InputError(cause)))


def _write_with_retry(write: Callable[[], None]) -> None:
    """Record how an attempt ended, once the database is back or has room. Otherwise it would count as a dead worker."""
    while True:
        try:
            return write()
        except (OperationalError, InterfaceError):
            connection.close()
            time.sleep(RETRY_SECONDS)


def _renew_lease(claim: Claim[W], ended: threading.Event) -> None:
    while not ended.wait(settings.LEASE_SECONDS / 6):
        try:
            claim.update()
        except ClaimLostError:
            return
        except Error as error:
            logger.warning("Could not renew a lease: %s", error)
        finally:
            connection.close()
