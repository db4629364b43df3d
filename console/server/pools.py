"""The supervisor's worker processes: permanent ones, and spares that start when jobs have to wait."""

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
from console.work.models import TaskQueue
from console.work.presence import worker_name

logger = logging.getLogger(__name__)

RESTART_SECONDS = 2
"""The minimum time between two starts of a worker, so that one that cannot start does not spin."""
SPARE_SECONDS = 60
"""How long an idle spare is kept."""
LATE_SECONDS = 3
"""A worker whose last heartbeat is older than this does not count as idle."""
SILENT_SECONDS = max(settings.LEASE_SECONDS, 20)
"""A worker whose last heartbeat is older than this is replaced."""
ORDERLY_EXITS = (-signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


class WorkerProcess:
    def __init__(self, queue: TaskQueue) -> None:
        self.started = self.last_heartbeat = self.last_busy = time.monotonic()
        self.heartbeat = b""
        self._socket, child_socket = socket.socketpair()
        self._socket.setblocking(False)
        with child_socket:
            # In its own session a worker does not receive Ctrl-C, so only the supervisor handles that.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "console.server.worker", queue.value],
                stdin=child_socket.fileno(),
                start_new_session=True,
            )

    @property
    def is_starting(self) -> bool:
        return not self.heartbeat

    @property
    def is_idle(self) -> bool:
        return self.heartbeat == IDLE and time.monotonic() - self.last_heartbeat < LATE_SECONDS

    def read_heartbeats(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            if heartbeats := self._socket.recv(2**16):
                self.last_heartbeat, self.heartbeat = time.monotonic(), heartbeats[-1:]
                if BUSY in heartbeats:
                    self.last_busy = self.last_heartbeat

    def kill(self) -> None:
        """It does not wait for the worker's jobs, since they go back in the queue."""
        with self._socket, self.process:
            self.process.kill()


@dataclass
class Pool:
    queue: TaskQueue
    minimum: int
    spares: int
    patience_seconds: float = turns.HEAD_START_SECONDS
    """How long a job waits before a spare is started for it."""
    workers: list[WorkerProcess] = field(default_factory=list)
    wanted: int = 0
    """How many workers the last `dispatch` asked for."""

    @property
    def has_room(self) -> bool:
        return any(worker.is_idle or worker.is_starting for worker in self.workers.copy())


class Pools:
    def __init__(self, workers: int, preview_workers: int) -> None:
        self._pools = [Pool(TaskQueue.ROLLOUTS, minimum=1, spares=2)] if workers or preview_workers else []
        if workers:
            self._pools += [
                Pool(TaskQueue.LONG, workers, 0),
                Pool(TaskQueue.SHORT, 0, 1),
                Pool(TaskQueue.SNAPSHOTS, 0, 2),
            ]
        if preview_workers:
            # A spare must first parse the snapshot, so it helps only when a preview takes very long.
            self._pools.append(Pool(TaskQueue.PREVIEWS, preview_workers, 1, patience_seconds=5))
        self._ended: dict[str, bool] = {}
        """The ended workers whose jobs have yet to be released, each with whether it crashed."""

    def maintain(self) -> None:
        """Start, replace and retire processes. This uses neither the database nor the broker."""
        for pool in self._pools:
            for worker in pool.workers.copy():
                self._inspect(pool, worker)
            wanted, pool.wanted = pool.wanted, 0
            while len(pool.workers) < min(max(pool.minimum, wanted), pool.minimum + pool.spares):
                pool.workers.append(WorkerProcess(pool.queue))

    def dispatch(self) -> None:
        """Find a worker for each queue in which a job waits, because its message was lost or the workers are busy."""
        self.release()
        # Taken before the queue is read, or a worker that has just claimed the only job would seem to leave it waiting.
        free = {pool.queue for pool in self._pools if pool.has_room}
        entries = turns.queued()
        for pool in self._pools:
            waited, workers = turns.longest_wait(entries, pool.queue), pool.workers.copy()
            if waited <= 0 or (pool.queue in turns.OVERFLOW_QUEUES and TaskQueue.LONG in free):
                continue
            # Wake a worker with an old heartbeat too: that stops while it gets no messages, as when Redis is down.
            if any(worker.heartbeat == IDLE for worker in workers):
                messages.send(messages.TAKE_TURNS_TASK, pool.queue.value, pool.queue)
            if waited >= pool.patience_seconds and pool.queue not in free:
                pool.wanted = len(workers) + 1

    def release(self) -> None:
        for name, died in self._ended.copy().items():
            sweep.release_worker(name, died=died)
            self._ended.pop(name, None)

    def stop(self) -> None:
        for pool in self._pools:
            for worker in pool.workers.copy():
                self._end(pool, worker, died=worker.process.poll() not in (None, *ORDERLY_EXITS))

    def _inspect(self, pool: Pool, worker: WorkerProcess) -> None:
        worker.read_heartbeats()
        now, status = time.monotonic(), worker.process.poll()
        if status is not None:
            if now - worker.started >= RESTART_SECONDS:
                if status not in ORDERLY_EXITS:
                    logger.warning("A worker (%s) ended with status %d.", pool.queue, status)
                self._end(pool, worker, died=status not in ORDERLY_EXITS)
        elif now - worker.last_heartbeat > SILENT_SECONDS * (3 if worker.is_starting else 1):
            logger.warning("A worker (%s) has stopped taking work, and is replaced.", pool.queue)
            self._end(pool, worker, died=True)
        elif worker in pool.workers[pool.minimum :] and worker.is_idle and now - worker.last_busy > SPARE_SECONDS:
            self._end(pool, worker, died=False)

    def _end(self, pool: Pool, worker: WorkerProcess, *, died: bool) -> None:
        worker.kill()
        pool.workers.remove(worker)
        self._ended[worker_name(worker.process.pid)] = died
