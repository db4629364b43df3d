"""The supervisor's worker processes: those that are always up, and spares that start when rows have to wait."""

import logging
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field

from django.conf import settings

from console.server.watchdog import BUSY, IDLE
from console.work import messages, sweep, turns
from console.work.models import Lane
from console.work.presence import worker_name

logger = logging.getLogger(__name__)

RESTART_SECONDS = 2
"""The least time between two starts of one worker, so that one that cannot start does not spin."""
SPARE_SECONDS = 60
"""How long a spare stays with nothing to do."""
LATE_SECONDS = 3
"""A worker whose heartbeat is later than this is not relied on to take a row."""
SILENT_SECONDS = max(settings.LEASE_SECONDS, 20)
"""And after this it is replaced."""
ORDERLY = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


class WorkerProcess:
    def __init__(self, lane: Lane) -> None:
        self.started = self.heard = self.worked = time.monotonic()
        self.heartbeat = b""
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        with theirs:
            # In its own session a worker does not hear Ctrl-C, so that the supervisor alone answers it.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "console.server.worker", lane.value],
                stdin=theirs.fileno(),
                start_new_session=True,
            )

    @property
    def is_starting(self) -> bool:
        return not self.heartbeat

    @property
    def is_idle(self) -> bool:
        return self.heartbeat == IDLE and time.monotonic() - self.heard < LATE_SECONDS

    def listen(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            if heartbeats := self._socket.recv(2**16):
                self.heard, self.heartbeat = time.monotonic(), heartbeats[-1:]
                if BUSY in heartbeats:
                    self.worked = self.heard

    def kill(self) -> None:
        """There is no need to wait for its work: the rows go back in the queue."""
        with self._socket, self.process:
            self.process.kill()


@dataclass
class Pool:
    lane: Lane
    least: int
    spares: int
    patience_seconds: float = turns.HEAD_START_SECONDS
    """How long a row waits before a spare is started for it."""
    workers: list[WorkerProcess] = field(default_factory=list)
    wanted: int = 0
    """How many workers the last look at the queue asked for."""

    @property
    def has_room(self) -> bool:
        return any(worker.is_idle or worker.is_starting for worker in self.workers.copy())


class Pools:
    def __init__(self, workers: int, preview_workers: int) -> None:
        self._pools = [Pool(Lane.ROLLOUTS, least=1, spares=2)] if workers or preview_workers else []
        if workers:
            self._pools += [Pool(Lane.LONG, workers, 0), Pool(Lane.SHORT, 0, 1), Pool(Lane.SNAPSHOTS, 0, 2)]
        if preview_workers:
            # A spare must first parse the snapshot, so it is of use only beside a preview that is really long.
            self._pools.append(Pool(Lane.PREVIEWS, preview_workers, 1, patience_seconds=5))
        self._ended: dict[str, bool] = {}
        """The workers whose rows are still to be taken back, each with whether it died."""

    def maintain(self) -> None:
        """Start, replace and retire processes. This asks neither the database nor the broker."""
        for pool in self._pools:
            for worker in pool.workers.copy():
                self._inspect(pool, worker)
            wanted, pool.wanted = pool.wanted, 0
            while len(pool.workers) < min(max(pool.least, wanted), pool.least + pool.spares):
                pool.workers.append(WorkerProcess(pool.lane))

    def dispatch(self) -> None:
        """Find a worker for each lane in which a row waits, whether its message was lost or the workers are busy."""
        self.release()
        # Before the queue is read, or a worker that has just taken the only row would seem to leave it waiting.
        free = {pool.lane for pool in self._pools if pool.has_room}
        entries = turns.queued()
        for pool in self._pools:
            waited, workers = turns.longest_wait(entries, pool.lane), pool.workers.copy()
            if waited <= 0 or (pool.lane in turns.OVERFLOW and Lane.LONG in free):
                continue
            # A late one too: its heartbeat stops while it gets no messages, as when Redis is away.
            if any(worker.heartbeat == IDLE for worker in workers):
                messages.send(messages.TAKE_TURNS, pool.lane.value, pool.lane)
            if waited >= pool.patience_seconds and pool.lane not in free:
                pool.wanted = len(workers) + 1

    def release(self) -> None:
        for name, died in self._ended.copy().items():
            sweep.release(name, died=died)
            self._ended.pop(name, None)

    def stop(self) -> None:
        for pool in self._pools:
            for worker in pool.workers.copy():
                self._end(pool, worker, died=worker.process.poll() not in (None, *ORDERLY))

    def _inspect(self, pool: Pool, worker: WorkerProcess) -> None:
        worker.listen()
        now, status = time.monotonic(), worker.process.poll()
        if status is not None:
            if now - worker.started >= RESTART_SECONDS:
                if status not in ORDERLY:
                    logger.warning("A worker (%s) ended with status %d.", pool.lane, status)
                self._end(pool, worker, died=status not in ORDERLY)
        elif now - worker.heard > SILENT_SECONDS * (3 if worker.is_starting else 1):
            logger.warning("A worker (%s) has stopped taking work, and is replaced.", pool.lane)
            self._end(pool, worker, died=True)
        elif worker in pool.workers[pool.least :] and worker.is_idle and now - worker.worked > SPARE_SECONDS:
            self._end(pool, worker, died=False)

    def _end(self, pool: Pool, worker: WorkerProcess, *, died: bool) -> None:
        worker.kill()
        pool.workers.remove(worker)
        self._ended[worker_name(worker.process.pid)] = died
