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
from console.pages.errors import errors_to_form, errors_to_messages, submit
from console.pages.forms import post_data
from console.pages.responses import attachment, form_page
from console.pages.tables import Filter, Table
from console.profiles import exports, services
from console.profiles.forms import DefaultForm, ImportForm, ProfileForm
from console.profiles.masking import masked_setup
from console.profiles.models import Profile, Revision
from scheduler.config.credentials import MASK


def profiles(request: SignedInRequest) -> HttpResponse:
    rows = Profile.objects.annotate(number=Max("revisions__number"), changed=Max("revisions__created"))
    sort = ("name", "scheduler", "number", "changed")
    show = Filter("All schedulers", "scheduler", [(name, name) for name in scheduler.VERSIONS])
    table = Table(request, rows.order_by("-changed"), search=["name"], sort=sort, show=show)
    return render(request, "profiles/list.html", {"table": table})


def new(request: SignedInRequest, form_class: type[ImportForm | DefaultForm]) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = form_class(post_data(request), request.FILES or None)
    if form.is_valid():
        with errors_to_form(form):
            profile = services.create_profile(actor=request.user, name=form.cleaned_data["name"], setup=form.setup())
            snapshot = request.GET.get("snapshot")
            return redirect(reverse("tune", args=[profile.pk], query={"snapshot": snapshot}) if snapshot else profile)
    return render(request, "profiles/new.html", {"form": form})


def revision(request: SignedInRequest, pk: UUID, number: int | None = None) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    latest = profile.latest
    revision = latest if number is None else get_object_or_404(profile.revisions, number=number)
    setup = revision.setup if request.user.can_edit else masked_setup(revision.setup)
    context = {
        "profile": profile,
        "revision": revision,
        "latest": latest,
        "findings": scheduler.lint(revision.setup),
        "setup": setup,
        "is_masked": setup != revision.setup,
        "lacks_credentials": any(MASK in document.text for document in revision.setup.documents),
        "mask": MASK,
    }
    return render(request, "profiles/revision.html", context)


def history(request: SignedInRequest, pk: UUID) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=pk)
    by_number = {str(number): number for number in profile.revisions.values_list("number", flat=True)}
    after = profile.revisions.get(number=by_number.get(request.GET.get("to", ""), len(by_number)))
    before = profile.revisions.filter(number=by_number.get(request.GET.get("from", ""), after.number - 1)).first()
    rows, sort = profile.revisions.select_related("author").defer("documents"), ("number", "message", "created")
    context = {
        "profile": profile,
        "table": Table(request, rows, search=("message", "author__username"), sort=sort, size=20),
        "numbers": by_number.values(),
        "before": before,
        "after": after,
        "changes": exports.diff(before.setup if before else None, after.setup, masked=not request.user.can_edit),
    }
    return render(request, "profiles/history.html", context)


def download(request: SignedInRequest, pk: UUID, number: int) -> HttpResponse:
    revision = get_object_or_404(Revision, profile=pk, number=number)
    with errors_to_messages(request):
        file = exports.download(revision, masked=not request.user.can_edit)
        return attachment(file.filename, file.content, file.content_type)
    return redirect(revision)


def edit(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    profile = get_object_or_404(Profile, pk=pk)
    form = ProfileForm.of(profile, post_data(request))
    response = submit(request, form, services.update_profile, profile=profile)
    return response or form_page(request, "Rename the profile", form, profile)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    with errors_to_messages(request):
        services.delete_profile(actor=request.user, profile=get_object_or_404(Profile, pk=pk))
        messages.success(request, "The profile is deleted, with its revisions and runs.")
    return redirect("profiles")
