"""Reading what happened in a run over time."""

from collections.abc import Iterable

from console.errors import ConflictError
from console.runs import outcomes, results
from console.runs.models import Run
from scheduler.model.result import NOT_BACK, History, Recovery

_GRAVEST_FIRST = (*NOT_BACK, "unknown", "underway", "recovered", "ended")


def history(run: Run) -> History:
    found: History | None = outcomes.part(results.outcome_of(run), "history", History | None)  # type: ignore[arg-type]
    if found is None:
        raise ConflictError("Nothing happens over time in this run: its scenario has no events.")
    return found


def gravest_first(recoveries: Iterable[Recovery]) -> list[Recovery]:
    return sorted(recoveries, key=lambda each: (_GRAVEST_FIRST.index(each.outcome), -each.seconds, each.job))
