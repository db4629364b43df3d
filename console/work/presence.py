"""Which workers are up. They say so in the database, since the embedded broker cannot ping them."""

import logging
import os
import time
from datetime import timedelta
from typing import NoReturn

from django.conf import settings
from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from console.work.claims import worker_name
from console.work.models import Lane, Worker

logger = logging.getLogger(__name__)


def present() -> QuerySet[Worker]:
    return Worker.objects.filter(seen__gt=timezone.now() - timedelta(seconds=settings.LEASE_SECONDS))


def lanes_up() -> dict[str, bool]:
    lanes = set(present().values_list("lane", flat=True))
    return {lane: lane in lanes for lane in Lane.values}


def keep_announcing(lane: str) -> NoReturn:
    while True:
        try:
            Worker(name=worker_name(os.getpid()), lane=lane, seen=timezone.now()).save()
        except Error:
            logger.exception("Could not record that this worker is up")
        connection.close()
        time.sleep(settings.LEASE_SECONDS / 6)
