from collections.abc import Sequence
from typing import IO

from django.conf import settings
from django.db import transaction
from django.db.models import ProtectedError

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters import uploads
from console.clusters.models import Content, Snapshot
from console.errors import ConflictError
from console.records import NAME_LENGTH, checked_name
from console.work import queueing
from scheduler.errors import InputError


def upload_snapshot(*, actor: User, files: Sequence[IO[bytes]], name: str = "", example: str = "") -> Snapshot:
    """Keep the files, encrypted, and queue them to be read. A malformed one fails the snapshot, with its `error`.

    The files need a `name`, as Django's uploaded ones have. The first one's is the snapshot's by default.
    """
    require_role(actor, Role.EDITOR)
    if not files:
        raise InputError("Choose at least one file.", place="files")
    names = [file.name.rpartition("/")[2] for file in files]
    name = checked_name(name.strip() or names[0][:NAME_LENGTH])
    snapshot = Snapshot(name=name, files=names, example=example, created_by=actor)
    snapshot.size_bytes = sum(_size(file) for file in files)
    if snapshot.size_bytes > settings.MAX_UPLOAD_BYTES:
        raise InputError(f"The upload is larger than the limit of {settings.MAX_UPLOAD_BYTES >> 20} MiB. Gzip it.")
    uploads.keep(snapshot, files)
    with transaction.atomic():
        snapshot.save()
        audit.record(actor, "snapshot.uploaded", snapshot, files=names)
        queueing.send(snapshot)
    return snapshot


@transaction.atomic
def rename_snapshot(*, actor: User, snapshot: Snapshot, name: str) -> Snapshot:
    require_role(actor, Role.EDITOR)
    before, snapshot.name = snapshot.name, checked_name(name)
    snapshot.save(update_fields=["name"])
    audit.record(actor, "snapshot.renamed", snapshot, name_before=before)
    return snapshot


@transaction.atomic
def delete_snapshot(*, actor: User, snapshot: Snapshot) -> None:
    """Its runs go with it. If it is being read, the reading stops."""
    require_role(actor, Role.EDITOR)
    audit.record(actor, "snapshot.deleted", snapshot)
    uploads.discard(snapshot)
    try:
        snapshot.delete()
    except ProtectedError as error:
        raise ConflictError("Other records rest on this snapshot, so it is kept.") from error
    Content.objects.filter(digest=snapshot.digest, snapshots=None).delete()


def _size(file: IO[bytes]) -> int:
    size = file.seek(0, 2)
    file.seek(0)
    return size
