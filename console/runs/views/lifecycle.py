"""Listing, starting, cancelling and deleting runs."""

from uuid import UUID

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.profiles.models import Profile
from console.runs import services
from console.runs.forms import RunForm, suggested
from console.runs.models import Run
from console.work.models import State


def runs(request: SignedInRequest) -> HttpResponse:
    found = Run.objects.saved()
    if text := search_text(request):
        found = found.filter(
            Q(snapshot__name__icontains=text)
            | Q(revision__profile__name__icontains=text)
            | Q(scenario__name__icontains=text)
        )
    return render(request, "runs/list.html", {"page": page_of(request, found)})


def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = RunForm(posted(request), initial=suggested(request))
    if form.is_valid():
        with shown_in(form):
            return redirect(services.start_run(actor=request.user, **form.cleaned_data))
    has = {"snapshot": Snapshot.objects.filter(state=State.DONE).exists(), "profile": Profile.objects.exists()}
    return render(request, "runs/new.html", {"form": form, "has": has})


@require_POST
def cancel(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    with shown_as_message(request):
        services.cancel_run(actor=request.user, run=run)
    return redirect(run)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    with shown_as_message(request):
        services.delete_run(actor=request.user, run=run)
        messages.success(request, "The run is deleted.")
        return redirect("runs")
    return redirect("run", pk)
