"""A timed run's history, and the cluster at one of its moments."""

from collections.abc import Iterable

from console.errors import ConflictError
from console.rehearsals.models import MomentRequest
from console.runs import outcomes, questions, results
from console.runs.models import Run
from console.work.claims import Claim
from scheduler.model.result import NOT_BACK, History, Recovery
from scheduler.simulation.rerun import MomentQuestion

_WORST_FIRST = (*NOT_BACK, "unknown", "underway", "recovered", "ended")


def require_timeline(run: Run) -> None:
    if not results.outcome_of(run).summary.has_timeline:
        raise ConflictError("Nothing happens over time in this run: its scenario has no events.")


def history(run: Run) -> History:
    require_timeline(run)
    return outcomes.part(results.outcome_of(run), "history", History)


def compute_moment(claim: Claim[MomentRequest]) -> None:
    questions.answer_by_rerun(claim, MomentQuestion(claim.row.at), "packed_moment")


def by_severity(recoveries: Iterable[Recovery]) -> list[Recovery]:
    return sorted(
        recoveries, key=lambda recovery: (_WORST_FIRST.index(recovery.outcome), -recovery.seconds, recovery.job)
    )
