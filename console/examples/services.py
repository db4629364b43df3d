"""Installing an example, running its trouble, and proving its cures."""

from contextlib import ExitStack
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.advice.models import Trial
from console.advice.services import USABLE, start_trial
from console.clusters.models import Snapshot
from console.clusters.services import upload_snapshot
from console.clusters.tasks import read_upload
from console.drafts.models import Draft
from console.examples.catalogue import Example, example_named, examples
from console.profiles.models import Profile
from console.profiles.services import create_profile
from console.runs.models import Run
from console.runs.services import start_run
from console.scenarios.models import Scenario
from console.scenarios.services import checked_scenario, create_scenario
from scheduler.errors import InputError

__all__ = [
    "Example",
    "Installed",
    "examples",
    "install_example",
    "open_example",
    "prove_cure",
    "run_example",
    "troubled_run",
]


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
        snapshot = _snapshot(actor, example)
        profile = _profiles(slug).first() or _add_profile(actor, example, example.profile)
        scenario = Scenario.objects.filter(example=slug).order_by("created").first()
        return Installed(snapshot, profile, scenario or _add_scenario(actor, example, snapshot, example.scenario))


def run_example(*, actor: User, slug: str) -> Run:
    """Install it, and start the run that shows its trouble. Once that exists, a viewer may call this too."""
    require_role(actor, Role.VIEWER)
    if not actor.can_edit and (run := troubled_run(slug)):
        return run
    snapshot, profile, scenario = _install_as_shipped(actor, slug)
    return start_run(actor=actor, snapshot=snapshot, revision=profile.revisions.get(number=1), scenario=scenario)


def open_example(*, actor: User, slug: str) -> Installed:
    """What to tune, from revision 1. The profile is a copy if the actor has a draft, which would open instead."""
    require_role(actor, Role.EDITOR)
    installed, example = _install_as_shipped(actor, slug), example_named(slug)
    with transaction.atomic():
        Profile.objects.select_for_update(no_key=True).filter(pk=installed.profile.pk).exists()
        profile = _profiles(slug).exclude(pk__in=Draft.objects.unsaved_by(actor).values("profile")).first()
        profile = profile or _add_profile(actor, example, f"{example.profile} ({_profiles(slug).count() + 1})")
    return installed._replace(profile=profile)


def _install_as_shipped(actor: User, slug: str) -> Installed:
    """With a scenario that nobody has edited, which is added if need be. The config as it ships is revision 1."""
    snapshot, profile, _ = install_example(actor=actor, slug=slug)
    example = example_named(slug)
    with transaction.atomic():
        Profile.objects.select_for_update(no_key=True).filter(pk=profile.pk).exists()
        scenario = Scenario.objects.filter(example=slug, text__in=_stored_texts(example)).first()
        scenario = scenario or _add_scenario(actor, example, snapshot, f"{example.scenario}, as it ships")
    return Installed(snapshot, profile, scenario)


def troubled_run(slug: str) -> Run | None:
    """The latest run of the example as it ships: a later revision, or an edit of its scenario, may have cured it."""
    parts = {"snapshot__example": slug, "revision__profile__in": _profiles(slug)[:1], "scenario__example": slug}
    runs = Run.objects.saved().filter(**parts, scenario_text__in=_stored_texts(example_named(slug)))
    return runs.filter(revision__number=1, seed=0, state__in=USABLE).first()


def prove_cure(*, actor: User, slug: str, index: int) -> Trial:
    """Run the example's cured twin beside it. Its cures count from 0."""
    require_role(actor, Role.EDITOR)
    example = example_named(slug)
    if not 0 <= index < len(example.cures):
        raise InputError(f"This example has no cure {index}.", place="cure")
    twin = example.cures[index]
    run, cured = run_example(actor=actor, slug=slug), example.cured(twin)
    snapshot = None
    if cured.manifests != example.manifests:
        snapshot = _snapshot(actor, cured, f"{slug}-cure-{index}", f"{example.title}: {twin.title}")
    return start_trial(
        actor=actor,
        run=run,
        cure=example.cure_of(twin),
        code="" if twin.keeps_finding else example.finding,
        setup=cured.setup,
        scenario_text=cured.scenario_text,
        snapshot=snapshot,
    )


def _snapshot(actor: User, example: Example, mark: str = "", name: str = "") -> Snapshot:
    mark = mark or example.slug
    if snapshot := Snapshot.objects.filter(example=mark, state__in=USABLE).first():
        return snapshot
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("rb")) for path in example.files]
        snapshot = upload_snapshot(actor=actor, files=files, name=name or example.title, example=mark)
    # An example is small. Read here, it opens at once, however busy the workers are.
    read_upload(str(snapshot.pk))
    snapshot.refresh_from_db()
    return snapshot


def _profiles(slug: str) -> QuerySet[Profile]:
    return Profile.objects.filter(example=slug).order_by("created")


def _add_profile(actor: User, example: Example, name: str) -> Profile:
    return create_profile(actor=actor, name=name, description=example.hint, setup=example.setup, example=example.slug)


def _add_scenario(actor: User, example: Example, snapshot: Snapshot, name: str) -> Scenario:
    return create_scenario(actor=actor, name=name, text=example.scenario_text, example=example.slug, snapshot=snapshot)


def _stored_texts(example: Example) -> list[str]:
    """Its scenario as typed, and written afresh without its comments: a database may hold either."""
    written = scheduler.write_scenario(scheduler.read_scenario(example.scenario_text))
    return [checked_scenario(text, example.scenario) for text in (example.scenario_text, written)]
