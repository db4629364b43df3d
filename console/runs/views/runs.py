"""Listing and starting runs."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Cluster, Snapshot
from console.clusters.views.snapshots import render_tab
from console.pages.errors import submit
from console.pages.forms import post_data
from console.pages.tables import Filter, Table
from console.profiles.models import Profile
from console.runs import services
from console.runs.forms import RunForm, suggested_inputs
from console.runs.live import start_live_run
from console.runs.models import Run
from console.work.models import State


def runs(request: SignedInRequest) -> HttpResponse:
    return render(request, "runs/list.html", {"table": _table(request)})


def of_snapshot(request: SignedInRequest, pk: UUID) -> HttpResponse:
    return render_tab(request, get_object_or_404(Snapshot, pk=pk), "runs", table=_table(request, snapshot=pk))


def of_profile(request: SignedInRequest, pk: UUID) -> HttpResponse:
    context = {"profile": get_object_or_404(Profile, pk=pk), "table": _table(request, revision__profile=pk)}
    return render(request, "profiles/runs.html", context)


def _table(request: SignedInRequest, **lookups: UUID) -> Table:
    search = ("snapshot__name", "revision__profile__name", "scenario__name")
    name = ("revision__profile__name", "revision__number", "snapshot__name")
    sort = {"run": name, "scenario": "scenario__name", "state": "state", "created": "created"}
    show = Filter("All states", "state", State.choices)
    return Table(request, Run.objects.saved().filter(**lookups), search=search, sort=sort, show=show)


def new(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    form = RunForm(post_data(request), initial=suggested_inputs(request))
    response = submit(request, form, services.start_run)
    return response or render(request, "runs/new.html", {"form": form, **available_inputs()})


def new_live(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """Start a run on a new capture of a live cluster."""
    require_role(request.user, Role.EDITOR)
    cluster = get_object_or_404(Cluster, pk=pk)
    form = RunForm(post_data(request), initial=request.GET.dict())
    del form.fields["snapshot"]
    response = submit(request, form, start_live_run, cluster=cluster)
    return response or render(request, "runs/new_live.html", {"cluster": cluster, "form": form, **available_inputs()})


def available_inputs() -> dict[str, bool]:
    return {"has_snapshot": Snapshot.objects.done().exists(), "has_profile": Profile.objects.exists()}
