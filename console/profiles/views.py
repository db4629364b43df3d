from uuid import UUID

from django.contrib import messages
from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.pages.answers import attachment
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.profiles import exports, services
from console.profiles.forms import DefaultForm, ImportForm, ProfileForm
from console.profiles.masking import masked_setup
from console.profiles.models import Profile, Revision
from console.runs.models import Run
from scheduler.config.credentials import MASK


def profiles(request: SignedInRequest) -> HttpResponse:
    found = Profile.objects.filter(name__icontains=search_text(request))
    rows = found.annotate(number=Max("revisions__number"), changed=Max("revisions__created")).order_by("-changed")
    return render(request, "profiles/list.html", {"page": page_of(request, rows)})


def new(request: SignedInRequest, form_class: type[ImportForm | DefaultForm]) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = form_class(posted(request), request.FILES or None)
    if form.is_valid():
        with shown_in(form):
            profile = services.create_profile(actor=request.user, name=form.cleaned_data["name"], setup=form.setup())
            snapshot = request.GET.get("snapshot")
            return redirect(reverse("tune", args=[profile.pk], query={"snapshot": snapshot}) if snapshot else profile)
    return render(request, "profiles/new.html", {"form": form})


def revision(request: SignedInRequest, pk: UUID, number: int | None = None) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    latest = profile.latest
    shown = latest if number is None else get_object_or_404(profile.revisions, number=number)
    findings = scheduler.lint(shown.setup)
    setup = shown.setup if request.user.can_edit else masked_setup(shown.setup)
    context = {
        "profile": profile,
        "revision": shown,
        "latest": latest,
        "findings": findings,
        "setup": setup,
        "is_masked": setup != shown.setup,
        "lacks_credentials": any(MASK in document.text for document in shown.setup.documents),
        "mask": MASK,
    }
    return render(request, "profiles/revision.html", context)


def history(request: SignedInRequest, pk: UUID) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    by_number = {str(number): number for number in profile.revisions.values_list("number", flat=True)}
    after = profile.revisions.get(number=by_number.get(request.GET.get("to", ""), len(by_number)))
    before = profile.revisions.filter(number=by_number.get(request.GET.get("from", ""), after.number - 1)).first()
    context = {
        "profile": profile,
        "page": page_of(request, profile.revisions.select_related("author").defer("documents"), 20),
        "numbers": by_number.values(),
        "before": before,
        "after": after,
        "changes": exports.diff(before.setup if before else None, after.setup, masked=not request.user.can_edit),
    }
    return render(request, "profiles/history.html", context)


def runs(request: SignedInRequest, pk: UUID) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    page = page_of(request, Run.objects.saved().filter(revision__profile=profile))
    return render(request, "profiles/runs.html", {"profile": profile, "page": page})


def download(request: SignedInRequest, pk: UUID, number: int) -> HttpResponse:
    revision = get_object_or_404(Revision, profile=pk, number=number)
    with shown_as_message(request):
        file = exports.download(revision, masked=not request.user.can_edit)
        return attachment(file.filename, file.content, file.content_type)
    return redirect(revision)


def edit(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    profile = get_object_or_404(Profile, pk=pk)
    form = ProfileForm.of(profile, posted(request))
    if form.is_valid():
        with shown_in(form):
            return redirect(services.update_profile(actor=request.user, profile=profile, **form.cleaned_data))
    context = {"title": "Rename the profile", "form": form, "back": (profile, profile.get_absolute_url())}
    return render(request, "form_page.html", context)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    with shown_as_message(request):
        services.delete_profile(actor=request.user, profile=get_object_or_404(Profile, pk=pk))
        messages.success(request, "The profile is deleted, with its revisions and runs.")
    return redirect("profiles")
