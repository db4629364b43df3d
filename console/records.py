"""What every stored object has."""

import uuid
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from console.errors import StaleError
from scheduler.errors import InputError

NAME_LENGTH = 200


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created = models.DateTimeField(default=timezone.now, editable=False, db_index=True)

    class Meta:
        abstract = True
        ordering = ["-created"]


class Editable(models.Model):
    """An object that users edit in place. Each edit says which version it began from."""

    resource_version = models.PositiveIntegerField(default=1, editable=False)
    edited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        abstract = True

    def begin_edit(self, actor: Any, resource_version: int | None) -> None:
        """Lock the row for this transaction, read it afresh, and count the edit. A stale one raises StaleError."""
        row = type(self)._default_manager.filter(pk=self.pk)
        self.refresh_from_db(from_queryset=row.select_for_update(no_key=True))
        self.check_version(actor, resource_version)
        self.resource_version, self.edited_by = self.resource_version + 1, actor
        row.update(resource_version=self.resource_version, edited_by=actor)

    def check_version(self, actor: Any, resource_version: int | None) -> None:
        """An edit that names no version passes unless it follows someone else's, which its author may not have seen."""
        noun = self._meta.verbose_name
        if resource_version is None and self.edited_by not in (None, actor):
            raise StaleError(
                f"{self.edited_by} was the last to change this {noun}. "
                "Read it, and send its `resource_version` with your change."
            )
        if resource_version not in (None, self.resource_version):
            who = "You have" if self.edited_by == actor else f"{self.edited_by or 'Someone'} has"
            raise StaleError(f"{who} changed this {noun} since this edit began.")


def bulky_fields(model: type[models.Model]) -> list[str]:
    """The names of those that may be large, to defer in a query over many rows."""
    kinds = (models.BinaryField, models.JSONField, models.TextField)
    return [field.name for field in model._meta.concrete_fields if isinstance(field, kinds)]


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= NAME_LENGTH or "\0" in name:
        raise InputError(f"A name is 1 to {NAME_LENGTH} characters of text.", place="name")
    return name
