"""The background job of a rollout or a rollback."""

from functools import partial

import msgspec
from django.db import transaction

from console.audit import services as audit
from console.clusters.connections import check_identity, connection_to
from console.errors import ConflictError
from console.live.errors import OtherClusterError
from console.live.targets import observation
from console.live.targets.edits import Edit
from console.live.targets.load_status import Observation
from console.live.targets.writer import Journal, Writer
from console.rollouts import reviews, services, validity, watcher
from console.rollouts.models import ChangeRequest, Rollout, Stage
from console.work import dispatch
from console.work.claims import Claim
from scheduler.errors import InputError


def write(claim: Claim[Rollout]) -> None:
    rollout, journal = claim.row, claim.row.journal
    try:
        observed = observation.initial_observation(validity.plan_of(rollout.change), rollout.side)
        _write(claim, journal)
    except (InputError, ConflictError) as error:
        with transaction.atomic():
            reviews.lock_change(rollout.change)
            claim.update()
            claim.fail(InputError(str(error)))
            audit.record(rollout.started_by, f"{rollout.noun}.failed", rollout, cause=str(error))
            if not rollout.is_rollback and (journal.drifted or isinstance(error, OtherClusterError)):
                rollout.change.void(rollout.started_by, journal.undoing or str(error))
    else:
        _finish(claim, observed)


def _write(claim: Claim[Rollout], journal: Journal) -> None:
    rollout, change = claim.row, claim.row.change
    services.check_approval(change, forwards=not rollout.is_rollback)
    if not (cluster := change.cluster):
        raise InputError(f"{change.cluster_name} has been removed from the console.")
    with connection_to(cluster) as connection:
        check_identity(cluster, connection)
        if rollout.attempt == 1:
            claim.update(before=watcher.sample_before_write(connection, rollout))
        check = partial(validity.check_unchanged, connection, change)
        writer = Writer(connection, change.plan, journal, partial(_record, claim), check)
        if rollout.is_rollback:
            validity.check_rollback(connection, change)
            writer.revert()
        else:
            writer.apply()


@transaction.atomic
def _record(claim: Claim[Rollout], journal: Journal, written: Edit | None) -> None:
    rollout = claim.row
    claim.update(stored_journal=msgspec.to_builtins(journal))
    if written:
        holds = journal.objects[written.title].holds
        action = f"{rollout.noun}.{'restored' if holds == 'before' else 'wrote'}"
        audit.record(rollout.started_by, action, rollout, object=written.title, identity=rollout.change.identity)


@transaction.atomic
def _finish(claim: Claim[Rollout], observed: Observation) -> None:
    rollout = claim.row
    change = reviews.lock_change(rollout.change)
    # This goes first, or it could deadlock with a starting rollout that holds its change and waits for this target.
    _void_outdated_requests(rollout)
    claim.finish(load=observed.load, evidence=observed.evidence)
    dispatch.same_row(change).update(stage=Stage.ROLLED_BACK if rollout.is_rollback else Stage.ROLLED_OUT)
    audit.record(rollout.started_by, f"{rollout.noun}.finished", rollout)
    watcher.start_watch(rollout)


def _void_outdated_requests(rollout: Rollout) -> None:
    """Void the undecided requests that were reviewed against values which this rollout has replaced."""
    written = {edit.title: edit for edit in rollout.change.plan.written}
    undecided = ChangeRequest.objects.filter(identity=rollout.change.identity, stage__in=(Stage.OPEN, Stage.APPROVED))
    for other in undecided.exclude(pk=rollout.change_id):
        for theirs in other.plan.edits:
            if edit := written.get(theirs.title):
                now = None if edit.side(rollout.side) is None else edit.manifest(rollout.side)
                if not theirs.holds(now, "before"):
                    cause = f"{edit.title} has changed, by the {rollout.noun} of {rollout.change}."
                    other.void(rollout.started_by, cause)
