"""Requeueing the rows of lost workers, and failing rows that are out of time. Any number of processes may sweep."""

import math
import time
from datetime import timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.work import dispatch, presence
from console.work.models import ACTIVE, State, Worker, work_models

SWEEP_SECONDS = 2
MIN_ROLLOUT_SECONDS = 3600
"""A rollout ends or undoes itself well within this, unless it hangs."""


class Sweeper:
    """Sweeps, except just after a database outage or a machine's sleep, during which no worker could renew a lease."""

    def __init__(self) -> None:
        self._swept, self._resumes = time.time(), 0.0
        self._up_since = self._swept

    def sweep(self) -> None:
        Worker.objects.exists()
        now = time.time()
        if now - self._swept > SWEEP_SECONDS + settings.LEASE_SECONDS / 2:
            self._up_since, self._resumes = now, now + settings.LEASE_SECONDS / 2
        if now >= self._resumes:
            sweep(up_seconds=now - self._up_since)
        self._swept = now


def sweep(up_seconds: float = math.inf) -> None:
    """`up_seconds` is how long the console is known to have been working. No row is charged more time than that."""
    _requeue_lost(Q(due__lt=timezone.now()), counted=True)
    _time_out(Q(state=State.RUNNING) & ~Q(worker=""), settings.WORK_SECONDS, "WEIGHBRIDGE_WORK_SECONDS", up_seconds)
    # A parked study or drill has no worker.
    _time_out(Q(state__in=ACTIVE, worker=""), settings.STUDY_SECONDS, "WEIGHBRIDGE_STUDY_SECONDS", up_seconds)


def release_worker(worker: str, *, died: bool = True) -> None:
    """Requeue the rows of a worker that is known to have ended, without waiting for their leases."""
    presence.deregister(worker)
    _requeue_lost(Q(worker=worker), counted=died)


def tidy() -> None:
    Worker.objects.exclude(pk__in=presence.live_workers()).delete()
    for model in work_models():
        model.tidy()


def _requeue_lost(lost: Q, *, counted: bool) -> None:
    for model in work_models():
        running = model._default_manager.filter(lost, state=State.RUNNING)
        for row in running.only("attempt", "interruptions"):
            held = running.filter(pk=row.pk, attempt=row.attempt)
            if counted and row.counted_attempt >= settings.MAX_ATTEMPTS:
                cause = f"Its worker stopped in each of {row.counted_attempt} attempts. It may need more memory."
                held.update(state=State.FAILED, finished=timezone.now(), error_cause=cause)
            else:
                dispatch.requeue(held, counted=counted)


def _time_out(condition: Q, limit: float, variable: str, up_seconds: float) -> None:
    if not limit or up_seconds < limit:
        return
    now = timezone.now()
    for model in work_models():
        seconds = max(limit, MIN_ROLLOUT_SECONDS) if model.writes_to_cluster else limit
        cause = f"It was stopped at the time limit of {seconds:,.10g} seconds. An admin can raise that with {variable}."
        late = model._default_manager.filter(condition, started__lt=now - timedelta(seconds=seconds))
        # An update takes SQLite's write lock even if it matches nothing.
        if late.exists():
            late.update(state=State.FAILED, finished=now, error_cause=cause)
