"""What the approver of a change must acknowledge."""

from collections.abc import Iterator

import scheduler
from console.live.targets import TARGETS
from console.rollouts import validity
from console.rollouts.assessment import Concern
from console.rollouts.models import ChangeRequest
from console.studies.models import Study


def concerns(change: ChangeRequest) -> list[Concern]:
    """For an approved change, only the concerns that the approver acknowledged."""
    cited = (concern for study in change.studies.order_by("created") for concern in _study_concerns(study))
    found = dict.fromkeys([*change.assessment.concerns, *_restart_concerns(change), *_engine_concerns(change), *cited])
    if hasattr(change, "approval"):
        return [concern for concern in found if concern.id in change.approval.acknowledged]
    return list(found)


def other_engine(change: ChangeRequest) -> str:
    """The engine version that computed the change's runs. Empty if it is the current one."""
    summary = change.run.summary if change.run else None
    return summary.engine if summary and summary.engine != scheduler.ENGINE_VERSION else ""


def _restart_concerns(change: ChangeRequest) -> Iterator[Concern]:
    """A run assumes a freshly started scheduler, so whatever a reload would leave unapplied is a concern."""
    plan = validity.shown_plan(change)
    if TARGETS[plan.scheduler].reloads:
        yield from (Concern.of("needs a restart", reason) for reason in plan.restart["after"])


def _engine_concerns(change: ChangeRequest) -> Iterator[Concern]:
    if engine := other_engine(change):
        text = f"The runs are by engine {engine}, which this console has replaced. A new request may show otherwise."
        yield Concern.of("other engine", text)


def _study_concerns(study: Study) -> Iterator[Concern]:
    if study.regressions:
        yield Concern.of("regression", f"{study}. Worse: {'; '.join(study.regressions):.2000}.")
    if reasons := study.withheld:
        text = f"{study} cannot tell whether some metrics are worse. Not modelled: {'; '.join(reasons):.2000}."
        yield Concern.of("unknown", text)
    if any(comparison.engine != scheduler.ENGINE_VERSION for comparison in study.answer.comparisons):
        yield Concern.of("other engine", f"{study} is by an engine that this console has replaced.")
