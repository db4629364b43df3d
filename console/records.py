"""What every stored object has."""

import uuid

from django.db import models
from django.utils import timezone

from scheduler.errors import InputError

NAME_LENGTH = 200


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created = models.DateTimeField(default=timezone.now, editable=False, db_index=True)

    class Meta:
        abstract = True
        ordering = ["-created"]


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= NAME_LENGTH or "\0" in name:
        raise InputError(f"A name is 1 to {NAME_LENGTH} characters of text.", place="name")
    return name
