"""An example's own page: its trouble, its finding, and each cure with its proof."""

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from console.accounts.roles import SignedInRequest
from console.advice.services import trial_of
from console.examples import services
from console.examples.catalogue import examples
from console.pages.refusals import shown_as_message
from console.runs import node_map, results, waiting


def example(request: SignedInRequest, slug: str) -> HttpResponse:
    if slug not in examples():
        raise Http404
    found, run = examples()[slug], services.troubled_run(slug)
    cures, runs = [], [run] if run else []
    for twin in found.cures:
        cure = found.cure_of(twin)
        trial = trial_of(run, cure) if run else None
        verdict = trial.verdict if trial else None
        measure = next((each for each in verdict.measures if each.name == found.measure), None) if verdict else None
        cures.append({"twin": twin, "diff": cure.diff, "trial": trial, "verdict": verdict, "measure": measure})
        runs += [trial.after] if trial else []
    work = next((each for each in runs if each.is_active), None)
    if request.headers.get("HX-Request") and work is None:
        return HttpResponseClientRefresh()
    context: dict[str, object] = {"example": found, "run": run, "cures": cures, "work": work}
    if run and (summary := run.summary):
        named = [each for each in results.findings(run) if each.code == found.finding]
        context |= {"waiting": waiting.of_run(run), "summary": summary, "named": named}
        if found.map:
            link = reverse("run-node", args=[run.pk], query={"name": ""})
            context["map"] = node_map.of_run(results.nodes(run), found.map, link)
            context["mapped"] = node_map.measures(summary.allocation)[found.map]
    return render(request, "advice/example.html", context)


@require_POST
def run(request: SignedInRequest, slug: str) -> HttpResponse:
    with shown_as_message(request):
        services.run_example(actor=request.user, slug=slug)
        return redirect("example", slug)
    return redirect("home")


@require_POST
def prove(request: SignedInRequest, slug: str, index: int) -> HttpResponse:
    with shown_as_message(request):
        services.prove_cure(actor=request.user, slug=slug, index=index)
        return redirect("example", slug)
    return redirect("home")
