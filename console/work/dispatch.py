"""Enqueueing, requeueing and cancelling rows."""

from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import F, Model, QuerySet
from django.utils import timezone

from console.work import messages
from console.work.models import ACTIVE, State, Work

M = TypeVar("M", bound=Model)


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def same_row(row: M) -> QuerySet[M]:
    # Not `type(row)`, since `request.user` is a lazy proxy.
    return row.__class__._default_manager.filter(pk=row.pk)


def lock(row: Model) -> None:
    """Lock the row until the transaction ends. Of two equal requests, the second then sees what the first created."""
    same_row(row).select_for_update(no_key=True).exists()


def enqueue(row: Work) -> None:
    """Let a queued row start, and wake a worker once the transaction commits."""
    same_row(row).filter(state=State.QUEUED).update(due=timezone.now())
    transaction.on_commit(lambda: messages.wake(row.queue), robust=True)


def requeue(running: QuerySet[Any], *, counted: bool, **fields: object) -> None:
    """Queue running rows again, ahead of their users' later work. Only `counted` attempts can fail a row."""
    interruptions = F("interruptions") + (0 if counted else 1)
    running.update(state=State.QUEUED, steps_done=0, due=F("created"), interruptions=interruptions, **fields)


def cancel(rows: QuerySet[Any]) -> int:
    """Cancel the rows that have not ended, and count them. A job stops at its next progress report, or is killed."""
    return rows.filter(state__in=ACTIVE).update(state=State.CANCELLED, finished=timezone.now())
