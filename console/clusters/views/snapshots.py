from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters import services
from console.clusters.forms import UploadForm
from console.clusters.models import Snapshot
from console.pages import units
from console.pages.fields import RenameForm, posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.profiles.models import Profile
from console.runs.models import Run
from scheduler.config.credentials import mask_text
from scheduler.snapshot.kinds import EXTRA_COMMANDS

PROFILES_OFFERED = 8


def snapshots(request: SignedInRequest) -> HttpResponse:
    found = Snapshot.objects.filter(name__icontains=search_text(request)).select_related("created_by")
    return render(request, "clusters/list.html", {"page": page_of(request, found.defer(*Snapshot.BULKY))})


def upload(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = UploadForm(posted(request), request.FILES or None, initial={"name": request.GET.get("name", "")})
    if form.is_valid():
        with shown_in(form):
            files, name = form.cleaned_data["uploads"], form.cleaned_data["name"]
            url = services.upload_snapshot(actor=request.user, files=files, name=name).get_absolute_url()
            return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)
    context = {
        "form": form,
        "commands": scheduler.KUBECTL_COMMANDS,
        "extra_commands": EXTRA_COMMANDS,
        "limit": settings.MAX_UPLOAD_BYTES,
    }
    return render(request, "clusters/upload.html", context)


def overview(request: SignedInRequest, pk: UUID) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, pk=pk)
    if "HX-Request" in request.headers and not snapshot.is_active:
        return HttpResponseClientRefresh()
    profiles = Profile.objects.all()[:PROFILES_OFFERED]
    return _tab(request, snapshot, "overview", resources=_resources(snapshot.summary), profiles=profiles)


def workloads(request: SignedInRequest, pk: UUID) -> HttpResponse:
    snapshot, text = get_object_or_404(Snapshot, pk=pk), search_text(request).lower()
    rows = [row for row in snapshot.summary.get("workloads", []) if text in f"{row['name']} {row['kind']}".lower()]
    return _tab(request, snapshot, "workloads", page=page_of(request, rows))


def reality(request: SignedInRequest, pk: UUID) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, pk=pk)
    rows = [{**row, "scheduler": check["scheduler"]} for check in snapshot.reality for row in check["disagreements"]]
    return _tab(request, snapshot, "reality", page=page_of(request, rows))


def runs(request: SignedInRequest, pk: UUID) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, pk=pk)
    return _tab(request, snapshot, "runs", page=page_of(request, Run.objects.saved().filter(snapshot=snapshot)))


@require_POST
def import_config(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, pk=pk)
    if index >= len(snapshot.live):
        raise Http404
    with shown_as_message(request):
        profile = services.import_setup(actor=request.user, snapshot=snapshot, index=index)
        return redirect(reverse("tune", args=[profile.pk], query={"snapshot": pk}))
    return redirect(snapshot)


def rename(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    snapshot = get_object_or_404(Snapshot, pk=pk)
    form = RenameForm.of(snapshot, posted(request))
    if form.is_valid():
        with shown_in(form):
            return redirect(services.rename_snapshot(actor=request.user, snapshot=snapshot, **form.cleaned_data))
    context = {"title": "Rename the snapshot", "form": form, "back": (snapshot, snapshot.get_absolute_url())}
    return render(request, "form_page.html", context)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    with shown_as_message(request):
        services.delete_snapshot(actor=request.user, snapshot=get_object_or_404(Snapshot, pk=pk))
        messages.success(request, "The snapshot is deleted, with its runs.")
    return redirect("snapshots")


def _tab(request: SignedInRequest, snapshot: Snapshot, name: str, **context: object) -> HttpResponse:
    # An earlier release may have quoted a credential in it.
    snapshot.live_error = mask_text(snapshot.live_error)
    frame = {
        "snapshot": snapshot,
        "summary": snapshot.summary,
        "pods_checked": sum(check["pods_checked"] for check in snapshot.reality),
        "queues_checked": sum(check["queues_checked"] for check in snapshot.reality),
        "disagreements": sum(len(check["disagreements"]) for check in snapshot.reality),
    }
    return render(request, f"clusters/{name if snapshot.is_done else 'unfinished'}.html", frame | context)


def _resources(summary: dict[str, Any]) -> list[dict[str, Any]]:
    allocatable, requested, pending = (summary.get(key, {}) for key in ("allocatable", "requested", "pending_requests"))
    return [
        {
            "resource": name,
            "allocatable": allocatable.get(name, 0),
            "requested": requested.get(name, 0),
            "pending": pending.get(name, 0),
            "share": requested.get(name, 0) / allocatable[name] if allocatable.get(name) else None,
        }
        for name in units.in_order(
            name for column in (allocatable, requested, pending) for name in column if column[name]
        )
    ]
