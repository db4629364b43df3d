"""Listing and starting studies."""

from uuid import UUID

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.pages.errors import submit
from console.pages.forms import post_data
from console.profiles.models import Profile
from console.studies.kinds.base import StudyKind
from console.studies.tables import study_table


def studies(request: SignedInRequest) -> HttpResponse:
    return render(request, "studies/list.html", {"table": study_table(request)})


def of_profile(request: SignedInRequest, pk: UUID) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    latest = profile.latest
    context = {
        "profile": profile,
        "table": study_table(request, Q(revision__profile=profile) | Q(candidate__profile=profile)),
        "suites": profile.suites.prefetch_related("scenarios"),
        "latest": latest,
        "baseline": latest.previous or latest,
    }
    return render(request, "studies/profile.html", context)


def new(request: SignedInRequest, kind: StudyKind) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = kind.form(post_data(request), initial=kind.form.initial_for(request))
    context = {"form": form, "ready": Snapshot.objects.done().exists() and Profile.objects.exists()}
    return submit(request, form, kind.start) or render(request, "studies/new.html", context)
