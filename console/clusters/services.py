from collections.abc import Sequence
from typing import IO

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from msgspec import structs

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.base_models import NAME_LENGTH, clean_name
from console.clusters import uploads
from console.clusters.models import Cluster, Snapshot
from console.profiles.models import Profile
from console.profiles.services import create_profile
from console.work import dispatch
from console.work.models import State
from scheduler.errors import InputError


def upload_snapshot(*, actor: User, files: Sequence[IO[bytes]], name: str = "", example: str = "") -> Snapshot:
    """Store the files encrypted, and queue the job that reads them. Each file needs a `name`, as Django's uploaded ones
    have. The snapshot's name defaults to the first file's.
    """
    require_role(actor, Role.EDITOR)
    if not files:
        raise InputError("Choose at least one file.", place="files")
    names = [file.name.rpartition("/")[2] for file in files]
    name = clean_name(name.strip() or names[0][:NAME_LENGTH])
    snapshot = Snapshot(name=name, files=names, example=example, created_by=actor)
    snapshot.size_bytes = sum(_size(file) for file in files)
    if snapshot.size_bytes > settings.MAX_UPLOAD_BYTES:
        raise InputError(f"The upload is larger than the limit of {settings.MAX_UPLOAD_BYTES >> 20} MiB. Gzip it.")
    uploads.store(snapshot, files)
    with transaction.atomic():
        snapshot.save()
        audit.record(actor, "snapshot.uploaded", snapshot, files=names)
        dispatch.enqueue(snapshot)
    return snapshot


@transaction.atomic
def capture_snapshot(*, actor: User, cluster: Cluster) -> Snapshot:
    """Queue a capture. If one is queued and has not begun, it will be just as recent, so it is returned instead."""
    require_role(actor, Role.EDITOR)
    cluster = Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)
    if queued := cluster.snapshots.filter(state=State.QUEUED).first():
        return queued
    moment = f" at {timezone.now():%Y-%m-%d %H:%M:%S}"
    name = cluster.name[: NAME_LENGTH - len(moment)] + moment
    snapshot = Snapshot.objects.create(name=name, cluster=cluster, expires=True, created_by=actor)
    audit.record(actor, "snapshot.captured", snapshot, identity=cluster.identity)
    dispatch.enqueue(snapshot)
    return snapshot


def import_setup(*, actor: User, snapshot: Snapshot, index: int, name: str = "") -> Profile:
    """Create a profile from one of `snapshot.live_setups`, or return an identical one of the same name. If the snapshot
    lacks the scheduler's config, the profile gets the stock one.
    """
    require_role(actor, Role.EDITOR)
    if not 0 <= index < len(snapshot.live):
        raise InputError(f"The snapshot shows {len(snapshot.live)} schedulers, counted from 0.", place="index")
    setup = snapshot.live_setups[index]
    usual_name, message = (
        f"{setup.scheduler} from {snapshot.cluster or snapshot}",
        f"Found in the snapshot {snapshot}",
    )
    if not setup.documents:
        stock = scheduler.default_setup(setup.scheduler, setup.flavour, setup.version)
        setup = structs.replace(setup, documents=stock.documents)
        usual_name = f"Stock {setup.scheduler} for {snapshot.cluster or snapshot}"
        message = f"The stock config, since the snapshot {snapshot} lacks the cluster's own"
    name = clean_name(name or usual_name[:NAME_LENGTH])
    for profile in Profile.objects.filter(name=name):
        if profile.latest.setup == setup:
            return profile
    return create_profile(actor=actor, name=name, setup=setup, message=message)


@transaction.atomic
def rename_snapshot(*, actor: User, snapshot: Snapshot, name: str, resource_version: int | None = None) -> Snapshot:
    """A capture that has been given a name no longer expires."""
    require_role(actor, Role.EDITOR)
    snapshot.begin_edit(actor, resource_version)
    before, snapshot.name = snapshot.name, clean_name(name)
    snapshot.expires = False
    snapshot.save(update_fields=["name", "expires"])
    audit.record(actor, "snapshot.renamed", snapshot, name_before=before)
    return snapshot


def _size(file: IO[bytes]) -> int:
    size = file.seek(0, 2)
    file.seek(0)
    return size
