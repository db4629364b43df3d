"""Listing, starting and showing drills."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.pages.errors import errors_to_messages, submit
from console.pages.forms import post_data
from console.pages.responses import render_polled
from console.pages.tables import Table
from console.rehearsals import services
from console.rehearsals.forms import DrillForm
from console.rehearsals.models import Drill, Verdict
from console.rehearsals.views.timelines import recovery_table
from console.runs.views.runs import available_inputs
from console.work.models import State
from scheduler.model.result import Failure, jobs_not_back

JOBS_NAMED = 3


def drills(request: SignedInRequest) -> HttpResponse:
    names = ("snapshot__name", "revision__profile__name")
    table = Table(request, Drill.objects.listed(), search=names, sort=(*names, "state", "harmful", "created"))
    return render(request, "rehearsals/drills.html", {"table": table})


def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = DrillForm(post_data(request), initial=request.GET.dict())
    response = submit(request, form, services.start_drill)
    return response or render(request, "rehearsals/new_drill.html", {"form": form, **available_inputs()})


def drill(request: SignedInRequest, pk: UUID) -> HttpResponse:
    drill = get_object_or_404(Drill.objects.listed(), pk=pk)
    if drill.is_active and drill.failures:
        # The drill's own row is queued while its batches run.
        progress = {"state": State.RUNNING, "steps_total": drill.failures, "percent": drill.percent}
        return render(request, "rehearsals/drill.html", {"drill": drill, "work": progress})
    sort = ("target", "nodes", "jobs_hit", "jobs_not_back", "longest_recovery")
    table = Table(request, drill.verdicts.all(), search=["target"], sort=sort)
    rows = [(verdict, *_jobs_taken_down(verdict.failure)) for verdict in table.page]
    context = {"drill": drill, "work": drill, "table": table, "rows": rows}
    return render_polled(request, "rehearsals/drill.html", context, drill)


def failure(request: SignedInRequest, pk: UUID, number: int) -> HttpResponse:
    verdict = get_object_or_404(Verdict, drill=pk, pk=number)
    if request.method == "POST":
        with errors_to_messages(request):
            return redirect("run-timeline", services.run_failure(actor=request.user, verdict=verdict).pk)
    failure = verdict.failure
    context = {
        "drill": verdict.drill,
        "verdict": verdict,
        "failure": failure,
        "not_back": len(jobs_not_back(failure.recoveries)),
        "table": recovery_table(request, failure.recoveries),
    }
    return render(request, "rehearsals/failure.html", context)


def _jobs_taken_down(failure: Failure) -> tuple[list[str], bool]:
    """The first of the jobs that the failure takes down, and whether there are more."""
    down_anyway = set(failure.down_anyway)
    jobs = [job for job in jobs_not_back(failure.recoveries) if job not in down_anyway]
    return jobs[:JOBS_NAMED], len(jobs) > JOBS_NAMED
