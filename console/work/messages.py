"""Sending to the broker. A failure is only logged, because workers also find rows without a message."""

import logging
import time

from kombu.exceptions import OperationalError
from redis import RedisError

from console.celery import app
from console.work.models import TaskQueue

logger = logging.getLogger(__name__)

TAKE_TURNS_TASK = "work.take_turns"
PAUSE_SECONDS = 5
"""How long sending pauses after a failure. Otherwise a request would wait out a timeout for each of its messages."""

_paused_until = 0.0


def send(task: str, argument: str, queue: TaskQueue) -> None:
    global _paused_until
    if time.monotonic() < _paused_until:
        return
    try:
        app.send_task(task, [argument], queue=queue.value)
    except (OperationalError, RedisError) as error:
        _paused_until = time.monotonic() + PAUSE_SECONDS
        logger.warning("The broker did not take a message: %s", error)


def wake(queue: TaskQueue) -> None:
    """Have one of the queue's workers look for rows."""
    # A snapshots worker starts only when the long ones are busy: the first run then finds the snapshot parsed.
    queue = TaskQueue.LONG if queue == TaskQueue.SNAPSHOTS else queue
    send(TAKE_TURNS_TASK, queue.value, queue)


def redis_is_writable() -> bool:
    """False also for a replica, and for a server that is out of memory."""
    try:
        with app.connection_for_write() as broker:
            broker.default_channel.client.set("weighbridge.health", "", ex=1)  # type: ignore[attr-defined]
    except (OperationalError, RedisError):
        return False
    return True
