"""Which workers are up. They register in the database, since the embedded broker cannot ping them."""

import os
import socket
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from console.work.models import TaskQueue, Worker

ALWAYS_UP = (TaskQueue.LONG, TaskQueue.PREVIEWS, TaskQueue.ROLLOUTS)
ALIVE_SECONDS = min(settings.LEASE_SECONDS, 15)


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen__gt=timezone.now() - timedelta(seconds=ALIVE_SECONDS))


def queues_up() -> dict[str, bool]:
    queues = set(live_workers().values_list("queue", flat=True))
    return {queue.value: queue in queues for queue in ALWAYS_UP}


def register(queue: TaskQueue) -> None:
    Worker(name=worker_name(os.getpid()), queue=queue, seen=timezone.now()).save()


def deregister(name: str) -> None:
    Worker.objects.filter(name=name).delete()
