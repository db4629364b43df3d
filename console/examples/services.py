"""Installing an example, running it, and trying its cures."""

from contextlib import ExitStack
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.advice.models import Trial
from console.advice.services import start_trial
from console.clusters.models import Snapshot
from console.clusters.services import upload_snapshot
from console.clusters.tasks import ingest_snapshot
from console.drafts.models import Draft
from console.examples.catalogue import Example, example_named
from console.profiles.models import Profile
from console.profiles.services import create_profile
from console.runs.models import Run
from console.runs.services import start_run
from console.scenarios.models import Scenario
from console.scenarios.services import checked_scenario, create_scenario
from console.work import dispatch
from console.work.models import USABLE
from scheduler.errors import InputError


class InstalledExample(NamedTuple):
    snapshot: Snapshot
    profile: Profile
    scenario: Scenario


def install_example(*, actor: User, slug: str) -> InstalledExample:
    """Create whichever of the snapshot, profile and scenario are missing. If none is, a viewer may call this too."""
    example = example_named(slug)
    require_role(actor, Role.VIEWER)
    with transaction.atomic():
        # An example has no row to lock. Locking any fixed row makes the second of two clicks wait.
        User.objects.select_for_update(no_key=True).earliest("created")
        snapshot = _snapshot(actor, example)
        profile = _profiles(slug).first() or _add_profile(actor, example, example.profile)
        scenario = Scenario.objects.filter(example=slug).order_by("created").first()
        return InstalledExample(
            snapshot, profile, scenario or _add_scenario(actor, example, snapshot, example.scenario)
        )


def run_example(*, actor: User, slug: str) -> Run:
    """Install the example and start the run that shows its problem. Once that exists, a viewer may call this too."""
    require_role(actor, Role.VIEWER)
    if not actor.can_edit and (run := problem_run(slug)):
        return run
    snapshot, profile, scenario = _install_as_shipped(actor, slug)
    return start_run(actor=actor, snapshot=snapshot, revision=profile.revisions.get(number=1), scenario=scenario)


def open_example(*, actor: User, slug: str) -> InstalledExample:
    """The example for the tuning page. If the actor has a draft, which would open instead, the profile is a copy."""
    require_role(actor, Role.EDITOR)
    installed, example = _install_as_shipped(actor, slug), example_named(slug)
    with transaction.atomic():
        dispatch.lock(installed.profile)
        profile = _profiles(slug).exclude(pk__in=Draft.objects.unsaved_by(actor).values("profile")).first()
        profile = profile or _add_profile(actor, example, f"{example.profile} ({_profiles(slug).count() + 1})")
    return installed._replace(profile=profile)


def _install_as_shipped(actor: User, slug: str) -> InstalledExample:
    """Install the example with an unedited scenario, adding one if need be. The unedited config is revision 1."""
    snapshot, profile, _ = install_example(actor=actor, slug=slug)
    example = example_named(slug)
    with transaction.atomic():
        dispatch.lock(profile)
        scenario = Scenario.objects.filter(example=slug, text__in=_stored_texts(example)).first()
        scenario = scenario or _add_scenario(actor, example, snapshot, f"{example.scenario}, as it ships")
    return InstalledExample(snapshot, profile, scenario)


def problem_run(slug: str) -> Run | None:
    """The latest run of the unedited example. A later revision or an edited scenario may no longer have the problem."""
    parts = {"snapshot__example": slug, "revision__profile__in": _profiles(slug)[:1], "scenario__example": slug}
    runs = Run.objects.saved().filter(**parts, scenario_text__in=_stored_texts(example_named(slug)))
    return runs.filter(revision__number=1, seed=0, state__in=USABLE).first()


def try_example_cure(*, actor: User, slug: str, index: int) -> Trial:
    """Start a trial of the example's cure number `index`, counting from 0."""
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


def _snapshot(actor: User, example: Example, slug: str = "", name: str = "") -> Snapshot:
    slug = slug or example.slug
    if snapshot := Snapshot.objects.filter(example=slug, state__in=USABLE).first():
        return snapshot
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("rb")) for path in example.files]
        snapshot = upload_snapshot(actor=actor, files=files, name=name or example.title, example=slug)
    # An example is small, so it is read here, and opens at once however busy the workers are.
    ingest_snapshot(str(snapshot.pk))
    snapshot.refresh_from_db()
    return snapshot


def _profiles(slug: str) -> QuerySet[Profile]:
    return Profile.objects.filter(example=slug).order_by("created")


def _add_profile(actor: User, example: Example, name: str) -> Profile:
    return create_profile(actor=actor, name=name, description=example.hint, setup=example.setup, example=example.slug)


def _add_scenario(actor: User, example: Example, snapshot: Snapshot, name: str) -> Scenario:
    return create_scenario(actor=actor, name=name, text=example.scenario_text, example=example.slug, snapshot=snapshot)


def _stored_texts(example: Example) -> list[str]:
    """The scenario's text with its comments, and rewritten without them. A database may hold either."""
    written = scheduler.write_scenario(scheduler.read_scenario(example.scenario_text))
    return [checked_scenario(text, example.scenario) for text in (example.scenario_text, written)]
