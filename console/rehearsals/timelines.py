"""A timed run's history, and the cluster at one of its moments."""

from collections.abc import Iterable

from console.clusters.contents import cluster_of
from console.errors import ConflictError
from console.rehearsals.models import MomentRequest
from console.runs import outcomes, results
from console.runs.models import Run
from console.serialisation import pack
from console.work.claims import Claim
from scheduler import Scenario
from scheduler.model.result import NOT_BACK, History, Recovery
from scheduler.simulation.run import cluster_at

_WORST_FIRST = (*NOT_BACK, "unknown", "underway", "recovered", "ended")


def history(run: Run) -> History:
    stored: History | None = outcomes.part(results.outcome_of(run), "history", History | None)  # type: ignore[arg-type]
    if stored is None:
        raise ConflictError("Nothing happens over time in this run: its scenario has no events.")
    return stored


def compute_moment(claim: Claim[MomentRequest]) -> None:
    run = claim.row.run
    scenario = run.parsed_scenario or Scenario()
    moment = cluster_at(cluster_of(run.snapshot), run.setup, claim.row.at, scenario=scenario, seed=run.seed)
    claim.finish(packed_moment=pack(moment))


def by_severity(recoveries: Iterable[Recovery]) -> list[Recovery]:
    return sorted(
        recoveries, key=lambda recovery: (_WORST_FIRST.index(recovery.outcome), -recovery.seconds, recovery.job)
    )
