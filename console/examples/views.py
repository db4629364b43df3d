"""The home page, and each example's page: its problem, and its cures with their trials."""

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.roles import SignedInRequest
from console.advice.services import trial_of
from console.clusters.models import Snapshot
from console.examples import services
from console.examples.catalogue import examples
from console.pages.errors import errors_to_messages
from console.pages.responses import render_polled
from console.profiles.models import Profile
from console.runs import node_map, obstacles, results
from console.runs.models import Run

RECENT = 5


def home(request: SignedInRequest) -> HttpResponse:
    context = {
        "examples": examples().values(),
        "snapshots": Snapshot.objects.defer(*Snapshot.LARGE_FIELDS)[:RECENT],
        "profiles": Profile.objects.all()[:RECENT],
        "runs": Run.objects.saved()[:RECENT],
    }
    return render(request, "examples/home.html", context)


@require_POST
def open_example(request: SignedInRequest, slug: str) -> HttpResponse:
    with errors_to_messages(request):
        if not request.user.can_edit:
            return redirect(services.install_example(actor=request.user, slug=slug).snapshot)
        snapshot, profile, scenario = services.open_example(actor=request.user, slug=slug)
        # Revision 1 has the example's problem, which a later one may have cured.
        query = {"snapshot": snapshot.pk, "scenario": scenario.pk, "revision": 1}
        return redirect(reverse("tune", args=[profile.pk], query=query))
    return redirect("home")


def example(request: SignedInRequest, slug: str) -> HttpResponse:
    if not (example := examples().get(slug)):
        raise Http404
    run = services.problem_run(slug)
    cures, runs = [], [run] if run else []
    for twin in example.cures:
        cure = example.cure_of(twin)
        trial = trial_of(run, cure) if run else None
        verdict = trial.verdict if trial else None
        measure = {measure.name: measure for measure in verdict.measures}.get(example.measure) if verdict else None
        cures.append({"twin": twin, "diff": cure.diff, "trial": trial, "verdict": verdict, "measure": measure})
        runs += [trial.after] if trial else []
    work = next((candidate for candidate in runs if candidate.is_active), None)
    context: dict[str, object] = {"example": example, "run": run, "cures": cures, "work": work}
    if run and (summary := run.summary):
        findings = [finding for finding in results.findings(run) if finding.code == example.finding]
        context |= {"waiting": obstacles.of_run(run), "summary": summary, "findings": findings}
        if example.map:
            link = reverse("run-node", args=[run.pk], query={"name": ""})
            context["map"] = node_map.of_run(results.nodes(run), example.map, link)
            context["map_label"] = node_map.measures(summary.allocation)[example.map]
    return render_polled(request, "examples/example.html", context, work)


@require_POST
def run(request: SignedInRequest, slug: str) -> HttpResponse:
    with errors_to_messages(request):
        services.run_example(actor=request.user, slug=slug)
        return redirect("example", slug)
    return redirect("home")


@require_POST
def prove(request: SignedInRequest, slug: str, index: int) -> HttpResponse:
    with errors_to_messages(request):
        services.try_example_cure(actor=request.user, slug=slug, index=index)
        return redirect("example", slug)
    return redirect("home")
