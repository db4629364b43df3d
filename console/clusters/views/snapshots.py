from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters import services
from console.clusters.forms import UploadForm
from console.clusters.models import Snapshot
from console.pages import units
from console.pages.errors import errors_to_form, errors_to_messages, submit
from console.pages.forms import RenameForm, post_data
from console.pages.responses import form_page, render_polled
from console.pages.tables import Table
from console.profiles.models import Profile
from scheduler.config.credentials import mask_text
from scheduler.snapshot.resources import EXTRA_COMMANDS

PROFILES_OFFERED = 8


def snapshots(request: SignedInRequest) -> HttpResponse:
    rows = Snapshot.objects.select_related("created_by").defer(*Snapshot.LARGE_FIELDS)
    table = Table(request, rows, search=["name"], sort=("name", "state", "node_count", "pod_count", "created"))
    return render(request, "snapshots/list.html", {"table": table})


def upload(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = UploadForm(post_data(request), request.FILES or None, initial={"name": request.GET.get("name", "")})
    if form.is_valid():
        with errors_to_form(form):
            files, name = form.cleaned_data["uploads"], form.cleaned_data["name"]
            url = services.upload_snapshot(actor=request.user, files=files, name=name).get_absolute_url()
            return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)
    context = {
        "form": form,
        "commands": scheduler.KUBECTL_COMMANDS,
        "extra_commands": EXTRA_COMMANDS,
        "limit": settings.MAX_UPLOAD_BYTES,
    }
    return render(request, "snapshots/upload.html", context)


def overview(request: SignedInRequest, pk: UUID) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, pk=pk)
    profiles = Profile.objects.all()[:PROFILES_OFFERED]
    return render_tab(request, snapshot, "overview", resources=_resources(snapshot.summary), profiles=profiles)


def workloads(request: SignedInRequest, pk: UUID) -> HttpResponse:
    snapshot, sort = get_object_or_404(Snapshot, pk=pk), ("name", "kind", "scheduler", "running", "pending")
    table = Table(request, snapshot.summary.get("workloads", []), search=("name", "kind"), sort=sort)
    return render_tab(request, snapshot, "workloads", table=table)


def reality(request: SignedInRequest, pk: UUID) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, pk=pk)
    rows = [{**row, "scheduler": check["scheduler"]} for check in snapshot.reality for row in check["disagreements"]]
    table = Table(request, rows, search=("subject", "cluster_says", "we_say"), sort=("subject", "kind"))
    return render_tab(request, snapshot, "reality", table=table)


@require_POST
def import_config(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot, pk=pk)
    if index >= len(snapshot.live):
        raise Http404
    with errors_to_messages(request):
        profile = services.import_setup(actor=request.user, snapshot=snapshot, index=index)
        return redirect(reverse("tune", args=[profile.pk], query={"snapshot": pk}))
    return redirect(snapshot)


def rename(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    snapshot = get_object_or_404(Snapshot, pk=pk)
    form = RenameForm.of(snapshot, post_data(request))
    response = submit(request, form, services.rename_snapshot, snapshot=snapshot)
    return response or form_page(request, "Rename the snapshot", form, snapshot)


def render_tab(request: SignedInRequest, snapshot: Snapshot, name: str, **context: object) -> HttpResponse:
    # An error that an earlier release stored may quote a credential.
    snapshot.live_error = mask_text(snapshot.live_error)
    frame = {
        "snapshot": snapshot,
        "summary": snapshot.summary,
        "pods_checked": sum(check["pods_checked"] for check in snapshot.reality),
        "queues_checked": sum(check["queues_checked"] for check in snapshot.reality),
        "disagreements": sum(len(check["disagreements"]) for check in snapshot.reality),
    }
    template = f"snapshots/{name if snapshot.is_done else 'unfinished'}.html"
    return render_polled(request, template, frame | context, snapshot)


def _resources(summary: dict[str, Any]) -> list[dict[str, Any]]:
    allocatable, requested, pending = (summary.get(key, {}) for key in ("allocatable", "requested", "pending_requests"))
    names = (name for column in (allocatable, requested, pending) for name in column if column[name])
    return [
        {
            "resource": name,
            "allocatable": allocatable.get(name, 0),
            "requested": requested.get(name, 0),
            "pending": pending.get(name, 0),
            "share": requested.get(name, 0) / allocatable[name] if allocatable.get(name) else None,
        }
        for name in units.sorted_resources(names)
    ]
