"""Query strings that carry a study's inputs into the forms that its page links to."""

from dataclasses import dataclass
from typing import Any

from django.http import QueryDict
from django.utils.http import urlencode

from console.scenarios.models import Scenario
from console.studies.models import Study
from console.studies.schema import USUAL_LIMITS, Case
from scheduler.simulation.metrics import METRICS


@dataclass(frozen=True)
class StudyLinks:
    study: Study
    scenario: Scenario | None = None
    note: str = ""
    """How the scenario differs from the one that the study ran, if it does."""

    @property
    def for_study(self) -> QueryDict:
        return self._query(snapshot=self.study.snapshot_id, inflate=self.study.question.inflate)

    @property
    def for_change(self) -> QueryDict:
        """A change request captures its own snapshot."""
        return self._query(cluster=self.study.snapshot.cluster_id)

    @property
    def for_search(self) -> QueryDict:
        goal = self.study.question.goal
        assert goal
        goal = goal.with_default_limit()
        held = {name: worst for name, worst in goal.limits.items() if name in goal.held_limits}
        keep = [name for name, worst in held.items() if worst is None and name in USUAL_LIMITS]
        limits = ", ".join(_limit(name, worst) for name, worst in held.items() if name not in keep)
        objectives = dict(zip(("objective", "second"), goal.objectives, strict=False))
        return self._query(**self.for_study.dict(), **objectives, keep=keep, limit=limits, trials=goal.trials)

    def _query(self, **others: Any) -> QueryDict:
        query: Any = {"scenario": self.scenario and self.scenario.pk, "seed": self.study.question.seed, **others}
        return QueryDict(urlencode({name: value for name, value in query.items() if value}, doseq=True))


def inputs_of(study: Study) -> StudyLinks:
    case = study.question.cases[0]
    if study.suite_name or not case.name:
        return StudyLinks(study)
    if not (scenario := _scenario_of(case)):
        return StudyLinks(study, note="since deleted, so links from here leave it out")
    return StudyLinks(study, scenario, "" if scenario.redacted_text == case.text else "since edited")


def _scenario_of(case: Case) -> Scenario | None:
    if case.scenario:
        return Scenario.objects.filter(pk=case.scenario).first()
    same_name = Scenario.objects.filter(name=case.name)
    return same_name.filter(text=case.text).first() or same_name.first()


def _limit(name: str, worst: float | None) -> str:
    return name if worst is None else f"{name}{'>=' if METRICS[name].sign > 0 else '<='}{worst}"
