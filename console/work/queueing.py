"""Handing work to the workers, waiting for it, and calling it off."""

import time
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.celery import app
from console.work.models import ACTIVE, State, Work

W = TypeVar("W", bound=Work)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def same_row(row: W) -> QuerySet[W]:
    return type(row)._default_manager.filter(pk=row.pk)


def send(row: Work) -> None:
    """Tell a worker, once the transaction commits. If the message is lost, the sweep sends another."""
    same_row(row).filter(state=State.QUEUED).update(due=lease_end())
    transaction.on_commit(lambda: app.send_task(row.task, [str(row.pk)], queue=row.lane.value), robust=True)


def cancel(rows: QuerySet[Any]) -> int:
    """Cancel those that have not ended, and count them. A worker stops at its next report of progress."""
    return rows.filter(state__in=ACTIVE).update(state=State.CANCELLED, finished=timezone.now())


def wait(row: W, seconds: float) -> W:
    """The row, read afresh as soon as it ends, or when the time is up. For long polling."""
    began = time.monotonic()
    active = same_row(row).filter(state__in=ACTIVE)
    while active.exists() and (waited := time.monotonic() - began) < seconds:
        time.sleep(min(0.01 + waited / 20, 0.25))
    row.refresh_from_db()
    return row
