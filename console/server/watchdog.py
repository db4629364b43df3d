"""A worker's watchdog threads. They report that it is alive, and end it if it is stuck in a job that it has lost."""

import logging
import os
import signal
import sys
import threading
import time
from typing import Any, NoReturn

from celery.signals import task_postrun, task_prerun
from django.db import Error, connection

from console.work import claims, presence, turns
from console.work.claims import Claim
from console.work.models import State, TaskQueue

logger = logging.getLogger(__name__)

BUSY, IDLE = b"b", b"i"
HEARTBEAT_SECONDS = 0.25
WATCH_SECONDS = 1
STUCK_SECONDS = 15
"""An idle worker that leaves a job waiting this long, despite repeated wake-ups, has stopped consuming messages."""
GRACE_SECONDS = 5
"""How long a job that has lost its claim is given to report progress, which would make it stop by itself."""
PREVIEW_GRACE_SECONDS = 30
"""Longer for a preview, since the one that superseded it needs the snapshot that it is parsing."""
SHORT_CPU_SECONDS, SHORT_SECONDS = 3, 15
"""After either limit, a job in the short queue yields to any that waits. CPU time does not depend on machine load."""


class Watchdog:
    def __init__(self, queue: TaskQueue) -> None:
        self._queue = queue
        self._is_busy = self._is_stuck = False
        self._last_busy = time.monotonic()
        self._last_excused = self._last_busy
        """When the worker last had a reason to claim no job: it was busy, none waited, or the database was down."""
        self._announced = -float("inf")
        self._lost: dict[Claim[Any], float] = {}

    def start(self) -> None:
        task_prerun.connect(lambda **_: self._set_busy(is_busy=True), weak=False)
        task_postrun.connect(lambda **_: self._set_busy(is_busy=False), weak=False)
        for target in (self._send_heartbeats, self._watch):
            threading.Thread(target=target, daemon=True).start()

    def _set_busy(self, *, is_busy: bool) -> None:
        self._is_busy, self._is_stuck, self._last_busy = is_busy, False, time.monotonic()
        if is_busy:
            # Sent at once, or a spare could be retired as idle in the middle of a job before its next heartbeat.
            os.write(sys.stdin.fileno(), BUSY)

    def _send_heartbeats(self) -> NoReturn:
        """Heartbeats go straight to the supervisor, since a database outage is no reason to replace a worker."""
        while True:
            if not self._is_stuck:
                has_worked = self._is_busy or time.monotonic() - self._last_busy < HEARTBEAT_SECONDS
                os.write(sys.stdin.fileno(), BUSY if has_worked else IDLE)
            time.sleep(HEARTBEAT_SECONDS)

    def _watch(self) -> NoReturn:
        while True:
            try:
                self._announce_presence()
                self._watch_jobs(claims.in_progress.copy())
            except Error as error:
                logger.warning("The database did not answer: %s", error)
                connection.close()
                self._last_excused = time.monotonic()
            except Exception:
                logger.exception("The watchdog failed")
            time.sleep(WATCH_SECONDS)

    def _announce_presence(self) -> None:
        now = time.monotonic()
        if now - self._announced < presence.ALIVE_SECONDS / 5:
            return
        if self._is_busy or turns.longest_wait(turns.queued(), self._queue) < turns.HEAD_START_SECONDS:
            self._last_excused = now
        self._is_stuck = now - max(self._last_excused, self._last_busy) > STUCK_SECONDS
        if self._is_stuck:
            presence.deregister(presence.worker_name(os.getpid()))
        else:
            presence.register(self._queue)
        self._announced = now

    def _watch_jobs(self, jobs: list[Claim[Any]]) -> None:
        now = time.monotonic()
        self._lost = {claim: self._lost.get(claim, now) for claim in jobs if not (claim.is_finished or claim.is_held)}
        grace = PREVIEW_GRACE_SECONDS if self._queue == TaskQueue.PREVIEWS else GRACE_SECONDS
        for claim, since in self._lost.items():
            # A superseded preview keeps running for as long as the next one needs its baseline.
            last_progress = max(since, claim.reported) if self._queue == TaskQueue.PREVIEWS else since
            if now - last_progress >= grace:
                _exit_worker(claim)
        if self._queue == TaskQueue.SHORT and jobs and not self._lost and _blocks_other_jobs(jobs[0]):
            for claim in jobs:
                claim.row.similar_rows.filter(state=State.QUEUED).update(is_long=True)
                claim.requeue(is_long=True)
            _exit_worker(jobs[0])


def _blocks_other_jobs(claim: Claim[Any]) -> bool:
    if time.process_time() - claim.began_cpu < SHORT_CPU_SECONDS and time.monotonic() - claim.began < SHORT_SECONDS:
        return False
    alike = set(claim.row.similar_rows.filter(state=State.QUEUED).values_list("pk", flat=True))
    others = [entry for entry in turns.queued() if entry.row.pk not in alike]
    return turns.longest_wait(others, TaskQueue.SHORT) >= turns.HEAD_START_SECONDS


def _exit_worker(claim: Claim[Any]) -> None:
    """Only this stops code that never reports progress. The supervisor starts another process."""
    if claim in claims.in_progress:
        os.kill(os.getpid(), signal.SIGTERM)
