"""Redacting stored snapshots again, for good. An earlier release kept more of an object than this one does."""

from collections.abc import Iterator

import msgspec
from django.db import models, transaction

from console.audit import services as audit
from console.clusters import contents
from console.clusters.models import Content
from scheduler.model.cluster import Manifest
from scheduler.snapshot.kinds import NOTE_VERSION
from scheduler.snapshot.redaction import redact


def needs_scrubbing(content: Content) -> bool:
    return any(
        msgspec.json.encode(manifest) != msgspec.json.encode(_redacted(manifest), order="sorted")
        for manifest in contents.manifests(content)
    )


def scrub(content: Content) -> None:
    """Its snapshots and their stored results move to the redacted objects, which have a digest of their own."""
    scrubbed = contents.store(_all_redacted(content))
    if scrubbed == content:
        return
    with transaction.atomic():
        for snapshot in content.snapshots.only("name"):
            audit.record(None, "snapshot.scrubbed", snapshot, digest=scrubbed.digest)
        content.snapshots.update(digest=scrubbed.digest)
        content.chunks.all().delete()
        for relation in Content._meta.get_fields(include_hidden=True):
            if isinstance(relation, models.ForeignObjectRel):
                name = relation.field.name
                relation.field.model._base_manager.filter(**{name: content}).update(**{name: scrubbed})
        content.delete()


def _all_redacted(content: Content) -> Iterator[Manifest]:
    return filter(None, map(_redacted, contents.manifests(content)))


def _redacted(manifest: Manifest) -> Manifest | None:
    return manifest if manifest.get("apiVersion") == NOTE_VERSION else redact(manifest)
