"""The workers' side of runs, previews and explanations."""

from collections.abc import Callable, Sequence

import scheduler
from console.celery import app
from console.clusters import contents
from console.runs import outcomes, questions
from console.runs.comparison import compare
from console.runs.models import ExplanationRequest, Outcome, Run
from console.serialisation import pack
from console.work.claims import Claim, ClaimLostError
from console.work.models import State
from console.work.tasks import register
from scheduler.config.setup import Setup
from scheduler.errors import InputError


def _simulate(claim: Claim[Run]) -> None:
    run = claim.row
    if not run.snapshot.is_done:
        raise InputError(f"The cluster could not be captured. {run.snapshot.error or ''}".strip())
    if not run.is_preview:
        contents.preload(run.snapshot)
        outcome = run.outcome = _find_or_simulate(run, run.setup, claim.progress)
        claim.finish(outcome=outcome, key=outcome.key)
        questions.request_preload(run)
        return
    compared = questions.compared_setups(run)
    baseline = _find_or_simulate(
        run, run.revision.setup, lambda done, total: _baseline_progress(claim, done, total), compared
    )
    claim.progress(0, 0)
    outcome = _find_or_simulate(run, run.setup, claim.progress, compared)
    moves = outcomes.moves(baseline, outcome)
    comparison = compare(baseline.summary, outcome.summary, moves)
    claim.finish(outcome=outcome, key=outcome.key, baseline=baseline, packed_comparison=pack(comparison))


def _find_or_simulate(
    run: Run, setup: Setup, progress: Callable[[int, int], None], compared: Sequence[Setup] = ()
) -> Outcome:
    # The key is computed again, since this worker's engine may be newer than the one that queued the run.
    key = outcomes.key_of(run.snapshot, setup, run.scenario_text, run.seed, compared)
    if outcome := outcomes.find(key):
        return outcome
    answer = scheduler.simulate(
        contents.cluster_of(run.snapshot),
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


@app.task(name=questions.PRELOAD_TASK)
def preload(pk: str) -> None:
    if run := Run.objects.filter(pk=pk).exclude(outcome=None).first():
        questions.preload(run)


simulate = register(Run, _simulate)
explain = register(ExplanationRequest, questions.explain)
