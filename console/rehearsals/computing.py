"""A worker's part in drills and moments."""

from django.db import transaction
from django.db.models import F

import scheduler
from console.clusters.contents import cluster_of
from console.packing import pack
from console.rehearsals.models import Batch, Drill, Glimpse, Verdict
from console.work import queueing
from console.work.claims import Claim
from console.work.models import HELD, State
from scheduler.errors import InputError
from scheduler.model.result import NOT_BACK, UNDECIDED, Failure, outcome_by_job
from scheduler.simulation.drilling import drill_targets, rehearse_failure
from scheduler.simulation.moments import cluster_at

# Enough batches to keep many workers busy, each short enough to let other people's runs in between.
MOST_BATCHES, MOST_IN_A_BATCH = 64, 20
GAPS_KEPT = 50


def glimpse(claim: Claim[Glimpse]) -> None:
    run = claim.row.run
    scenario = scheduler.read_scenario(run.scenario_text)
    moment = cluster_at(cluster_of(run.snapshot), run.setup, claim.row.at, scenario=scenario, seed=run.seed)
    claim.finish(packed_moment=pack(moment))


def advance(claim: Claim[Drill]) -> None:
    drill = claim.row
    if not drill.failures:
        _deal(claim)
    elif failed := drill.batches.filter(state=State.FAILED).first():
        raise failed.error or InputError("A batch of failures could not be rehearsed.")
    else:
        verdicts = drill.verdicts.iterator(chunk_size=100)
        gaps = list(dict.fromkeys(gap for verdict in verdicts for gap in verdict.failure.unmodelled))
        harmful = drill.verdicts.filter(jobs_not_back__gt=F("jobs_down_anyway")).count()
        claim.finish(harmful=harmful, unmodelled=gaps[:GAPS_KEPT])


def rehearse(claim: Claim[Batch]) -> None:
    drill = claim.row.drill
    cluster, setup, plan = cluster_of(drill.snapshot), drill.revision.setup, drill.plan
    verdicts: list[Verdict] = []
    for target, nodes in claim.row.targets.items():
        claim.progress(len(verdicts), len(claim.row.targets))
        verdicts.append(
            _verdict(drill, rehearse_failure(cluster, setup, target, nodes, scenario=plan, seed=drill.seed))
        )
    with transaction.atomic():
        # The lock keeps two batches that end together from each counting the other as still to end.
        queueing.same_row(drill).select_for_update(no_key=True).exists()
        claim.finish()
        Verdict.objects.bulk_create(verdicts)
        # In the same transaction, since nothing else would send the next if this worker died.
        queueing.send_some(drill.batches.all())


def join(batch: str) -> None:
    """Send the drill on if this batch was its last, or has failed."""
    drill = Drill.objects.filter(batches__pk=batch, state=State.QUEUED).first()
    if drill and drill.batches.filter(state=State.FAILED).exists():
        queueing.cancel(drill.batches.all())
    if drill and drill.is_ready:
        queueing.send(drill)


def _deal(claim: Claim[Drill]) -> None:
    drill = claim.row
    targets = list(
        drill_targets(cluster_of(drill.snapshot), drill.revision.setup, drill.by, scenario=drill.plan).items()
    )
    if not targets:
        raise InputError("The snapshot has no ready node to fail.")
    size = min(-(-len(targets) // MOST_BATCHES), MOST_IN_A_BATCH)
    batches = [
        Batch(drill=drill, targets=dict(targets[at : at + size]), due=HELD) for at in range(0, len(targets), size)
    ]
    with transaction.atomic():
        # Back in the queue, it takes up no worker while it waits.
        unclaimed = {"state": State.QUEUED, "attempt": 0, "interruptions": 0, "worker": ""}
        claim.update(**unclaimed, failures=len(targets), steps_total=len(targets))
        # That renewed the lease, which for a queued row says when it may start.
        queueing.send(drill)
        Batch.objects.bulk_create(batches)
        queueing.send_some(drill.batches.all())


def _verdict(drill: Drill, failure: Failure) -> Verdict:
    lost = [each for each in failure.recoveries if each.outcome in NOT_BACK]
    outcomes = outcome_by_job(failure.recoveries)
    return Verdict(
        drill=drill,
        target=failure.target,
        nodes=failure.nodes,
        jobs_hit=len(outcomes),
        jobs_not_back=len({*failure.down_anyway, *(recovery.job for recovery in lost)}),
        jobs_down_anyway=len(failure.down_anyway),
        pods_not_back=sum(each.pods for each in lost),
        jobs_unknown=sum(outcome in UNDECIDED for outcome in outcomes.values()),
        longest_recovery=max(
            (each.seconds for each in failure.recoveries if each.outcome == "recovered"), default=None
        ),
        packed_failure=pack(failure),
    )
