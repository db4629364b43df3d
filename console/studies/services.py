"""What all kinds of study share, and suites. A study is returned at once; `long_polls.wait` waits for it to end."""

from collections.abc import Sequence

import msgspec
from django.db import transaction

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.base_models import NAME_LENGTH, clean_name
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.errors import StaleError
from console.profiles.models import Profile, Revision
from console.profiles.services import save_revision
from console.runs.models import Run
from console.runs.services import check_run_inputs, start_run
from console.scenarios.models import Scenario
from console.scenarios.services import checked_scenario, create_scenario
from console.studies.models import Kind, Study, Suite
from console.studies.schema import Case, StudyQuestion
from console.work import dispatch
from console.work.models import ACTIVE
from scheduler.analysis.capacity.answers import CitedRun
from scheduler.errors import InputError
from scheduler.limits import Limit
from scheduler.snapshot.openb import check_ratio

SUITE_SCENARIOS = Limit(100, "scenarios in a suite")
CITED_PREFIX = "Capacity study "
"""The prefix of the name under which a cited run's scenario is saved."""


def cited_run(study: Study, index: int) -> CitedRun:
    """One of the runs that a capacity answer cites, counted from 0."""
    runs = answer.runs if (answer := study.answer.capacity) else []
    if not 0 <= index < len(runs):
        raise InputError(f"This study cites no run {index}.", place="index")
    return runs[index]


@transaction.atomic
def repeat_run(*, actor: User, study: Study, index: int) -> Run:
    """Save a cited run's scenario, and run it as the study did. A repeated call returns the same run."""
    require_role(actor, Role.EDITOR)
    cited = cited_run(study, index)
    name = f"{CITED_PREFIX}{study.pk.hex[:8]}: {cited.title.lower()}"[:NAME_LENGTH]
    dispatch.lock(study)
    scenario = Scenario.objects.filter(name=name, text=checked_scenario(cited.scenario, name)).first()
    scenario = scenario or create_scenario(
        actor=actor, name=name, text=cited.scenario, description=study.headline, snapshot=study.snapshot
    )
    seed = study.question.seed
    return start_run(actor=actor, snapshot=study.snapshot, revision=study.revision, scenario=scenario, seed=seed)


def newer_revision(study: Study, user: User) -> Revision | None:
    """The profile's latest revision, if saving a trial would undo it. A trial that this user saved does not count."""
    latest = study.revision.profile.latest
    is_own_pick = latest.author == user and str(latest.pk) in study.saved.values()
    return None if latest.digest == study.revision.digest or is_own_pick else latest


def save_trial(
    *, actor: User, study: Study, trial: int, base: Revision | None = None, replace_newer: bool = False
) -> Revision:
    """Save a trial of a search, finished or not, as the profile's latest revision.

    It replaces a newer revision only if that is `base`, or with `replace_newer`.
    """
    require_role(actor, Role.EDITOR)
    changes = next((tried.changes for tried in study.answer.trials if tried.number == trial), None)
    if not changes:
        raise InputError(f"This study has no trial {trial} that changes anything.", place="trial")
    setup = scheduler.edit(study.revision.setup, changes, cluster_of(study.snapshot))
    message = "From a weight search: " + ", ".join(f"{name} = {value}" for name, value in changes.items())
    with transaction.atomic():
        profile = Profile.objects.select_for_update().get(pk=study.revision.profile_id)
        study.refresh_from_db(fields=["saved"])
        newer = newer_revision(study, actor)
        if newer and newer != base and newer.setup != setup and not replace_newer:
            raise StaleError(
                f"{newer.author} has saved revision {newer.number}, whose changes this would undo. "
                "Search again from it, or read it and save the trial over it."
            )
        revision = save_revision(actor=actor, profile=profile, setup=setup, message=message, base=profile.latest)
        study.saved[str(trial)] = str(revision.pk)
        study.save(update_fields=["saved"])
    return revision


@transaction.atomic
def create_suite(*, actor: User, profile: Profile, name: str, scenarios: Sequence[Scenario]) -> Suite:
    require_role(actor, Role.EDITOR)
    suite = Suite.objects.create(profile=profile, name=clean_name(name), created_by=actor)
    _set_scenarios(suite, scenarios)
    audit.record(actor, "suite.created", suite)
    return suite


@transaction.atomic
def update_suite(
    *,
    actor: User,
    suite: Suite,
    name: str | None = None,
    scenarios: Sequence[Scenario] | None = None,
    resource_version: int | None = None,
) -> Suite:
    """None leaves a value as it is."""
    require_role(actor, Role.EDITOR)
    suite.begin_edit(actor, resource_version)
    suite.name = suite.name if name is None else clean_name(name)
    suite.save(update_fields=["name"])
    if scenarios is not None:
        _set_scenarios(suite, scenarios)
    audit.record(actor, "suite.changed", suite)
    return suite


@transaction.atomic
def delete_suite(*, actor: User, suite: Suite) -> None:
    """The suite's studies are kept, with the scenarios that they ran."""
    require_role(actor, Role.EDITOR)
    audit.record(actor, "suite.deleted", suite)
    suite.delete()


def _set_scenarios(suite: Suite, scenarios: Sequence[Scenario]) -> None:
    if not scenarios:
        raise InputError("A suite needs at least one scenario.", place="scenarios")
    SUITE_SCENARIOS.check(len(scenarios), place="scenarios")
    suite.scenarios.set(scenarios)


def case_of(scenario: Scenario | None) -> Case:
    return Case(scenario.name, scenario.text, scenario.pk) if scenario else Case()


@transaction.atomic
def start_study(
    actor: User,
    kind: Kind,
    snapshot: Snapshot,
    revision: Revision,
    question: StudyQuestion,
    candidate: Revision | None = None,
    suite: Suite | None = None,
) -> Study:
    """A repeated call returns the same study while that is running."""
    check_run_inputs(snapshot, question.seed)
    if question.inflate is not None:
        check_ratio(question.inflate)
    same = {"kind": kind, "snapshot": snapshot, "revision": revision, "candidate": candidate, "suite": suite}
    dispatch.lock(revision)
    for study in Study.objects.filter(**same, state__in=ACTIVE):
        if study.question == question:
            return study
    asked, suite_name = msgspec.to_builtins(question), suite.name if suite else ""
    study = Study.objects.create(**same, asked=asked, suite_name=suite_name, created_by=actor)
    audit.record(actor, "study.started", study)
    dispatch.enqueue(study)
    return study
