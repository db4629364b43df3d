"""Sending to the broker. No message is needed for work to be done, so none is worth waiting for."""

import logging
import time

from kombu.exceptions import OperationalError
from redis import RedisError

from console.celery import app
from console.work.models import Lane

logger = logging.getLogger(__name__)

TAKE_TURNS = "work.take_turns"
PAUSE_SECONDS = 5
"""After a failure nothing is sent for so long, or a request with many messages would wait out a timeout for each."""

_paused_until = 0.0


def send(task: str, argument: str, lane: Lane) -> None:
    global _paused_until
    if time.monotonic() < _paused_until:
        return
    try:
        app.send_task(task, [argument], queue=lane.value)
    except (OperationalError, RedisError) as error:
        _paused_until = time.monotonic() + PAUSE_SECONDS
        logger.warning("The broker did not take a message: %s", error)


def wake(lane: Lane) -> None:
    """Have one of the lane's workers look for rows."""
    # A snapshots worker starts only when the long ones are busy: the first run then finds the snapshot parsed.
    lane = Lane.LONG if lane == Lane.SNAPSHOTS else lane
    send(TAKE_TURNS, lane.value, lane)


def redis_answers() -> bool:
    """Whether it takes a write, which a replica or a server that is out of memory does not."""
    try:
        with app.connection_for_write() as broker:
            broker.default_channel.client.set("weighbridge.health", "", ex=1)  # type: ignore[attr-defined]
    except (OperationalError, RedisError):
        return False
    return True
