"""A worker's part in a change request: the capture, the plan, and the runs that are its evidence."""

import time
from collections.abc import Iterator
from typing import TypeVar

import msgspec
from django.db import transaction

import scheduler
from console.celery import app
from console.clusters.contents import cluster_of
from console.clusters.models import Snapshot
from console.clusters.services import capture_snapshot
from console.live.targets import fidelity, planning
from console.packing import digest
from console.profiles.models import Profile, Revision
from console.profiles.services import checked_setup, create_profile, save_revision
from console.records import NAME_LENGTH
from console.rollouts.dossier import Concern, Dossier, error_concerns
from console.rollouts.models import ChangeRequest, Stage
from console.runs import outcomes, results
from console.runs.comparison import Comparison, compare
from console.runs.models import Run
from console.runs.services import start_run
from console.scenarios.models import Scenario
from console.work.claims import Claim
from console.work.models import State, Work
from scheduler.config.reading import FATAL
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.simulation.demand import abandoned_names

W = TypeVar("W", bound=Work)

STEPS = 4


def prepare(claim: Claim[ChangeRequest]) -> None:
    change = claim.row
    if not change.requested_by.can_edit:
        raise InputError(f"{change.requested_by} is no longer an editor.")
    snapshot, setup = _capture(claim), change.revision.setup
    cluster = cluster_of(snapshot)
    running, live = planning.find_target(cluster, setup, change.config_map)
    try:
        resolved = scheduler.resolve(setup, cluster)
    except InputError as error:
        raise InputError(f"This cluster's scheduler would refuse the config. {error}") from error
    plan = planning.make_plan(cluster, setup, running, live)
    checked = fidelity.check(cluster, setup, running, live, plan)
    if not plan.written:
        raise InputError(" ".join(["The cluster already holds this revision's config.", *checked.obstacles]))

    run = _run(claim, "run", snapshot, change.revision, change.scenario)
    gaps = [*resolved.unmodelled, *(each for each in results.unmodelled(run) if not each.pods)]
    concerns = [Concern.of("not modelled", gap.feature) for gap in gaps if not gap.decisive]
    try:
        baseline = fidelity.baseline(setup, running, live)
        scheduler.resolve(baseline, cluster)
        live_revision = _live_revision(change, checked_setup(baseline))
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
    concerns += [concern for side in (run, live_run) if side for concern in _unknowns(side)]
    dossier = Dossier(
        obstacles=[*checked.obstacles, *(each.message for each in findings if each.code == FATAL)],
        concerns=list(dict.fromkeys([*concerns, *_caveats(checked)])),
        comparison=_comparison(live_run, run) if live_run else None,
    )
    claim.finish(stage=Stage.OPEN, stored_plan=msgspec.to_builtins(plan), stored_dossier=msgspec.to_builtins(dossier))


def _unknowns(run: Run) -> Iterator[Concern]:
    for gap in results.unmodelled(run):
        if gap.decisive:
            yield Concern.of("unknown", f"The runs may be wrong, since this is not modelled: {gap.feature}")


def _caveats(checked: fidelity.Fidelity) -> Iterator[Concern]:
    yield from (Concern.of("assumed", text) for text in checked.assumed)
    yield from (Concern.of("not written", text) for text in checked.unwritten)


def _capture(claim: Claim[ChangeRequest]) -> Snapshot:
    change = claim.row
    if not (cluster := change.cluster):
        raise InputError(f"{change.cluster_name} has been removed.")
    snapshot = change.snapshot or capture_snapshot(actor=change.requested_by, cluster=cluster)
    claim.update(snapshot=snapshot, steps_done=0, steps_total=STEPS)
    return _done(claim, snapshot, "The capture")


def _run(
    claim: Claim[ChangeRequest], field: str, snapshot: Snapshot, revision: Revision, scenario: Scenario | None
) -> Run:
    change = claim.row
    run = start_run(
        actor=change.requested_by, snapshot=snapshot, revision=revision, scenario=scenario, seed=change.seed
    )
    claim.update(**{field: run}, steps_done=1 + ("run", "live_run", "forecast").index(field))
    return _done(claim, run, f"The run of {revision}")


def _done(claim: Claim[ChangeRequest], row: W, what: str) -> W:
    """Do the row's work here unless another worker has it. To wait for a queued row could be to wait for oneself."""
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
    """A run is of a revision. If none holds the live config, a profile that follows the cluster gets one."""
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
