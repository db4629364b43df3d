"""Listing, starting and reading drills."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.profiles.models import Profile
from console.rehearsals import reading, services
from console.rehearsals.forms import DrillForm
from console.rehearsals.models import Drill, Verdict
from console.work.models import State
from scheduler.model.result import Failure, jobs_not_back

JOBS_NAMED = 3


def drills(request: SignedInRequest) -> HttpResponse:
    return render(request, "rehearsals/drills.html", {"page": page_of(request, Drill.objects.listed())})


def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = DrillForm(posted(request), initial=request.GET.dict())
    if form.is_valid():
        with shown_in(form):
            return redirect(services.start_drill(actor=request.user, **form.cleaned_data))
    has = {"snapshot": Snapshot.objects.filter(state=State.DONE).exists(), "profile": Profile.objects.exists()}
    return render(request, "rehearsals/new_drill.html", {"form": form, "has": has})


def drill(request: SignedInRequest, pk: UUID) -> HttpResponse:
    shown = get_object_or_404(Drill.objects.listed(), pk=pk)
    if "HX-Request" in request.headers and not shown.is_active:
        return HttpResponseClientRefresh()
    if shown.is_active and shown.failures:
        # It waits in the queue, but its batches are at work.
        progress = {"state": State.RUNNING, "steps_total": shown.failures, "percent": shown.percent}
        return render(request, "rehearsals/drill.html", {"drill": shown, "work": progress})
    page = page_of(request, shown.verdicts.filter(target__icontains=search_text(request)))
    rows = [(verdict, *_named(verdict.failure)) for verdict in page]
    return render(request, "rehearsals/drill.html", {"drill": shown, "work": shown, "page": page, "rows": rows})


def failure(request: SignedInRequest, pk: UUID, number: int) -> HttpResponse:
    verdict = get_object_or_404(Verdict, drill=pk, pk=number)
    if request.method == "POST":
        with shown_as_message(request):
            return redirect("run-timeline", services.run_failure(actor=request.user, verdict=verdict).pk)
    found = verdict.failure
    context = {
        "drill": verdict.drill,
        "verdict": verdict,
        "failure": found,
        "not_back": len(jobs_not_back(found.recoveries)),
        "page": page_of(request, reading.gravest_first(found.recoveries)),
    }
    return render(request, "rehearsals/failure.html", context)


@require_POST
def cancel(request: SignedInRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(Drill, pk=pk)
    with shown_as_message(request):
        services.cancel_drill(actor=request.user, drill=found)
    return redirect(found)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    services.delete_drill(actor=request.user, drill=get_object_or_404(Drill, pk=pk))
    messages.success(request, "The drill is deleted.")
    return redirect("drills")


def _named(failure: Failure) -> tuple[list[str], bool]:
    """The first of the jobs that the failure takes down, and whether there are more."""
    down_anyway = set(failure.down_anyway)
    jobs = [job for job in jobs_not_back(failure.recoveries) if job not in down_anyway]
    return jobs[:JOBS_NAMED], len(jobs) > JOBS_NAMED
