"""How another row refers to its snapshot."""

from typing import Any, TypeVar

from django.db import models
from django.db.models.fields.related_descriptors import ForwardManyToOneDescriptor

from console.clusters.models import Snapshot

Given = TypeVar("Given", contravariant=True)
Read = TypeVar("Read", covariant=True)

JOINED_BULK = tuple(f"snapshot__{field}" for field in Snapshot.BULKY)
"""What to defer beside `select_related("snapshot")`, which does not go through the key's own query."""


class _WithoutBulk(ForwardManyToOneDescriptor):  # type: ignore[type-arg]
    def get_queryset(self, **hints: Any) -> models.QuerySet[Snapshot]:
        return super().get_queryset(**hints).defer(*Snapshot.BULKY)


class SnapshotKey(models.ForeignKey[Given, Read]):
    """Following it leaves the bulky fields unread until they are used. Decoding them can outlast the work itself."""

    forward_related_accessor_class = _WithoutBulk

    def deconstruct(self) -> Any:
        """To a migration it is a plain foreign key."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.ForeignKey", arguments, options
