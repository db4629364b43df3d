"""What the approver of a change must acknowledge."""

from collections.abc import Iterator

import scheduler
from console.rollouts import validity
from console.rollouts.dossier import Concern
from console.rollouts.models import ChangeRequest
from console.studies.models import Study
from scheduler.snapshot.kinds import KUBE


def concerns(change: ChangeRequest) -> list[Concern]:
    """Once it is approved, those that were acknowledged."""
    cited = (concern for study in change.studies.order_by("created") for concern in _of_study(study))
    found = list(dict.fromkeys([*change.dossier.concerns, *_of_restart(change), *_of_engine(change), *cited]))
    if hasattr(change, "approval"):
        return [concern for concern in found if concern.id in change.approval.acknowledged]
    return found


def other_engine(change: ChangeRequest) -> str:
    """The engine version that computed its runs, if that is not this one."""
    summary = change.run.summary if change.run else None
    return summary.engine if summary and summary.engine != scheduler.ENGINE_VERSION else ""


def _of_restart(change: ChangeRequest) -> Iterator[Concern]:
    """A run is of a scheduler that started on the config. kube-scheduler takes one up in no other way."""
    plan = validity.shown_plan(change)
    if plan.scheduler != KUBE:
        yield from (Concern.of("needs a restart", reason) for reason in plan.restart["after"])


def _of_engine(change: ChangeRequest) -> Iterator[Concern]:
    if engine := other_engine(change):
        text = f"The runs are by engine {engine}, which this console has replaced. A new request may show otherwise."
        yield Concern.of("other engine", text)


def _of_study(study: Study) -> Iterator[Concern]:
    if study.regressions:
        yield Concern.of("regression", f"{study}. Worse: {'; '.join(study.regressions):.2000}.")
    if reasons := study.withheld:
        text = f"{study} cannot tell whether some metrics are worse. Not modelled: {'; '.join(reasons):.2000}."
        yield Concern.of("unknown", text)
    if any(comparison.engine != scheduler.ENGINE_VERSION for comparison in study.answer.comparisons):
        yield Concern.of("other engine", f"{study} is by an engine that this console has replaced.")
