from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters import forms, registry, services
from console.clusters.models import Cluster, Snapshot
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.profiles.masking import shown_to
from console.profiles.models import Profile
from console.runs.forms import RunForm
from console.runs.live import start_live_run
from scheduler.config.credentials import mask_text
from scheduler.snapshot.kinds import KUBE

CAPTURES_SHOWN = 10


def clusters(request: SignedInRequest) -> HttpResponse:
    newest = Snapshot.objects.filter(cluster=OuterRef("pk"))[:1]
    found = Cluster.objects.filter(name__icontains=search_text(request)).annotate(
        **{f"capture_{field}": Subquery(newest.values(field)) for field in ("state", "created", "node_count")}
    )
    return render(request, "clusters/live/list.html", {"page": page_of(request, found)})


@sensitive_post_parameters()
def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    offered = bool(registry.offered())
    own = offered and "own" in request.GET
    data = posted(request)
    form = forms.OfferedClusterForm(data) if own else forms.NewClusterForm(data, request.FILES or None)
    if form.is_valid():
        with shown_in(form):
            cluster = registry.add_cluster(actor=request.user, **form.cleaned_data)
            services.capture_snapshot(actor=request.user, cluster=cluster)
            return redirect(cluster)
    return render(request, "clusters/live/new.html", {"form": form, "offered": offered, "own": own})


def detail(request: SignedInRequest, pk: UUID) -> HttpResponse:
    cluster = get_object_or_404(Cluster.objects.select_related("created_by"), pk=pk)
    captures = cluster.snapshots.select_related("created_by").defer(*Snapshot.BULKY)
    newest, latest = captures.first(), cluster.latest_capture
    if "HX-Request" in request.headers and not (newest and newest.is_active):
        return HttpResponseClientRefresh()
    schedulers = list(zip(shown_to(request.user, latest.installed), latest.live, strict=False)) if latest else []
    context = {
        "cluster": cluster,
        "newest": newest,
        "latest": latest,
        "schedulers": schedulers,
        "live_error": mask_text(latest.live_error) if latest else "",
        "hides_kube": all(program["name"] != KUBE for program, _ in schedulers),
        "page": page_of(request, captures, CAPTURES_SHOWN),
        "days": settings.CAPTURE_DAYS,
    }
    return render(request, "clusters/live/cluster.html", context)


@require_POST
def capture(request: SignedInRequest, pk: UUID) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk)
    services.capture_snapshot(actor=request.user, cluster=cluster)
    return redirect(cluster)


def run(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    cluster = get_object_or_404(Cluster, pk=pk)
    form = RunForm(posted(request), initial=request.GET.dict())
    del form.fields["snapshot"]
    if form.is_valid():
        with shown_in(form):
            return redirect(start_live_run(actor=request.user, cluster=cluster, **form.cleaned_data))
    context = {"cluster": cluster, "form": form, "has_profile": Profile.objects.exists()}
    return render(request, "clusters/live/run.html", context)


@sensitive_post_parameters()
def edit(request: SignedInRequest, pk: UUID) -> HttpResponse:
    require_role(request.user, Role.ADMIN)
    cluster = get_object_or_404(Cluster, pk=pk)
    form = forms.EditClusterForm(cluster, posted(request))
    if form.is_valid():
        with shown_in(form):
            return redirect(registry.update_cluster(actor=request.user, cluster=cluster, **form.cleaned_data))
    context = {"title": "Edit the connection", "form": form, "back": (cluster, cluster.get_absolute_url())}
    return render(request, "form_page.html", context)


@require_POST
def remove(request: SignedInRequest, pk: UUID) -> HttpResponse:
    with shown_as_message(request):
        registry.remove_cluster(actor=request.user, cluster=get_object_or_404(Cluster, pk=pk))
        messages.success(request, "The cluster is removed from Weighbridge, with its token.")
    return redirect("clusters")
