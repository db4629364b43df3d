"""The foreign key to a snapshot."""

from typing import Any, TypeVar

from django.db import models
from django.db.models.fields.related_descriptors import ForwardManyToOneDescriptor

from console.clusters.models import Snapshot

Given = TypeVar("Given", contravariant=True)
Read = TypeVar("Read", covariant=True)

SNAPSHOT_LARGE_FIELDS = tuple(f"snapshot__{field}" for field in Snapshot.LARGE_FIELDS)
"""The fields to defer after `select_related("snapshot")`, which bypasses the foreign key's own query."""


class _DeferringDescriptor(ForwardManyToOneDescriptor):  # type: ignore[type-arg]
    def get_queryset(self, **hints: Any) -> models.QuerySet[Snapshot]:
        return super().get_queryset(**hints).defer(*Snapshot.LARGE_FIELDS)


class SnapshotForeignKey(models.ForeignKey[Given, Read]):
    """Defers the snapshot's large fields, since decoding them can take longer than the work that needs the snapshot."""

    forward_related_accessor_class = _DeferringDescriptor

    def deconstruct(self) -> Any:
        """Migrations see a plain foreign key."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.ForeignKey", arguments, options
