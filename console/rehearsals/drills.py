"""The workers' side of drills."""

from math import ceil

from django.db import transaction
from django.db.models import F

from console.clusters.contents import cluster_of
from console.rehearsals.models import Batch, Drill, Verdict
from console.serialisation import pack
from console.work import dispatch, fanout
from console.work.claims import Claim
from scheduler.errors import InputError
from scheduler.model.result import NOT_BACK, UNDECIDED, Failure, outcome_by_job
from scheduler.simulation.drills import drill_targets, rehearse_failure

# Enough batches to keep many workers busy, each short enough to let other users' runs in between.
TARGET_BATCHES, MAX_BATCH_SIZE = 64, 20
GAPS_KEPT = 50


def advance(claim: Claim[Drill]) -> None:
    drill = claim.row
    if not drill.failures:
        _create_batches(claim)
    elif fanout.gather(claim):
        verdicts = drill.verdicts.iterator(chunk_size=100)
        gaps = list(dict.fromkeys(gap for verdict in verdicts for gap in verdict.failure.unmodelled))
        harmful = drill.verdicts.filter(jobs_not_back__gt=F("jobs_down_anyway")).count()
        claim.finish(harmful=harmful, unmodelled=gaps[:GAPS_KEPT])


def run_batch(claim: Claim[Batch]) -> None:
    drill = claim.row.drill
    cluster, setup, scenario = cluster_of(drill.snapshot), drill.revision.setup, drill.parsed_scenario
    verdicts: list[Verdict] = []
    for target, nodes in claim.row.targets.items():
        claim.progress(len(verdicts), len(claim.row.targets))
        failure = rehearse_failure(cluster, setup, target, nodes, scenario=scenario, seed=drill.seed)
        verdicts.append(_verdict(drill, failure))
    with transaction.atomic():
        dispatch.lock(drill)
        claim.finish()
        Verdict.objects.bulk_create(verdicts)
        # Not left to the join: a queued drill has no lease, so nothing would release the next if this worker died.
        fanout.release_parts(drill)


def _create_batches(claim: Claim[Drill]) -> None:
    drill = claim.row
    cluster = cluster_of(drill.snapshot)
    targets = list(drill_targets(cluster, drill.revision.setup, drill.by, scenario=drill.parsed_scenario).items())
    if not targets:
        raise InputError("The snapshot has no ready node to fail.")
    size = min(ceil(len(targets) / TARGET_BATCHES), MAX_BATCH_SIZE)
    batches = [Batch(drill=drill, targets=dict(targets[at : at + size])) for at in range(0, len(targets), size)]
    fanout.fan_out(claim, batches, failures=len(targets), steps_total=len(targets))


def _verdict(drill: Drill, failure: Failure) -> Verdict:
    lost = [recovery for recovery in failure.recoveries if recovery.outcome in NOT_BACK]
    outcomes = outcome_by_job(failure.recoveries)
    return Verdict(
        drill=drill,
        target=failure.target,
        nodes=failure.nodes,
        jobs_hit=len(outcomes),
        jobs_not_back=len({*failure.down_anyway, *(recovery.job for recovery in lost)}),
        jobs_down_anyway=len(failure.down_anyway),
        pods_not_back=sum(recovery.pods for recovery in lost),
        jobs_unknown=sum(outcome in UNDECIDED for outcome in outcomes.values()),
        longest_recovery=max(
            (recovery.seconds for recovery in failure.recoveries if recovery.outcome == "recovered"), default=None
        ),
        packed_failure=pack(failure),
    )
