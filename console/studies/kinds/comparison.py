"""Comparisons: whether a candidate revision is better than a baseline, on one scenario or on a suite."""

from typing import Any

from django import forms
from django.http import HttpRequest
from msgspec import structs

from console.accounts.models import Role, User
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.errors import ConflictError
from console.profiles import exports
from console.profiles.models import Revision
from console.runs.forms import RevisionChoice
from console.scenarios.models import Scenario
from console.serialisation import pack
from console.studies import charts
from console.studies.forms import StudyForm, inflate_field
from console.studies.kinds.base import StudyKind, case_inputs, finish, start_round
from console.studies.models import Kind, Study, Suite
from console.studies.schema import CaseComparison, StudyAnswer, StudyQuestion
from console.studies.services import case_of, start_study
from console.work.claims import Claim
from scheduler import limits
from scheduler.analysis.compare.comparison import DEFAULT_SEEDS, check_seeds, judge, sample_requests
from scheduler.analysis.sampling import Sample
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS


class _SuiteChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, suite: Any) -> str:
        return f"{suite} ({suite.profile})"


class ComparisonForm(StudyForm):
    title = "Compare two revisions"
    subtitle = (
        "Schedulers break ties at random, so both run on many seeds, and only a difference beyond the noise counts."
    )
    submit = "Compare"

    revision = RevisionChoice("Baseline", "What runs today.")
    candidate = RevisionChoice("Candidate", "The verdicts are about this one.")
    suite = _SuiteChoice(
        Suite.objects.select_related("profile"),
        required=False,
        empty_label="None",
        label="Or a suite",
        help_text="Compares on each of its scenarios.",
    )
    seeds = forms.IntegerField(
        min_value=2,
        max_value=limits.SEEDS.most,
        initial=DEFAULT_SEEDS,
        help_text="Both run on each. More seeds show smaller differences.",
    )
    inflate = inflate_field()
    field_order = ["snapshot", "revision", "candidate", "scenario", "suite", "seeds"]

    @classmethod
    def initial_for(cls, request: HttpRequest) -> dict[str, Any]:
        initial = super().initial_for(request)
        if "revision" in initial and not {"revision", "candidate"} & {*request.GET}:
            latest = Revision.objects.get(pk=initial["revision"])
            initial |= {"revision": (latest.previous or latest).pk, "candidate": latest.pk}
        return initial


def start_comparison(
    *,
    actor: User,
    snapshot: Snapshot,
    revision: Revision,
    candidate: Revision,
    scenario: Scenario | None = None,
    suite: Suite | None = None,
    seeds: int = DEFAULT_SEEDS,
    seed: int = 0,
    inflate: float | None = None,
) -> Study:
    """Judge `candidate` against `revision`, on one scenario or on each of a suite's."""
    require_role(actor, Role.EDITOR)
    check_seeds(seeds)
    if suite and scenario:
        raise InputError("Choose a scenario or a suite, not both.", place="suite")
    cases = tuple(map(case_of, suite.scenarios.order_by("name") if suite else [scenario]))
    if not cases:
        raise ConflictError("This suite's scenarios have all been deleted.")
    question = StudyQuestion(cases=cases, seeds=seeds, seed=seed, inflate=inflate)
    return start_study(actor, Kind.COMPARISON, snapshot, revision, question, candidate, suite)


def advance(claim: Claim[Study], samples: list[Sample]) -> None:
    """Each case is one round."""
    study = claim.row
    question, answer = study.question, study.answer
    cases, comparisons = question.cases, answer.comparisons
    if samples:
        judged = judge(case_inputs(study, len(comparisons)), samples[0::2], samples[1::2], among=len(cases))
        comparisons.append(CaseComparison(scenario=cases[len(comparisons)].name, **structs.asdict(judged)))
    if len(comparisons) < len(cases):
        assert study.candidate
        setups = study.revision.setup, study.candidate.setup
        requests = sample_requests(*setups, question.seeds, question.seed, with_homes=question.inflate is None)
        total = len(requests) * len(cases)
        start_round(claim, requests, len(comparisons), packed_answer=pack(answer), steps_total=total)
        return
    better, worse = (
        [
            f"{comparison.scenario}: {METRICS[name].label}" if study.suite_name else METRICS[name].label
            for comparison in comparisons
            for name in comparison.named(verdict)
        ]
        for verdict in ("better", "worse")
    )
    withheld = list(dict.fromkeys(reason for comparison in comparisons for reason in comparison.withheld))
    if better or worse:
        headline = f"Better on {len(better)}, worse on {len(worse)}." + " No verdict on some metrics." * bool(withheld)
    elif withheld:
        headline = "No verdict: something that is not modelled could change it."
    else:
        headline = "The same on every metric."
    finish(claim, answer, headline=headline, improvements=better, regressions=worse, withheld=withheld)


def page_context(request: SignedInRequest, study: Study, answer: StudyAnswer) -> dict[str, Any]:
    assert study.candidate
    cases = []
    for comparison in answer.comparisons:
        moved = charts.moved_rows(comparison)
        shown = moved[: charts.WORKLOADS_SHOWN]
        rows = charts.metric_rows(comparison.metrics)
        cases.append({"comparison": comparison, "rows": rows, "moved": shown, "more": len(moved) - len(shown)})
    return {
        "cases": cases,
        "unjudged_rows": charts.unjudged_rows(answer.unjudged.metrics) if answer.unjudged else [],
        "not_run": [case.name for case in study.question.cases[len(cases) + bool(answer.unjudged) :]],
        "changes": exports.diff(study.revision.setup, study.candidate.setup, masked=not request.user.can_edit),
    }


KIND = StudyKind("compare", ComparisonForm, start_comparison, advance, page_context)
