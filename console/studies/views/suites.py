"""A profile's regression suites."""

from uuid import UUID

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.pages.errors import errors_to_form, submit
from console.pages.forms import post_data
from console.profiles.models import Profile
from console.studies import services
from console.studies.forms import SuiteForm
from console.studies.models import Suite
from console.studies.tables import study_table


def suite(request: SignedInRequest, pk: UUID) -> HttpResponse:
    suite = get_object_or_404(Suite, pk=pk)
    latest = suite.profile.latest
    context = {
        "suite": suite,
        "scenarios": suite.scenarios.defer("text").order_by("name"),
        "table": study_table(request, Q(suite=suite)),
        "latest": latest,
        "baseline": latest.previous or latest,
    }
    return render(request, "studies/suite.html", context)


def new(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    profile, form = get_object_or_404(Profile, pk=pk), SuiteForm(post_data(request))
    if form.is_valid():
        with errors_to_form(form):
            name, scenarios = form.cleaned_data["name"], form.cleaned_data["scenarios"]
            return redirect(services.create_suite(actor=request.user, profile=profile, name=name, scenarios=scenarios))
    back = (profile, reverse("profile-studies", args=[pk]))
    return render(request, "studies/suite_form.html", {"title": "New suite", "form": form, "back": back})


def edit(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    suite = get_object_or_404(Suite, pk=pk)
    scenarios = list(suite.scenarios.values_list("pk", flat=True))
    saved = {"name": suite.name, "scenarios": scenarios, "resource_version": suite.resource_version}
    form = SuiteForm(post_data(request), initial=saved)
    context = {"title": "Edit the suite", "form": form, "back": (suite, suite.get_absolute_url())}
    redirected = submit(request, form, services.update_suite, suite=suite)
    return redirected or render(request, "studies/suite_form.html", context)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    suite = get_object_or_404(Suite, pk=pk)
    services.delete_suite(actor=request.user, suite=suite)
    messages.success(request, "The suite is deleted. Its results are kept.")
    return redirect("profile-studies", suite.profile_id)
