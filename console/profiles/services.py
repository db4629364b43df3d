"""Profiles and their revisions. To start from a scheduler's default, pass `scheduler.default_setup(...)`."""

from collections.abc import Iterable
from typing import IO

import msgspec
from django.db import transaction
from django.db.models import ProtectedError

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.base_models import clean_name
from console.errors import ConflictError, StaleError
from console.profiles.models import Profile, Revision
from console.serialisation import digest
from console.text_input import check_text, read_text
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError


def read_documents(files: Iterable[IO[bytes]]) -> tuple[Document, ...]:
    return tuple(Document(file.name, read_text(file.name, file)) for file in files)


def clean_setup(setup: Setup) -> Setup:
    """The setup with its scheduler and flavour filled in. Raises InputError if the scheduler would refuse it."""
    names = [document.name for document in setup.documents]
    for document in setup.documents:
        check_text(document.text, document.name)
        if names.count(document.name) > 1:
            raise InputError("Two documents have this name.", document.name)
    check_text("".join([setup.version, *setup.flags, *setup.flags.values()]), "flags")
    resolved = scheduler.resolve(setup).id
    return msgspec.structs.replace(setup, scheduler=resolved.name, flavour=resolved.flavour)


def create_profile(
    *, actor: User, name: str, setup: Setup, description: str = "", message: str = "", example: str = ""
) -> Profile:
    require_role(actor, Role.EDITOR)
    name, setup = clean_name(name), clean_setup(setup)
    with transaction.atomic():
        profile = Profile.objects.create(
            name=name, description=description, scheduler=setup.scheduler, example=example, created_by=actor
        )
        revision = _add_revision(actor, profile, 1, setup, message)
        audit.record(actor, "profile.created", profile, digest=revision.digest)
    return profile


def save_revision(
    *, actor: User, profile: Profile, setup: Setup, message: str = "", base: Revision | None = None
) -> Revision:
    """Add a revision, or return the latest one if nothing changed.

    `base` is the revision that the editing began from. If another has been saved since, this raises StaleError, so that
    nobody unknowingly undoes a colleague's change. Without `base`, it does so if the latest is someone else's.
    """
    require_role(actor, Role.EDITOR)
    setup = clean_setup(setup)
    if setup.scheduler != profile.scheduler:
        raise InputError(f"This config is for {setup.scheduler}, and the profile is for {profile.scheduler}.")
    with transaction.atomic():
        latest = Profile.objects.select_for_update().get(pk=profile.pk).latest
        if latest.digest == digest(setup):
            return latest
        if base and base != latest:
            raise StaleError(f"{latest.author} has saved revision {latest.number} since you began.")
        if not base and latest.number > 1 and latest.author != actor:
            raise StaleError(f"{latest.author} has saved revision {latest.number}. Read it, and send it as `base`.")
        revision = _add_revision(actor, profile, latest.number + 1, setup, message)
        audit.record(actor, "revision.saved", revision, digest=revision.digest)
    return revision


@transaction.atomic
def update_profile(
    *,
    actor: User,
    profile: Profile,
    name: str | None = None,
    description: str | None = None,
    resource_version: int | None = None,
) -> Profile:
    """None leaves a value as it is."""
    require_role(actor, Role.EDITOR)
    profile.begin_edit(actor, resource_version)
    before = profile.name
    profile.name = before if name is None else clean_name(name)
    profile.description = profile.description if description is None else description
    profile.save(update_fields=["name", "description"])
    audit.record(actor, "profile.changed", profile, name_before=before)
    return profile


@transaction.atomic
def delete_profile(*, actor: User, profile: Profile) -> None:
    """Its revisions and their runs go with it."""
    require_role(actor, Role.EDITOR)
    audit.record(actor, "profile.deleted", profile)
    try:
        profile.delete()
    except ProtectedError as error:
        raise ConflictError("Other records rest on this profile, so it is kept.") from error


def _add_revision(actor: User, profile: Profile, number: int, setup: Setup, message: str) -> Revision:
    return Revision.objects.create(
        profile=profile,
        number=number,
        digest=digest(setup),
        message=message,
        author=actor,
        **msgspec.to_builtins(setup),
    )
