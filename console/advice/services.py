"""Trying a cure on a run, saving a cure, and asking what would place or move a pod."""

from django.db import transaction

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.advice.models import Question, Trial
from console.clusters.models import Snapshot
from console.errors import ConflictError, StaleError
from console.profiles.models import Revision
from console.profiles.services import save_revision
from console.runs import outcomes, results
from console.runs.models import Run
from console.runs.services import start_preview
from console.serialisation import digest
from console.work import dispatch
from console.work.models import USABLE
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.formats.validation import did_you_mean
from scheduler.model.result import Cure


def try_cure(*, actor: User, run: Run, cure: Cure, code: str = "") -> Trial:
    """Run again with the cure applied. `code` is that of the finding which the cure belongs to."""
    require_role(actor, Role.EDITOR)
    setup, scenario = scheduler.with_cure(run.setup, run.parsed_scenario, cure)
    text = scheduler.write_scenario(scenario) if scenario and cure.scenario else run.scenario_text
    described = Cure(summary=cure.summary, diff=cure.diff)
    return start_trial(actor=actor, run=run, cure=described, code=code, setup=setup, scenario_text=text)


@transaction.atomic
def start_trial(
    *, actor: User, run: Run, cure: Cure, code: str, setup: Setup, scenario_text: str, snapshot: Snapshot | None = None
) -> Trial:
    """Run these inputs beside `run`; `cure` describes them. A repeated call returns the same trial."""
    require_role(actor, Role.EDITOR)
    dispatch.lock(run)
    if trial := trial_of(run, cure):
        return trial
    key = digest(cure)
    # With the saved scenario itself, the cured run's links lead back to it.
    saved = run.scenario if run.scenario and _is_same_scenario(run.scenario.text, scenario_text) else None
    after = start_preview(
        actor=actor,
        page=f"trial {digest([run.pk, key])}",
        snapshot=snapshot or run.snapshot,
        revision=run.revision,
        setup=setup,
        scenario=saved or scenario_text,
        seed=run.seed,
    )
    return Trial.objects.create(before=run, after=after, key=key, summary=cure.summary, diff=cure.diff, code=code)


def _is_same_scenario(first: str, second: str) -> bool:
    return first == second or (bool(second) and scheduler.read_scenario(first) == scheduler.read_scenario(second))


def trial_of(run: Run, cure: Cure) -> Trial | None:
    return run.trials.filter(key=digest(cure), after__state__in=USABLE).select_related("after__outcome").first()


def save_cure(*, actor: User, trial: Trial) -> Revision:
    """Add the cured config to its profile. Raises StaleError if the profile has changed since the run."""
    require_role(actor, Role.EDITOR)
    if not trial.changes_config:
        raise ConflictError("This cure changes workloads or nodes, and leaves the config as it is.")
    base = trial.before.revision
    # A later revision that went back to the same config has nothing to undo.
    base = latest if (latest := base.profile.latest).digest == base.digest else base
    try:
        return save_revision(
            actor=actor, profile=base.profile, setup=trial.after.setup, message=trial.summary, base=base
        )
    except StaleError as error:
        raise StaleError(f"{error} Saving this would undo it, so run that revision and try the cure there.") from error


@transaction.atomic
def ask_question(*, actor: User, run: Run, pod: str, node: str = "") -> Question:
    """Without a node, `pod` may also name a job. A repeated call returns the same question."""
    require_role(actor, Role.EDITOR)
    placements = outcomes.placements(results.outcome_of(run))
    if node:
        if not placements.get(pod):
            raise InputError(f"This run did not place a pod named {pod!r:.300}.", place="pod")
        if node not in (nodes := results.nodes(run)):
            raise InputError(
                f"This run has no node named {node!r:.300}{did_you_mean(node, nodes) or '.'}", place="node"
            )
    elif pod not in results.pending(run) and pod not in results.jobs(run):
        raise InputError(f"This run has no pending pod or job named {pod!r:.300}.", place="pod")
    dispatch.lock(run)
    if question := run.questions.filter(pod=pod, node=node, state__in=USABLE).first():
        return question
    question = Question.objects.create(run=run, pod=pod, node=node, created_by=actor)
    dispatch.enqueue(question)
    return question
