from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters import forms, registration, services
from console.clusters.models import Cluster, Snapshot
from console.pages.errors import errors_to_form, errors_to_messages, submit
from console.pages.forms import post_data
from console.pages.responses import form_page, render_polled
from console.pages.tables import Table
from console.profiles.masking import masked_for
from scheduler.config.credentials import mask_text
from scheduler.registry import SCHEDULERS

CAPTURES_SHOWN = 10


def clusters(request: SignedInRequest) -> HttpResponse:
    newest = Snapshot.objects.filter(cluster=OuterRef("pk"))[:1]
    capture = {f"capture_{field}": Subquery(newest.values(field)) for field in ("state", "created", "node_count")}
    sort = ("name", "address", "version", "capture_node_count", "capture_created")
    table = Table(request, Cluster.objects.annotate(**capture), search=("name", "address"), sort=sort)
    return render(request, "clusters/list.html", {"table": table})


@sensitive_post_parameters()
def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    offered = bool(registration.offered_credentials())
    own = offered and "own" in request.GET
    data = post_data(request)
    form = forms.OfferedClusterForm(data) if own else forms.NewClusterForm(data, request.FILES or None)
    if form.is_valid():
        with errors_to_form(form):
            cluster = registration.add_cluster(actor=request.user, **form.cleaned_data)
            services.capture_snapshot(actor=request.user, cluster=cluster)
            return redirect(cluster)
    return render(request, "clusters/new.html", {"form": form, "offered": offered, "own": own})


def detail(request: SignedInRequest, pk: UUID) -> HttpResponse:
    cluster = get_object_or_404(Cluster.objects.select_related("created_by"), pk=pk)
    captures = cluster.snapshots.select_related("created_by").defer(*Snapshot.LARGE_FIELDS)
    newest, latest = captures.first(), cluster.latest_capture
    schedulers = list(zip(masked_for(request.user, latest.installed), latest.live, strict=False)) if latest else []
    sort = ("created", "node_count", "pod_count", "created_by__username")
    context = {
        "cluster": cluster,
        "newest": newest,
        "latest": latest,
        "schedulers": schedulers,
        "has_default_scheduler": any(SCHEDULERS[program["name"]].is_default for program, _ in schedulers),
        "live_error": mask_text(latest.live_error) if latest else "",
        "table": Table(request, captures, search=("name", "created_by__username"), sort=sort, size=CAPTURES_SHOWN),
        "days": settings.CAPTURE_DAYS,
    }
    return render_polled(request, "clusters/cluster.html", context, newest)


@require_POST
def capture(request: SignedInRequest, pk: UUID) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk)
    services.capture_snapshot(actor=request.user, cluster=cluster)
    return redirect(cluster)


@sensitive_post_parameters()
def edit(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    cluster = get_object_or_404(Cluster, pk=pk)
    form = forms.EditClusterForm(cluster, post_data(request))
    response = submit(request, form, registration.update_cluster, cluster=cluster)
    return response or form_page(request, "Edit the connection", form, cluster)


@require_POST
def remove(request: SignedInRequest, pk: UUID) -> HttpResponse:
    with errors_to_messages(request):
        registration.remove_cluster(actor=request.user, cluster=get_object_or_404(Cluster, pk=pk))
        messages.success(request, "The cluster is removed from Weighbridge, with its token.")
    return redirect("clusters")
