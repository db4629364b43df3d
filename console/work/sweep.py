"""Keeping the rows' promises when a message or a worker is lost. Any number of processes may sweep at once."""

from django.apps import apps
from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from console.work import presence, queueing
from console.work.models import State, Work, Worker


def kinds() -> list[type[Work]]:
    return [model for model in apps.get_models() if issubclass(model, Work)]


def sweep() -> None:
    now = timezone.now()
    _take_back(Q(due__lt=now))
    for model in kinds():
        for row in model._default_manager.filter(state=State.QUEUED, due__lt=now).order_by("created"):
            queueing.send(row)


def release(worker: str) -> None:
    """Take back the rows of a worker that is known to be dead, without waiting for their leases."""
    Worker.objects.filter(name=worker).delete()
    _take_back(Q(worker=worker))


def tidy() -> None:
    Worker.objects.exclude(pk__in=presence.present()).delete()
    for model in kinds():
        model.tidy()


def _take_back(lost: Q) -> None:
    for model in kinds():
        running = model._default_manager.filter(lost, state=State.RUNNING)
        for row in running:
            held = running.filter(pk=row.pk, attempt=row.attempt)
            if row.attempt >= settings.MAX_ATTEMPTS:
                cause = f"Its worker stopped in each of {row.attempt} attempts. It may need more memory."
                held.update(state=State.FAILED, finished=timezone.now(), error_cause=cause)
            elif held.update(state=State.QUEUED, steps_done=0):
                queueing.send(row)
