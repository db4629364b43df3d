"""Installing an example: its snapshot, its profile and its scenario."""

from contextlib import ExitStack
from typing import NamedTuple

from django.db import transaction

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.clusters.models import Snapshot
from console.clusters.services import upload_snapshot
from console.clusters.tasks import read_upload
from console.examples.catalogue import Example, example_named, examples
from console.profiles.models import Profile
from console.profiles.services import create_profile
from console.scenarios.models import Scenario
from console.scenarios.services import create_scenario
from console.work.models import ACTIVE, State

__all__ = ["Example", "Installed", "examples", "install_example"]


class Installed(NamedTuple):
    snapshot: Snapshot
    profile: Profile
    scenario: Scenario


def install_example(*, actor: User, slug: str) -> Installed:
    """Add whichever of its three parts are missing; if none is, a viewer may call it too. The snapshot is ready."""
    example = example_named(slug)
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
        files = [stack.enter_context(path.open("rb")) for path in example.files]
        snapshot = upload_snapshot(actor=actor, files=files, name=example.title, example=example.slug)
    # An example is small. Read here, it opens at once, however busy the workers are.
    read_upload(str(snapshot.pk))
    snapshot.refresh_from_db()
    return snapshot


def _add_profile(actor: User, example: Example) -> Profile:
    return create_profile(
        actor=actor, name=example.profile, description=example.hint, setup=example.setup, example=example.slug
    )


def _add_scenario(actor: User, example: Example) -> Scenario:
    return create_scenario(actor=actor, name=example.scenario, text=example.scenario_text, example=example.slug)
