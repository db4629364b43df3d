"""Listing, starting, cancelling and deleting studies."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Q
from django.forms import Form
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.profiles.models import Profile, Revision
from console.runs.forms import suggested
from console.scenarios.models import Scenario
from console.studies import services
from console.studies.forms import CapacityForm, ComparisonForm, SearchForm
from console.studies.models import Kind, Study
from console.work.models import State


def studies(request: SignedInRequest) -> HttpResponse:
    found = Study.objects.listed()
    if text := search_text(request):
        fields = ("snapshot__name", "revision__profile__name", "candidate__profile__name", "suite_name")
        found = found.filter(Q(*((f"{field}__icontains", text) for field in fields), _connector=Q.OR))
    if (kind := request.GET.get("show")) in Kind.values:
        found = found.filter(kind=kind)
    filters = [("", "All kinds"), *Kind.choices]
    return render(request, "studies/list.html", {"page": page_of(request, found), "filters": filters})


def of_profile(request: SignedInRequest, pk: UUID) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    found = Study.objects.listed().filter(Q(revision__profile=profile) | Q(candidate__profile=profile))
    latest = profile.latest
    context = {
        "profile": profile,
        "page": page_of(request, found),
        "suites": profile.suites.prefetch_related("scenarios"),
        "latest": latest,
        "baseline": latest.previous or latest,
    }
    return render(request, "studies/profile.html", context)


def compare(request: SignedInRequest) -> HttpResponse:
    initial = suggested(request)
    if "revision" in initial and not {"revision", "candidate"} & {*request.GET}:
        latest = Revision.objects.get(pk=initial["revision"])
        initial |= {"revision": (latest.previous or latest).pk, "candidate": latest.pk}
    form = ComparisonForm(posted(request), initial=initial)
    subtitle = (
        "Schedulers break ties at random, so both run on many seeds, and only a difference beyond the noise counts."
    )
    return _ask(request, form, services.start_comparison, "Compare two revisions", subtitle, "Compare")


def search(request: SignedInRequest) -> HttpResponse:
    initial = suggested(request)
    if "objective" in request.GET:
        initial["keep"] = request.GET.getlist("keep")
    form = SearchForm(posted(request), initial=initial)
    subtitle = "Finds the smallest change of weights that does best, and checks it on seeds that it did not search on."
    return _ask(request, form, services.start_search, "Search the weights", subtitle, "Search", form.arguments)


def capacity(request: SignedInRequest) -> HttpResponse:
    initial, cited = suggested(request), Scenario.objects.filter(name__startswith=services.CITED_PREFIX)
    # The last run may be one that an answer cites, whose copies would be counted in the next answer.
    if "scenario" not in request.GET and (last := initial.get("scenario")) and cited.filter(pk=last).exists():
        initial["scenario"] = None
    form = CapacityForm(posted(request), initial=initial)
    subtitle = "Each answer is proved by runs of the scheduler, with its queues, gangs and rules."
    return _ask(request, form, services.start_capacity, "Ask about capacity", subtitle, "Ask")


@require_POST
def cancel(request: SignedInRequest, pk: UUID) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with shown_as_message(request):
        services.cancel_study(actor=request.user, study=study)
    return redirect(study)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    with shown_as_message(request):
        services.delete_study(actor=request.user, study=get_object_or_404(Study, pk=pk))
        messages.success(request, "The study is deleted.")
        return redirect("studies")
    return redirect("study", pk)


def _ask(
    request: SignedInRequest,
    form: Form,
    start: Callable[..., Study],
    title: str,
    subtitle: str,
    submit: str,
    arguments: Callable[[], dict[str, Any]] | None = None,
) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    if form.is_valid():
        with shown_in(form):
            return redirect(start(actor=request.user, **(arguments() if arguments else form.cleaned_data)))
    ready = Snapshot.objects.filter(state=State.DONE).exists() and Profile.objects.exists()
    context = {"form": form, "title": title, "subtitle": subtitle, "submit": submit, "ready": ready}
    return render(request, "studies/new.html", context)
