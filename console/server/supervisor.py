"""The process behind `weighbridge serve`: it migrates, serves pages, keeps workers alive and sweeps."""

import logging
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error, connection
from django.urls import reverse

from console.accounts.services import setup_token
from console.server import web
from console.server.migrating import migrate
from console.work import sweep
from console.work.claims import worker_name

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.25
SWEEP_SECONDS = 2
TIDY_SECONDS = 60
RESTART_SECONDS = 2
"""The least time between two starts of one worker, so that one that cannot start does not spin."""


class WorkerProcess:
    def __init__(self, lane: str) -> None:
        self.lane = lane
        self._start()

    def revive(self) -> None:
        status = self._process.poll()
        if status is not None and time.monotonic() - self._started >= RESTART_SECONDS:
            logger.warning("A worker (%s) ended with status %d. Starting another.", self.lane, status)
            self.stop()
            self._start()

    def stop(self) -> None:
        """There is no need to wait for its work: the rows go back in the queue."""
        with self._process:
            self._process.kill()
        _try(lambda: sweep.release(worker_name(self._process.pid)))

    def _start(self) -> None:
        self._started = time.monotonic()
        # In its own session a worker does not hear Ctrl-C, which Celery would answer by finishing its task first.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "console.server.worker", self.lane],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )


def serve(listener: socket.socket | None, lanes: list[str]) -> None:
    """Run until SIGINT, SIGTERM or SIGHUP."""
    migrate()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    workers = [WorkerProcess(lane) for lane in lanes]
    try:
        if listener:
            # First, so that whoever finds the server healthy finds the link too. Early callers wait on the listener.
            _greet(listener)
            web.start(listener)
        _supervise(workers, stopping)
    finally:
        for worker in workers:
            worker.stop()


def _supervise(workers: list[WorkerProcess], stopping: threading.Event) -> None:
    chores = {sweep.sweep: SWEEP_SECONDS, sweep.tidy: TIDY_SECONDS, SessionStore.clear_expired: TIDY_SECONDS}
    due = dict.fromkeys(chores, 0.0)
    while not stopping.is_set():
        for worker in workers:
            worker.revive()
        for chore, seconds in chores.items():
            if time.monotonic() >= due[chore]:
                _try(chore)
                due[chore] = time.monotonic() + seconds
        time.sleep(TICK_SECONDS)


def _try(chore: Callable[[], None]) -> None:
    try:
        chore()
    except Error as error:
        logger.warning("The database did not answer: %s", error)
        connection.close()
    except Exception:
        logger.exception("The sweep failed")


def _greet(listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    url = settings.PUBLIC_URL or (f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    print(f"Weighbridge is at {url}/ (Ctrl-C stops it)", flush=True)
    if token := setup_token():
        print(
            f"Make the first admin at this link, which works once:\n{url}{reverse('setup', args=[token])}", flush=True
        )
