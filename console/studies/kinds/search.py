"""Weight searches: the smallest change of weights that does best on the objectives."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest
from msgspec import structs

from console.accounts.models import Role, User
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.pages.tables import Table
from console.profiles import exports
from console.profiles.models import Revision
from console.scenarios.models import Scenario
from console.serialisation import pack, unpack
from console.studies import charts
from console.studies.forms import StudyForm, inflate_field
from console.studies.kinds.base import StudyKind, case_inputs, finish, start_round
from console.studies.models import Kind, Study
from console.studies.schema import USUAL_LIMITS, StudyAnswer, StudyQuestion
from console.studies.services import case_of, newer_revision, start_study
from console.text_input import check_text
from console.work.claims import Claim
from scheduler import limits
from scheduler.analysis.sampling import Sample
from scheduler.analysis.tune.goals import DEFAULT_TRIALS, LARGE_JOBS, Goal, read_limit
from scheduler.analysis.tune.search import Search, Searcher
from scheduler.analysis.tune.tuning import Trial, report, trials_of
from scheduler.errors import InputError
from scheduler.simulation.metrics import METRICS

_METRICS = [(name, f"{metric.label} ({metric.better})") for name, metric in METRICS.items()]
_TRIALS_PER_PAGE = 20


class SearchForm(StudyForm):
    title = "Search the weights"
    subtitle = "Finds the smallest change of weights that does best, and checks it on seeds that it did not search on."
    submit = "Search"

    objective = forms.ChoiceField(choices=_METRICS)
    second = forms.ChoiceField(
        choices=[("", "None"), *_METRICS],
        required=False,
        label="Second objective",
        help_text="With two, the search shows their trade-off.",
    )
    keep = forms.MultipleChoiceField(
        choices=[(name, METRICS[name].label) for name in USUAL_LIMITS],
        required=False,
        initial=["pods_pending", LARGE_JOBS],
        widget=forms.CheckboxSelectMultiple,
        label="No worse than today",
        help_text="A large job needs more than half a node.",
    )
    limit = forms.CharField(
        required=False,
        label="Other limits",
        widget=forms.TextInput({"placeholder": "nodes_used<=40, gpu_allocated>=90%, queue_fairness"}),
    )
    trials = forms.IntegerField(
        min_value=1, max_value=limits.TRIALS.most, initial=DEFAULT_TRIALS, help_text="How many configs to try."
    )
    inflate = inflate_field()
    field_order = ["snapshot", "revision", "scenario", "objective", "second", "keep", "limit", "trials"]

    @classmethod
    def initial_for(cls, request: HttpRequest) -> dict[str, Any]:
        kept = {"keep": request.GET.getlist("keep")} if "objective" in request.GET else {}
        return super().initial_for(request) | kept

    def clean_limit(self) -> dict[str, float | None]:
        try:
            return dict(read_limit(text) for text in self.cleaned_data["limit"].split(",") if text.strip())
        except InputError as error:
            raise forms.ValidationError(error.cause) from error

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if self.errors:
            return data
        limits_given = dict.fromkeys(data.pop("keep")) | data.pop("limit")
        goal = Goal(
            objectives=tuple(filter(None, (data.pop("objective"), data.pop("second")))),
            # Unticked, the limit on large jobs is lifted. Left out, it would be held.
            limits=limits_given | {LARGE_JOBS: limits_given.get(LARGE_JOBS, 0)},
            trials=data.pop("trials"),
            seed=data.pop("seed"),
        )
        return {**data, "goal": goal}


def start_search(
    *,
    actor: User,
    snapshot: Snapshot,
    revision: Revision,
    goal: Goal,
    scenario: Scenario | None = None,
    inflate: float | None = None,
) -> Study:
    require_role(actor, Role.EDITOR)
    goal.check()
    check_text("".join(goal.only), "only")
    question = StudyQuestion(
        cases=(case_of(scenario),), goal=goal.with_default_limit(), seed=goal.seed, inflate=inflate
    )
    return start_study(actor, Kind.SEARCH, snapshot, revision, question)


def advance(claim: Claim[Study], samples: list[Sample]) -> None:
    study = claim.row
    assert study.question.goal
    search = unpack(study.packed_search, Search) if study.packed_search else Search(goal=study.question.goal)
    inputs = case_inputs(study)
    searcher = Searcher(inputs, study.revision.setup, search)
    if samples:
        searcher.tell(samples)
    if requests := searcher.ask():
        so_far = pack(StudyAnswer(trials=trials_of(searcher)))
        start_round(claim, requests, packed_search=pack(search), packed_answer=so_far, steps_total=search.runs_expected)
        return
    tuning = report(inputs, searcher)
    answer = StudyAnswer(trials=tuning.trials, tuning=structs.replace(tuning, trials=[]))
    finish(claim, answer, headline=tuning.message, withheld=tuning.withheld)


def page_context(request: SignedInRequest, study: Study, answer: StudyAnswer) -> dict[str, Any]:
    goal, tuning = study.question.goal, answer.tuning
    assert goal
    best = tuning.best if tuning else 0
    columns = list(dict.fromkeys([*goal.objectives, *goal.all_limits]))
    revisions = Revision.objects.defer("documents").in_bulk(study.saved.values())
    saved = {int(number): revisions[UUID(pk)] for number, pk in study.saved.items()}
    ranked = charts.best_first(answer.trials, goal.objectives, best or -1)
    table = Table(request, ranked, sort={"number": "number"}, size=_TRIALS_PER_PAGE)
    newer, masked = newer_revision(study, request.user), not request.user.can_edit
    return {
        "tuning": tuning,
        "caveats": tuning or _caveats_so_far(study),
        "objectives": [METRICS[name] for name in goal.objectives],
        "limits": [
            f"{METRICS[name].label} no worse than {'today' if worst is None else METRICS[name].format(worst)}"
            for name, worst in goal.held_limits.items()
        ],
        "columns": [METRICS[name].label for name in columns],
        "table": table,
        "trials": [
            {"trial": trial, "saved": saved.get(trial.number), "figures": [_figures(trial, name) for name in columns]}
            for trial in table.page
        ],
        "scatter": charts.scatter(answer.trials, goal.objectives, best) if answer.trials[1:] else None,
        "rows": charts.metric_rows(tuning.metrics) if tuning else [],
        "changes": exports.diff(study.revision.setup, tuning.setup, masked=masked) if tuning else "",
        "saved": saved.get(best),
        "newer": newer,
        "newer_changes": exports.diff(study.revision.setup, newer.setup, masked=masked) if newer else "",
    }


def _figures(trial: Trial, name: str) -> tuple[str, str]:
    """A metric on the search's own seeds, and on the held-out seeds if the trial was checked on them."""
    metric = METRICS[name]
    return metric.format(trial.metrics[name]), metric.format(trial.held_out[name].b) if trial.held_out else ""


def _caveats_so_far(study: Study) -> dict[str, list[str]]:
    """What the finished trials of a stopped search did not model."""
    if study.is_active or not study.packed_search:
        return {}
    return {"unmodelled": unpack(study.packed_search, Search).unmodelled}


KIND = StudyKind("search", SearchForm, start_search, advance, page_context)
