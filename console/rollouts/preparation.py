"""The background job of a change request: it captures the cluster, plans the writes, and makes the evidence runs."""

import time

import msgspec
from django.db import transaction

import scheduler
from console.base_models import NAME_LENGTH
from console.celery import app
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.clusters.services import capture_snapshot
from console.live.targets import fidelity, planner
from console.profiles.models import Profile, Revision
from console.profiles.services import clean_setup, create_profile, save_revision
from console.rollouts.assessment import ChangeAssessment, Concern, error_concerns
from console.rollouts.models import ChangeRequest, Stage
from console.runs import outcomes, results
from console.runs.comparison import Comparison, compare
from console.runs.models import Run
from console.runs.services import start_run
from console.scenarios.models import Scenario
from console.serialisation import digest
from console.work.claims import Claim
from console.work.models import State, W
from scheduler.config.reader import FATAL
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.simulation.demand import abandoned_names

STEPS = 4


def prepare(claim: Claim[ChangeRequest]) -> None:
    change = claim.row
    if not change.requested_by.can_edit:
        raise InputError(f"{change.requested_by} is no longer an editor.")
    snapshot, setup = _capture(claim), change.revision.setup
    cluster = cluster_of(snapshot)
    running, live = planner.find_scheduler(cluster, setup, change.config_map)
    try:
        resolved = scheduler.resolve(setup, cluster)
    except InputError as error:
        raise InputError(f"This cluster's scheduler would refuse the config. {error}") from error
    plan = planner.make_plan(cluster, setup, running, live)
    checked = fidelity.check(cluster, setup, running, live, plan)
    if not plan.written:
        raise InputError(" ".join(["The cluster already holds this revision's config.", *checked.obstacles]))

    run = _run(claim, "run", snapshot, change.revision, change.scenario)
    gaps = [*resolved.unmodelled, *(unmodelled for unmodelled in results.unmodelled(run) if not unmodelled.pods)]
    concerns = [Concern.of("not modelled", gap.feature) for gap in gaps if not gap.decisive]
    try:
        baseline = fidelity.baseline(setup, running, live)
        scheduler.resolve(baseline, cluster)
        live_revision = _live_revision(change, clean_setup(baseline))
    except InputError as error:
        live_run = None
        concerns.append(Concern.of("assumed", f"There is no run of the live config, which cannot be loaded. {error}"))
    else:
        live_run = _run(claim, "live_run", snapshot, live_revision, change.scenario)
        for name in abandoned_names(cluster, baseline, setup):
            text = f"This config stops serving the schedulerName {name}. New pods that name it would wait for ever."
            concerns.append(Concern.of("error", text))
    _run(claim, "forecast", snapshot, change.revision, None)

    findings = results.findings(run)
    concerns = [*error_concerns(findings, results.findings(live_run) if live_run else []), *concerns]
    for gap in (gap for side in (run, live_run) if side for gap in results.unmodelled(side) if gap.decisive):
        concerns.append(Concern.of("unknown", f"The runs may be wrong, since this is not modelled: {gap.feature}"))
    concerns += [Concern.of("assumed", text) for text in checked.assumed]
    concerns += [Concern.of("not written", text) for text in checked.unwritten]
    assessment = ChangeAssessment(
        obstacles=[*checked.obstacles, *(finding.message for finding in findings if finding.code == FATAL)],
        concerns=list(dict.fromkeys(concerns)),
        comparison=_comparison(live_run, run) if live_run else None,
    )
    claim.finish(
        stage=Stage.OPEN, stored_plan=msgspec.to_builtins(plan), stored_dossier=msgspec.to_builtins(assessment)
    )


def _capture(claim: Claim[ChangeRequest]) -> Snapshot:
    change = claim.row
    if not (cluster := change.cluster):
        raise InputError(f"{change.cluster_name} has been removed.")
    snapshot = change.snapshot or capture_snapshot(actor=change.requested_by, cluster=cluster)
    claim.update(snapshot=snapshot, steps_done=0, steps_total=STEPS)
    return _run_or_wait(claim, snapshot, "The capture")


def _run(
    claim: Claim[ChangeRequest], field: str, snapshot: Snapshot, revision: Revision, scenario: Scenario | None
) -> Run:
    change = claim.row
    run = start_run(
        actor=change.requested_by, snapshot=snapshot, revision=revision, scenario=scenario, seed=change.seed
    )
    claim.update(**{field: run}, steps_done=1 + ("run", "live_run", "forecast").index(field))
    return _run_or_wait(claim, run, f"The run of {revision}")


def _run_or_wait(claim: Claim[ChangeRequest], row: W, what: str) -> W:
    """Run the row's job here unless another worker has it. Waiting for a queued row could deadlock a single worker."""
    while row.is_active:
        if row.state == State.QUEUED:
            app.tasks[row.task](str(row.pk))
        else:
            time.sleep(0.2)
        claim.update()
        row.refresh_from_db()
    if not row.is_done:
        raise InputError(f"{what} failed. {row.error}" if row.error else f"{what} was cancelled.")
    return row


@transaction.atomic
def _live_revision(change: ChangeRequest, setup: Setup) -> Revision:
    """A revision with the live config, which a run needs. If none exists, it is added to the cluster's live profile."""
    if revision := Revision.objects.filter(digest=digest(setup)).order_by("created").first():
        return revision
    actor, message = change.requested_by, f"Live when {change.revision} was requested"
    name = f"Live {setup.scheduler} on {change.cluster_name}"[:NAME_LENGTH].strip()
    if profile := Profile.objects.select_for_update().filter(name=name, scheduler=setup.scheduler).first():
        return save_revision(actor=actor, profile=profile, setup=setup, message=message, base=profile.latest)
    return create_profile(actor=actor, name=name, setup=setup, message=message).latest


def _comparison(live_run: Run, run: Run) -> Comparison:
    before, after = results.outcome_of(live_run), results.outcome_of(run)
    return compare(before.summary, after.summary, outcomes.moves(before, after))
