"""Examples. Each is a folder here, with an example.toml that names its files."""

import tomllib
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import msgspec
from django.db import transaction

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.clusters.models import Snapshot
from console.clusters.services import upload_snapshot
from console.clusters.tasks import read_upload
from console.profiles.models import Profile
from console.profiles.services import create_profile
from console.scenarios.models import Scenario
from console.scenarios.services import create_scenario
from console.work.models import ACTIVE, State
from scheduler.config.setup import Document, Setup
from scheduler.errors import InputError

FOLDER = Path(__file__).parent


class Example(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    slug: str
    title: str
    description: str
    hint: str
    """What to try, once it is open."""
    manifests: list[str]
    profile: str
    """The profile's name."""
    config: list[str]
    version: str = ""
    flags: dict[str, str] = {}
    scenario: str
    """The scenario's name. Its text is in scenario.yaml."""


class Installed(NamedTuple):
    snapshot: Snapshot
    profile: Profile
    scenario: Scenario


def examples() -> dict[str, Example]:
    """By slug."""
    return {
        path.parent.name: msgspec.convert({**tomllib.loads(path.read_text("utf-8")), "slug": path.parent.name}, Example)
        for path in sorted(FOLDER.glob("*/example.toml"))
    }


def install_example(*, actor: User, slug: str) -> Installed:
    """Add whichever of its three parts are missing; if none is, a viewer may call it too. The snapshot is ready."""
    example = examples().get(slug)
    if example is None:
        raise InputError(f"There is no example named {slug!r}.")
    require_role(actor, Role.VIEWER)
    with transaction.atomic():
        # Examples have no row of their own to lock, and any one row makes the second of two clicks wait.
        User.objects.select_for_update(no_key=True).earliest("created")
        usable = Snapshot.objects.filter(example=slug, state__in=[*ACTIVE, State.DONE])
        return Installed(
            usable.first() or _add_snapshot(actor, example),
            Profile.objects.filter(example=slug).first() or _add_profile(actor, example),
            Scenario.objects.filter(example=slug).first() or _add_scenario(actor, example),
        )


def _add_snapshot(actor: User, example: Example) -> Snapshot:
    with ExitStack() as stack:
        files = [stack.enter_context((FOLDER / example.slug / name).open("rb")) for name in example.manifests]
        snapshot = upload_snapshot(actor=actor, files=files, name=example.title, example=example.slug)
    # An example is small. Read here, it opens at once, however busy the workers are.
    read_upload(str(snapshot.pk))
    snapshot.refresh_from_db()
    return snapshot


def _add_profile(actor: User, example: Example) -> Profile:
    documents = tuple(Document(name, _text(example, name)) for name in example.config)
    setup = Setup(documents=documents, version=example.version, flags=example.flags)
    return create_profile(
        actor=actor, name=example.profile, description=example.hint, setup=setup, example=example.slug
    )


def _add_scenario(actor: User, example: Example) -> Scenario:
    text = _text(example, "scenario.yaml")
    return create_scenario(actor=actor, name=example.scenario, text=text, example=example.slug)


def _text(example: Example, name: str) -> str:
    return (FOLDER / example.slug / name).read_text("utf-8")
