"""What a study found."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from console.accounts.roles import SignedInRequest
from console.pages.answers import attachment
from console.pages.paging import page_of
from console.pages.refusals import shown_as_message
from console.profiles import exports
from console.profiles.models import Revision
from console.studies import links, pictures, services, sheets
from console.studies.models import Kind, Study
from console.studies.records import ASKED, StudyAnswer
from console.studies.unfinished import search_caveats
from scheduler.simulation.metrics import METRICS

_TRIALS_A_PAGE = 20


def study(request: SignedInRequest, pk: UUID) -> HttpResponse:
    study = get_object_or_404(Study.objects.defer("packed_search"), pk=pk)
    if "HX-Request" in request.headers and not study.is_active:
        return HttpResponseClientRefresh()
    answer = study.answer
    parts = {Kind.COMPARISON: _comparison, Kind.SEARCH: _search, Kind.CAPACITY: _capacity}[Kind(study.kind)]
    context = {"study": study, "answer": answer, "sheets": [] if study.is_active else list(sheets.sheets(answer))}
    context["inputs"] = links.inputs_of(study)
    return render(request, f"studies/{study.kind}.html", context | parts(request, study, answer))


def download(request: SignedInRequest, pk: UUID, table: str) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with shown_as_message(request):
        content = sheets.as_csv(study.answer, table)
        return attachment(f"{study.kind}-{table}-{study.pk.hex[:8]}.csv", content, "text/csv; charset=utf-8")
    return redirect(study)


def scenario(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with shown_as_message(request):
        cited = services.cited_run(study, index)
        return attachment(f"{cited.file_stem}.yaml", cited.scenario.encode(), "application/yaml")
    return redirect(study)


@require_POST
def repeat(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with shown_as_message(request):
        return redirect(services.repeat_run(actor=request.user, study=study, index=index))
    return redirect(study)


@require_POST
def save(request: SignedInRequest, pk: UUID, trial: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with shown_as_message(request):
        # The page names the newer revision that it warned of, so one saved since then is not undone unawares.
        latest = study.revision.profile.latest
        base = latest if request.POST.get("replacing") == str(latest.pk) else None
        revision = services.save_trial(actor=request.user, study=study, trial=trial, base=base)
        messages.success(request, f"Trial {trial} is saved as revision {revision.number}.")
        if "request" in request.POST:
            query = {"revision": revision.pk, **links.inputs_of(study).for_change.dict()}
            return redirect(reverse("change-new", query=query))
    return redirect(study)


def _comparison(request: SignedInRequest, study: Study, answer: StudyAnswer) -> dict[str, Any]:
    assert study.candidate
    cases = []
    for each in answer.comparisons:
        moved = pictures.moved_rows(each)
        shown = moved[: pictures.WORKLOADS_SHOWN]
        rows = pictures.metric_rows(each.metrics)
        cases.append({"of": each, "rows": rows, "moved": shown, "more": len(moved) - len(shown)})
    return {
        "cases": cases,
        "unjudged_rows": pictures.unjudged_rows(answer.unjudged.metrics) if answer.unjudged else [],
        "not_run": [case.name for case in study.question.cases[len(cases) + bool(answer.unjudged) :]],
        "changes": exports.diff(study.revision.setup, study.candidate.setup, masked=not request.user.can_edit),
    }


def _search(request: SignedInRequest, study: Study, answer: StudyAnswer) -> dict[str, Any]:
    goal, tuning = study.question.goal, answer.tuning
    assert goal
    best = tuning.best if tuning else 0
    shown = list(dict.fromkeys([*goal.objectives, *goal.all_limits]))
    revisions = Revision.objects.defer("documents").in_bulk(study.saved.values())
    saved = {int(number): revisions[UUID(pk)] for number, pk in study.saved.items()}
    page = page_of(request, pictures.best_first(answer.trials, goal.objectives, best or -1), _TRIALS_A_PAGE)
    trials = [
        {
            "of": each,
            "saved": saved.get(each.number),
            "figures": [
                (
                    METRICS[name].format(each.metrics[name]),
                    each.held_out and METRICS[name].format(each.held_out[name].b),
                )
                for name in shown
            ],
        }
        for each in page
    ]
    newer, masked = services.newer_revision(study, request.user), not request.user.can_edit
    return {
        "tuning": tuning,
        "caveats": tuning or search_caveats(study),
        "objectives": [METRICS[name] for name in goal.objectives],
        "limits": [
            f"{METRICS[name].label} no worse than {'today' if worst is None else METRICS[name].format(worst)}"
            for name, worst in goal.all_limits.items()
        ],
        "columns": [METRICS[name].label for name in shown],
        "page": page,
        "trials": trials,
        "scatter": pictures.scatter(answer.trials, goal.objectives, best) if answer.trials[1:] else None,
        "rows": pictures.metric_rows(tuning.metrics) if tuning else [],
        "changes": exports.diff(study.revision.setup, tuning.setup, masked=masked) if tuning else "",
        "saved": saved.get(best),
        "newer": newer,
        "newer_changes": exports.diff(study.revision.setup, newer.setup, masked=masked) if newer else "",
    }


def _capacity(request: SignedInRequest, study: Study, answer: StudyAnswer) -> dict[str, Any]:
    assert study.question.asked
    nodes = [*((name, "") for name in answer.spare.nodes), *answer.spare.kept.items()] if answer.spare else []
    landings = list(answer.room.placements.items()) if answer.room else []
    return {"asked": ASKED[study.question.asked], "page": page_of(request, nodes or landings)}
