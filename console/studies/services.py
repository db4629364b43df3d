"""Asking for studies, and keeping suites. A study is given back at once; `waiting.wait` waits for its answer."""

from collections.abc import Sequence

import msgspec
from django.db import transaction
from django.db.models import ProtectedError

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.errors import ConflictError, StaleError
from console.packing import pack
from console.profiles.models import Profile, Revision
from console.profiles.services import save_revision
from console.records import NAME_LENGTH, checked_name
from console.runs.models import Run
from console.runs.services import MAX_SEED, start_run
from console.scenarios.models import Scenario
from console.scenarios.services import checked_scenario, create_scenario
from console.studies.models import Kind, Study, Suite
from console.studies.records import Asked, Case, StudyQuestion
from console.studies.unfinished import unjudged_seeds
from console.texts import check_text
from console.work import queueing
from console.work.models import ACTIVE
from scheduler.analysis.answers import CitedRun
from scheduler.analysis.comparison import DEFAULT_SEEDS, check_seeds
from scheduler.analysis.goals import Goal
from scheduler.errors import InputError
from scheduler.limits import Limit
from scheduler.snapshot.traces import check_ratio

SUITE_SCENARIOS = Limit(100, "scenarios in a suite")
CITED_PREFIX = "Capacity study "
"""How the name of a scenario that an answer cites begins."""


def start_comparison(
    *,
    actor: User,
    snapshot: Snapshot,
    revision: Revision,
    candidate: Revision,
    scenario: Scenario | None = None,
    suite: Suite | None = None,
    seeds: int = DEFAULT_SEEDS,
    seed: int = 0,
    inflate: float | None = None,
) -> Study:
    """Judge `candidate` against `revision`, on one scenario or on each of a suite's."""
    require_role(actor, Role.EDITOR)
    check_seeds(seeds)
    if suite and scenario:
        raise InputError("Choose a scenario or a suite, not both.", place="suite")
    cases = tuple(map(_case, suite.scenarios.order_by("name") if suite else [scenario]))
    if not cases:
        raise ConflictError("This suite's scenarios have all been deleted.")
    question = StudyQuestion(cases=cases, seeds=seeds, seed=seed, inflate=inflate)
    return _start(actor, Kind.COMPARISON, snapshot, revision, question, candidate, suite)


def start_search(
    *,
    actor: User,
    snapshot: Snapshot,
    revision: Revision,
    goal: Goal,
    scenario: Scenario | None = None,
    inflate: float | None = None,
) -> Study:
    require_role(actor, Role.EDITOR)
    goal.check()
    check_text("".join(goal.only), "only")
    question = StudyQuestion(cases=(_case(scenario),), goal=goal, seed=goal.seed, inflate=inflate)
    return _start(actor, Kind.SEARCH, snapshot, revision, question)


def start_capacity(
    *,
    actor: User,
    snapshot: Snapshot,
    revision: Revision,
    asked: Asked,
    name: str = "",
    manifests: str = "",
    scenario: Scenario | None = None,
    seed: int = 0,
) -> Study:
    """`name` is of a workload, gang or node in the snapshot. `manifests` give a new one."""
    require_role(actor, Role.EDITOR)
    check_text(name, "name")
    if asked == "spare":
        name = manifests = ""
    elif bool(name.strip()) == bool(manifests.strip()):
        raise InputError("Give either a name from the snapshot, or manifests.", place="name")
    manifests = checked_scenario(manifests, "manifests") if manifests.strip() else ""
    if manifests and not scheduler.read_scenario(manifests).add:
        raise InputError("There is no manifest in this.", place="manifests")
    question = StudyQuestion(cases=(_case(scenario),), asked=asked, name=name.strip(), manifests=manifests, seed=seed)
    return _start(actor, Kind.CAPACITY, snapshot, revision, question)


def cited_run(study: Study, index: int) -> CitedRun:
    """One of those that a capacity answer cites, counted from 0."""
    runs = answer.runs if (answer := study.answer.capacity) else []
    if not 0 <= index < len(runs):
        raise InputError(f"This study cites no run {index}.", place="index")
    return runs[index]


@transaction.atomic
def repeat_run(*, actor: User, study: Study, index: int) -> Run:
    """Save a cited run's scenario, and run it as the study did. Asked for again, it gives back the same run."""
    require_role(actor, Role.EDITOR)
    cited = cited_run(study, index)
    name = f"{CITED_PREFIX}{study.pk.hex[:8]}: {cited.title.lower()}"[:NAME_LENGTH]
    # The lock makes the second of two clicks wait, and then find the first one's scenario.
    Study.objects.select_for_update(no_key=True).filter(pk=study.pk).exists()
    scenario = Scenario.objects.filter(name=name, text=checked_scenario(cited.scenario, name)).first()
    scenario = scenario or create_scenario(
        actor=actor, name=name, text=cited.scenario, description=study.headline, snapshot=study.snapshot
    )
    seed = study.question.seed
    return start_run(actor=actor, snapshot=study.snapshot, revision=study.revision, scenario=scenario, seed=seed)


@transaction.atomic
def cancel_study(*, actor: User, study: Study) -> Study:
    """What it has found so far stays. Of a comparison's unfinished scenario, that is its figures without verdicts."""
    require_role(actor, Role.EDITOR)
    if not queueing.cancel(queueing.same_row(study)):
        raise ConflictError("This study has already ended.")
    study.refresh_from_db()
    if study.kind == Kind.COMPARISON:
        study.packed_answer = pack(msgspec.structs.replace(study.answer, unjudged=unjudged_seeds(study)))
        study.save(update_fields=["packed_answer"])
    study.runs.all().delete()
    audit.record(actor, "study.cancelled", study)
    return study


@transaction.atomic
def delete_study(*, actor: User, study: Study) -> None:
    require_role(actor, Role.EDITOR)
    audit.record(actor, "study.deleted", study)
    try:
        study.delete()
    except ProtectedError as error:
        raise ConflictError("A change request cites this study, so it is kept.") from error


def newer_revision(study: Study, user: User) -> Revision | None:
    """The profile's latest, if a trial of this search would undo it. One's own earlier pick of a trial is no loss."""
    latest = study.revision.profile.latest
    is_own_pick = latest.author == user and str(latest.pk) in study.saved.values()
    return None if latest.digest == study.revision.digest or is_own_pick else latest


def save_trial(
    *, actor: User, study: Study, trial: int, base: Revision | None = None, replace_newer: bool = False
) -> Revision:
    """Make a point of a search, finished or not, the profile's latest revision.

    It replaces a newer revision only if that is `base`, or with `replace_newer`.
    """
    require_role(actor, Role.EDITOR)
    changes = next((each.changes for each in study.answer.trials if each.number == trial), None)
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
    suite = Suite.objects.create(profile=profile, name=checked_name(name), created_by=actor)
    _fill(suite, scenarios)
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
    suite.name = suite.name if name is None else checked_name(name)
    suite.save(update_fields=["name"])
    if scenarios is not None:
        _fill(suite, scenarios)
    audit.record(actor, "suite.changed", suite)
    return suite


@transaction.atomic
def delete_suite(*, actor: User, suite: Suite) -> None:
    """Its results stay, with the scenarios that they ran."""
    require_role(actor, Role.EDITOR)
    audit.record(actor, "suite.deleted", suite)
    suite.delete()


def _fill(suite: Suite, scenarios: Sequence[Scenario]) -> None:
    if not scenarios:
        raise InputError("A suite needs at least one scenario.", place="scenarios")
    SUITE_SCENARIOS.check(len(scenarios), place="scenarios")
    suite.scenarios.set(scenarios)


def _case(scenario: Scenario | None) -> Case:
    return Case(scenario.name, scenario.text, scenario.pk) if scenario else Case()


@transaction.atomic
def _start(
    actor: User,
    kind: Kind,
    snapshot: Snapshot,
    revision: Revision,
    question: StudyQuestion,
    candidate: Revision | None = None,
    suite: Suite | None = None,
) -> Study:
    if not snapshot.is_done:
        raise ConflictError(f"The snapshot cannot be used: it is {snapshot.state}.")
    if not 0 <= question.seed <= MAX_SEED:
        raise InputError(f"A seed is from 0 to {MAX_SEED}.", place="seed")
    if question.inflate is not None:
        check_ratio(question.inflate)
    same = {"kind": kind, "snapshot": snapshot, "revision": revision, "candidate": candidate, "suite": suite}
    # The lock makes the second of two clicks wait, and then find the first one's study.
    Revision.objects.select_for_update(no_key=True).filter(pk=revision.pk).exists()
    for study in Study.objects.filter(**same, state__in=ACTIVE):
        if study.question == question:
            return study
    asked, suite_name = msgspec.to_builtins(question), suite.name if suite else ""
    study = Study.objects.create(**same, asked=asked, suite_name=suite_name, created_by=actor)
    audit.record(actor, "study.started", study)
    queueing.send(study)
    return study
