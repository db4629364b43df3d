"""A worker's answers to questions about a finished run: why a pod went to its node, and the cluster at a moment."""

import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from django.conf import settings
from django.db import transaction

from console.clusters.contents import PRELOAD_FROM_PODS, cluster_of
from console.runs import outcomes, results
from console.runs.checkpoints import Checkpoints
from console.runs.models import ExplanationRequest, Run, RunRequest
from console.serialisation import pack
from console.work import messages
from console.work.claims import Claim
from console.work.models import TaskQueue
from scheduler.config.setup import Setup
from scheduler.errors import InputError
from scheduler.simulation.demand import differing_sides
from scheduler.simulation.explanation import Explainer
from scheduler.simulation.rerun import Question, run_again
from scheduler.version import ENGINE_VERSION

logger = logging.getLogger(__name__)

R = TypeVar("R", bound=RunRequest)

CACHED_RUNS = 2
PRELOAD_TASK = "runs.preload"
CHECKPOINTS_FROM_SECONDS = 0.3
"""A quicker run is simply run again for each question."""
QUICK_SECONDS = 5
"""A slower run is not run again in the previews queue, where it would delay the sliders."""
PATIENCE_SECONDS = 1
"""How long a question about a slower run waits for the checkpoints to get that far."""
IN_USE_SECONDS = 60
"""For this long after a question, a run's checkpoints do not make way for another run's."""


@dataclass
class _Kept:
    run: Run
    checkpoints: Checkpoints
    asked_at: float = -math.inf


_kept: _Kept | None = None
"""A worker keeps the checkpoints of one run."""


def explain(claim: Claim[ExplanationRequest]) -> None:
    run, pod, at = claim.row.run, claim.row.pod, claim.row.at
    explainer = _explainer_of(run)
    if explainer.needs_rerun(pod):
        answer_by_rerun(claim, explainer.question(pod, at), "packed_explanation")
        return
    packed = _from_checkpoints(run, explainer.question(pod, at), 0) if _is_quicker_from_checkpoints(run) else None
    claim.finish(packed_explanation=packed or pack(explainer.explain(pod, at)))


def answer_by_rerun(claim: Claim[R], question: Question, field: str) -> None:
    """Store the answer in the row's `field`. If it takes a slow run from the start, a long worker takes over."""
    run, packed = claim.row.run, None
    if not claim.row.is_long:
        is_slow = _seconds(run) > QUICK_SECONDS
        packed = _from_checkpoints(run, question, PATIENCE_SECONDS if is_slow else math.inf)
        if is_slow and not packed:
            claim.requeue(is_long=True)
            messages.wake(TaskQueue.LONG)
            return
    claim.finish(**{field: packed or pack(run_again(_explainer_of(run).inputs, question))})


def request_preload(run: Run) -> None:
    """Have a preview worker get ready for questions about a large or slow run that has just finished."""
    if run.snapshot.pod_count >= PRELOAD_FROM_PODS or _seconds(run) >= CHECKPOINTS_FROM_SECONDS:
        transaction.on_commit(lambda: messages.send(PRELOAD_TASK, str(run.pk), TaskQueue.PREVIEWS), robust=True)


def preload(run: Run) -> None:
    with suppress(InputError):
        explainer = _explainer_of(run)
        if not explainer.always_needs_rerun:
            explainer.prepare()
        if explainer.always_needs_rerun or _is_quicker_from_checkpoints(run):
            _checkpoints_of(run)


def compared_setups(run: Run) -> tuple[Setup, ...]:
    """A preview that serves other scheduler names than its revision must still count the same pods."""
    return differing_sides(cluster_of(run.snapshot), run.revision.setup, run.setup) if run.is_preview else ()


@lru_cache(CACHED_RUNS)
def _explainer_of(run: Run) -> Explainer:
    cluster, log = cluster_of(run.snapshot), outcomes.log(results.outcome_of(run))
    return Explainer(
        cluster, run.setup, log, scenario=run.parsed_scenario, seed=run.seed, compared=compared_setups(run)
    )


def _is_quicker_from_checkpoints(run: Run) -> bool:
    """Another engine's run is always rebuilt from its log, since a rerun might place its pods elsewhere."""
    return results.outcome_of(run).summary.engine == ENGINE_VERSION and _explainer_of(run).is_slow_to_rebuild


def _from_checkpoints(run: Run, question: Question, patience_seconds: float) -> bytes | None:
    if not (kept := _checkpoints_of(run)):
        return None
    kept.asked_at = time.monotonic()
    return kept.checkpoints.ask(question, patience_seconds)


def _checkpoints_of(run: Run) -> _Kept | None:
    global _kept
    if _seconds(run) < CHECKPOINTS_FROM_SECONDS or not settings.CHECKPOINT_BYTES:
        return None
    if _kept and not _kept.checkpoints.has_ended:
        if _kept.run.outcome_id == run.outcome_id:
            return _kept
        if time.monotonic() - _kept.asked_at < IN_USE_SECONDS:
            return None
    if _kept:
        _kept.checkpoints.close()
    explainer = _explainer_of(run)
    try:
        _kept = _Kept(run, Checkpoints(explainer.inputs, len(explainer.log), settings.CHECKPOINT_BYTES))
    except OSError as error:
        logger.warning("A run's checkpoints could not be started: %s", error)
        _kept = None
    return _kept


def _seconds(run: Run) -> float:
    return results.outcome_of(run).summary.seconds.get("schedule", 0)
