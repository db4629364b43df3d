from collections.abc import Sequence
from typing import IO

from django.conf import settings
from django.db import transaction
from django.db.models import ProtectedError
from django.utils import timezone
from msgspec import structs

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters import uploads
from console.clusters.models import Cluster, Content, Snapshot
from console.errors import ConflictError
from console.profiles.models import Profile
from console.profiles.services import create_profile
from console.records import NAME_LENGTH, checked_name
from console.work import queueing
from console.work.models import State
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
def capture_snapshot(*, actor: User, cluster: Cluster) -> Snapshot:
    """Queue a capture. One that has yet to begin is just as fresh, so that one is given back if there is one."""
    require_role(actor, Role.EDITOR)
    cluster = Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)
    if waiting := cluster.snapshots.filter(state=State.QUEUED).first():
        return waiting
    moment = f" at {timezone.now():%Y-%m-%d %H:%M:%S}"
    name = cluster.name[: NAME_LENGTH - len(moment)] + moment
    snapshot = Snapshot.objects.create(name=name, cluster=cluster, expires=True, created_by=actor)
    audit.record(actor, "snapshot.captured", snapshot, identity=cluster.identity)
    queueing.send(snapshot)
    return snapshot


def import_setup(*, actor: User, snapshot: Snapshot, index: int, name: str = "") -> Profile:
    """A profile of one of `snapshot.live_setups`. One of that name that holds just this already is given back.

    Where the snapshot lacks the scheduler's config, the profile has the stock one.
    """
    require_role(actor, Role.EDITOR)
    if not 0 <= index < len(snapshot.live):
        raise InputError(f"The snapshot shows {len(snapshot.live)} schedulers, counted from 0.", place="index")
    setup = snapshot.live_setups[index]
    usual, message = f"{setup.scheduler} from {snapshot.cluster or snapshot}", f"Found in the snapshot {snapshot}"
    if not setup.documents:
        stock = scheduler.default_setup(setup.scheduler, setup.flavour, setup.version)
        setup = structs.replace(setup, documents=stock.documents)
        usual = f"Stock {setup.scheduler} for {snapshot.cluster or snapshot}"
        message = f"The stock config, since the snapshot {snapshot} lacks the cluster's own"
    name = checked_name(name or usual[:NAME_LENGTH])
    for profile in Profile.objects.filter(name=name):
        if profile.latest.setup == setup:
            return profile
    return create_profile(actor=actor, name=name, setup=setup, message=message)


@transaction.atomic
def rename_snapshot(*, actor: User, snapshot: Snapshot, name: str, resource_version: int | None = None) -> Snapshot:
    """A capture that has been given a name no longer expires."""
    require_role(actor, Role.EDITOR)
    snapshot.begin_edit(actor, resource_version)
    before, snapshot.name = snapshot.name, checked_name(name)
    snapshot.expires = False
    snapshot.save(update_fields=["name", "expires"])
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
