"""The abstract models that the apps' models inherit from."""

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
        """Lock and re-read the row, and increment its version. Raises StaleError if `resource_version` is outdated."""
        row = type(self)._default_manager.filter(pk=self.pk)
        self.refresh_from_db(from_queryset=row.select_for_update(no_key=True))
        self.check_version(actor, resource_version)
        self.resource_version, self.edited_by = self.resource_version + 1, actor
        row.update(resource_version=self.resource_version, edited_by=actor)

    def check_version(self, actor: Any, resource_version: int | None) -> None:
        """An edit without a version passes unless someone else made the last edit, which its author may have missed."""
        noun = self._meta.verbose_name
        if resource_version is None and self.edited_by not in (None, actor):
            raise StaleError(
                f"{self.edited_by} was the last to change this {noun}. "
                "Read it, and send its `resource_version` with your change."
            )
        if resource_version not in (None, self.resource_version):
            who = "You have" if self.edited_by == actor else f"{self.edited_by or 'Someone'} has"
            raise StaleError(f"{who} changed this {noun} since this edit began.")


def large_fields(model: type[models.Model]) -> list[str]:
    """The names of the fields that may be large, for `defer` in a query over many rows."""
    kinds = (models.BinaryField, models.JSONField, models.TextField)
    return [field.name for field in model._meta.concrete_fields if isinstance(field, kinds)]


def clean_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= NAME_LENGTH or "\0" in name:
        raise InputError(f"A name is 1 to {NAME_LENGTH} characters of text.", place="name")
    return name
