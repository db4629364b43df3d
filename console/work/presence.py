"""Which workers are up. They say so in the database, since the embedded broker cannot ping them."""

import os
import socket
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from console.work.models import Lane, Worker

ALWAYS_UP = (Lane.LONG, Lane.PREVIEWS, Lane.ROLLOUTS)
PRESENT_SECONDS = min(settings.LEASE_SECONDS, 15)


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def present() -> QuerySet[Worker]:
    return Worker.objects.filter(seen__gt=timezone.now() - timedelta(seconds=PRESENT_SECONDS))


def lanes_up() -> dict[str, bool]:
    lanes = set(present().values_list("lane", flat=True))
    return {lane.value: lane in lanes for lane in ALWAYS_UP}


def announce(lane: Lane) -> None:
    Worker(name=worker_name(os.getpid()), lane=lane, seen=timezone.now()).save()


def withdraw(name: str) -> None:
    Worker.objects.filter(name=name).delete()
