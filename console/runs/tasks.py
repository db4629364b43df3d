"""The workers' side of runs, previews and explanations."""

from collections.abc import Callable, Sequence

import scheduler
from console.clusters.contents import cluster_of, preload
from console.runs import outcomes, results
from console.runs.comparison import compare
from console.runs.models import ExplanationRequest, Outcome, Run
from console.serialisation import pack
from console.work.claims import Claim, ClaimLostError
from console.work.models import State
from console.work.tasks import register
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.simulation.demand import differing_sides


def _simulate(claim: Claim[Run]) -> None:
    run = claim.row
    if not run.snapshot.is_done:
        raise InputError(f"The cluster could not be captured. {run.snapshot.error or ''}".strip())
    if not run.is_preview:
        preload(run.snapshot)
        outcome = _find_or_simulate(run, run.setup, claim.progress)
        claim.finish(outcome=outcome, key=outcome.key)
        return
    compared = _compared_setups(run)
    baseline = _find_or_simulate(
        run, run.revision.setup, lambda done, total: _baseline_progress(claim, done, total), compared
    )
    claim.progress(0, 0)
    outcome = _find_or_simulate(run, run.setup, claim.progress, compared)
    moves = outcomes.moves(baseline, outcome)
    comparison = compare(baseline.summary, outcome.summary, moves)
    claim.finish(outcome=outcome, key=outcome.key, baseline=baseline, packed_comparison=pack(comparison))


def _explain(claim: Claim[ExplanationRequest]) -> None:
    run = claim.row.run
    log = outcomes.log(results.outcome_of(run))
    explanation = scheduler.explain(
        cluster_of(run.snapshot),
        run.setup,
        log,
        claim.row.pod,
        scenario=run.parsed_scenario,
        seed=run.seed,
        at=claim.row.at,
        compared=_compared_setups(run),
    )
    claim.finish(packed_explanation=pack(explanation))


def _find_or_simulate(
    run: Run, setup: Setup, progress: Callable[[int, int], None], compared: Sequence[Setup] = ()
) -> Outcome:
    # The key is computed again, since this worker's engine may be newer than the one that queued the run.
    key = outcomes.key_of(run.snapshot, setup, run.scenario_text, run.seed, compared)
    if outcome := outcomes.find(key):
        return outcome
    answer = scheduler.simulate(
        cluster_of(run.snapshot),
        setup,
        scenario=run.parsed_scenario,
        seed=run.seed,
        progress=progress,
        compared=compared,
    )
    return outcomes.store(key, run.snapshot, answer.result, answer.log)


def _baseline_progress(claim: Claim[Run], done: int, total: int) -> None:
    """Keep going if a newer preview needs the same baseline. Otherwise a moving slider would never let it finish."""
    run = claim.row
    try:
        claim.progress(done, total)
    except ClaimLostError:
        same = {field: getattr(run, field) for field in ("page", "snapshot_id", "revision_id", "scenario_text", "seed")}
        if not Run.objects.filter(**same, state=State.QUEUED).exists():
            raise


def _compared_setups(run: Run) -> tuple[Setup, ...]:
    """A preview that serves other scheduler names than its revision must still count the same pods."""
    return differing_sides(cluster_of(run.snapshot), run.revision.setup, run.setup) if run.is_preview else ()


simulate = register(Run, _simulate)
explain = register(ExplanationRequest, _explain)
