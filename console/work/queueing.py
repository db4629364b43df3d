"""Handing work to the workers, and calling it off."""

from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from console.work import messages, presence
from console.work.models import ACTIVE, HELD, Lane, State, Work

W = TypeVar("W", bound=Work)

SENT_PER_WORKER = 2


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def same_row(row: W) -> QuerySet[W]:
    return type(row)._default_manager.filter(pk=row.pk)


def send(row: Work) -> None:
    """Let a queued row start, and wake a worker once the transaction commits."""
    same_row(row).filter(state=State.QUEUED).update(due=timezone.now())
    transaction.on_commit(lambda: messages.wake(row.lane), robust=True)


def send_some(parts: QuerySet[Any]) -> None:
    """Of a study's runs or a drill's batches, send as many held ones as keep the workers busy."""
    workers = max(presence.present().filter(lane=Lane.LONG).count(), 1)
    room = SENT_PER_WORKER * workers - parts.filter(state__in=ACTIVE, due__lt=HELD).count()
    for part in parts.filter(state=State.QUEUED, due=HELD)[: max(room, 0)]:
        send(part)


def requeue(running: QuerySet[Any], *, counted: bool, **fields: object) -> None:
    """Queue running rows again, ahead of their users' later work. Only `counted` attempts can fail a row."""
    interruptions = F("interruptions") + (0 if counted else 1)
    running.update(state=State.QUEUED, steps_done=0, due=F("created"), interruptions=interruptions, **fields)


def cancel(rows: QuerySet[Any]) -> int:
    """Cancel those that have not ended, and count them. A job stops at its next report of progress, or is killed."""
    return rows.filter(state__in=ACTIVE).update(state=State.CANCELLED, finished=timezone.now())
