"""Starting runs, previews and explanations. Each returns a row at once; `long_polls.wait` waits for it to end."""

import math

import msgspec
from django.db import transaction
from django.utils import timezone

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.clusters.models import Snapshot
from console.errors import ConflictError
from console.profiles.models import Revision
from console.profiles.services import clean_setup
from console.runs import outcomes, results
from console.runs.models import ExplanationRequest, Run
from console.scenarios.models import Scenario
from console.scenarios.services import checked_scenario
from console.work import dispatch
from console.work.models import USABLE, State
from scheduler.config.setup import Setup
from scheduler.errors import InputError

MAX_SEED = 2**32 - 1
PAGE_LENGTH = 100


@transaction.atomic
def start_run(
    *, actor: User, snapshot: Snapshot, revision: Revision, scenario: Scenario | None = None, seed: int = 0
) -> Run:
    """A repeated call returns the same run, unless that failed or was cancelled."""
    require_role(actor, Role.EDITOR)
    check_run_inputs(snapshot, seed, may_wait=snapshot.is_capture)
    text = scenario.text if scenario else ""
    key = outcomes.key_of(snapshot, revision.setup, text, seed)
    dispatch.lock(revision)
    same = {"snapshot": snapshot, "revision": revision, "scenario": scenario, "key": key, "page": ""}
    if run := Run.objects.filter(**same, state__in=USABLE).first():
        return run
    run = Run(**same, scenario_text=text, seed=seed, created_by=actor, outcome=outcomes.find(key))
    if run.outcome:
        run.state, run.started, run.finished = State.DONE, timezone.now(), timezone.now()
    run.save()
    audit.record(actor, "run.started", run)
    if run.is_active:
        dispatch.enqueue(run)
    return run


def start_preview(
    *,
    actor: User,
    page: str,
    snapshot: Snapshot,
    revision: Revision,
    setup: Setup,
    scenario: Scenario | str | None = None,
    seed: int = 0,
) -> Run:
    """Run an unsaved setup beside `revision`. When it is done, its `comparison` holds the two.

    `page` is any text that names one open page: this cancels the actor's earlier previews from it. `scenario` may be
    unsaved YAML. A config that the scheduler refuses raises InputError here, and cancels nothing.
    """
    require_role(actor, Role.EDITOR)
    check_run_inputs(snapshot, seed)
    if not 0 < len(page) <= PAGE_LENGTH:
        raise InputError(f"A page's name is 1 to {PAGE_LENGTH} characters.", place="page")
    setup = clean_setup(setup)
    saved = scenario if isinstance(scenario, Scenario) else None
    text = saved.text if saved else checked_scenario(str(scenario), "scenario") if scenario else ""
    with transaction.atomic():
        # The lock puts one user's previews in order, so that each cancels all before it.
        dispatch.lock(actor)
        dispatch.cancel(Run.objects.filter(created_by=actor, page=page))
        preview = Run.objects.create(
            snapshot=snapshot,
            revision=revision,
            scenario=saved,
            scenario_text=text,
            seed=seed,
            key=outcomes.key_of(snapshot, setup, text, seed),
            created_by=actor,
            page=page,
            draft=msgspec.to_builtins(setup),
        )
        dispatch.enqueue(preview)
    return preview


def request_explanation(*, actor: User, run: Run, pod: str, at: float | None = None) -> ExplanationRequest:
    """Have a worker explain one pod of a finished run or preview. A repeated call returns the same row."""
    require_role(actor, Role.VIEWER)
    outcome = results.outcome_of(run)
    if at is not None and not 0 <= at < math.inf:
        raise InputError("A time is a number of seconds, from 0.", place="at")
    if "\0" not in pod and (request := run.explanation_requests.filter(pod=pod, at=at).first()):
        return request
    # A timeline has pods that are gone by its end, such as placeholders.
    if "\0" in pod or not (outcome.summary.has_timeline or outcomes.has_placement(outcome, pod)):
        raise InputError(f"This run did not try to place a pod named {pod!r}.", place="pod")
    request = ExplanationRequest.objects.create(run=run, pod=pod, at=at)
    dispatch.enqueue(request)
    return request


def check_run_inputs(snapshot: Snapshot, seed: int, may_wait: bool = False) -> None:
    if not (snapshot.is_done or (may_wait and snapshot.is_active)):
        raise ConflictError(f"The snapshot cannot be used: it is {snapshot.state}.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"A seed is from 0 to {MAX_SEED}.", place="seed")
