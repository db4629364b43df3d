"""The threads in a worker that watch it: they vouch for it while it takes work, and end it in a job nobody wants."""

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
from console.work.models import Lane, State

logger = logging.getLogger(__name__)

BUSY, IDLE = b"b", b"i"
HEARTBEAT_SECONDS = 0.25
WATCH_SECONDS = 1
STUCK_SECONDS = 15
"""An idle worker that leaves a row waiting for so long, though it is woken again and again, does not consume."""
GRACE_SECONDS = 5
"""How long a job that has lost its row may go without a report of progress, at which it would stop by itself."""
PREVIEW_GRACE_SECONDS = 30
"""The preview that overtook this one needs the snapshot that it is parsing."""
SHORT_CPU_SECONDS, SHORT_SECONDS = 3, 15
"""After either, a job in the short lane makes way for any that waits. Processor time does not depend on the load."""


class Watchdog:
    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self._is_busy = self._is_stuck = False
        self._worked = time.monotonic()
        self._excused = self._worked
        """When it last had a reason to take no row: it was busy, none waited, or the database was away."""
        self._announced = -float("inf")
        self._lost: dict[Claim[Any], float] = {}

    def start(self) -> None:
        task_prerun.connect(lambda **_: self._note(is_busy=True), weak=False)
        task_postrun.connect(lambda **_: self._note(is_busy=False), weak=False)
        for target in (self._beat, self._watch):
            threading.Thread(target=target, daemon=True).start()

    def _note(self, *, is_busy: bool) -> None:
        self._is_busy, self._is_stuck, self._worked = is_busy, False, time.monotonic()
        if is_busy:
            # Now, or until the next heartbeat a spare could be retired as idle in the middle of a row.
            os.write(sys.stdin.fileno(), BUSY)

    def _beat(self) -> NoReturn:
        """To the supervisor, apart from the database, whose absence is no reason to replace a worker."""
        while True:
            if not self._is_stuck:
                has_worked = self._is_busy or time.monotonic() - self._worked < HEARTBEAT_SECONDS
                os.write(sys.stdin.fileno(), BUSY if has_worked else IDLE)
            time.sleep(HEARTBEAT_SECONDS)

    def _watch(self) -> NoReturn:
        while True:
            try:
                self._vouch()
                self._watch_jobs(claims.in_progress.copy())
            except Error as error:
                logger.warning("The database did not answer: %s", error)
                connection.close()
                self._excused = time.monotonic()
            except Exception:
                logger.exception("The watchdog failed")
            time.sleep(WATCH_SECONDS)

    def _vouch(self) -> None:
        now = time.monotonic()
        if now - self._announced < presence.PRESENT_SECONDS / 5:
            return
        if self._is_busy or turns.longest_wait(turns.queued(), self._lane) < turns.HEAD_START_SECONDS:
            self._excused = now
        self._is_stuck = now - max(self._excused, self._worked) > STUCK_SECONDS
        if self._is_stuck:
            presence.withdraw(presence.worker_name(os.getpid()))
        else:
            presence.announce(self._lane)
        self._announced = now

    def _watch_jobs(self, jobs: list[Claim[Any]]) -> None:
        now = time.monotonic()
        self._lost = {claim: self._lost.get(claim, now) for claim in jobs if not (claim.is_finished or claim.is_held)}
        grace = PREVIEW_GRACE_SECONDS if self._lane == Lane.PREVIEWS else GRACE_SECONDS
        for claim, since in self._lost.items():
            # A preview goes on for as long as the next one needs its baseline.
            last_sign = max(since, claim.reported) if self._lane == Lane.PREVIEWS else since
            if now - last_sign >= grace:
                _leave(claim)
        if self._lane == Lane.SHORT and jobs and not self._lost and _holds_up_others(jobs[0]):
            for claim in jobs:
                claim.row.alike.filter(state=State.QUEUED).update(is_long=True)
                claim.give_back(is_long=True)
            _leave(jobs[0])


def _holds_up_others(claim: Claim[Any]) -> bool:
    if time.process_time() - claim.began_cpu < SHORT_CPU_SECONDS and time.monotonic() - claim.began < SHORT_SECONDS:
        return False
    alike = set(claim.row.alike.filter(state=State.QUEUED).values_list("pk", flat=True))
    others = [entry for entry in turns.queued() if entry.row.pk not in alike]
    return turns.longest_wait(others, Lane.SHORT) >= turns.HEAD_START_SECONDS


def _leave(claim: Claim[Any]) -> None:
    """Nothing less stops code that never looks up. The supervisor starts another process."""
    if claim in claims.in_progress:
        os.kill(os.getpid(), signal.SIGTERM)
