from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.pages.answers import attachment
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.records import NAME_LENGTH
from console.runs.models import Run
from console.scenarios import services, steps
from console.scenarios.forms import ScenarioForm
from console.scenarios.menu import MENUS, STEPS
from console.scenarios.models import Scenario
from console.work.models import State
from scheduler.errors import InputError

RUNS_SHOWN = 10
MENU = {
    heading: [{"slug": slug, "title": form.title, "purpose": form.purpose} for slug, form in forms.items()]
    for heading, forms in MENUS.items()
}


def scenarios(request: SignedInRequest) -> HttpResponse:
    found = Scenario.objects.filter(name__icontains=search_text(request)).select_related("created_by").defer("text")
    return render(request, "scenarios/list.html", {"page": page_of(request, found), "menu": MENU})


def scenario(request: SignedInRequest, pk: UUID) -> HttpResponse:
    shown = get_object_or_404(Scenario, pk=pk)
    context = {
        "scenario": shown,
        "page": page_of(request, list(steps.steps(_plan(shown)))),
        "menu": MENU,
        "runs": Run.objects.saved().filter(scenario=shown)[:RUNS_SHOWN],
    }
    return render(request, "scenarios/steps.html", context)


def text(request: SignedInRequest, pk: UUID | None = None) -> HttpResponse:
    """Edit a scenario as YAML, or import a new one."""
    edited = get_object_or_404(Scenario, pk=pk) if pk else None
    initial = {"name": edited.name, "description": edited.description, "text": edited.redacted_text} if edited else {}
    form = ScenarioForm(posted(request), request.FILES or None, initial=initial)
    if form.is_valid():
        with shown_in(form):
            if edited:
                return redirect(services.update_scenario(actor=request.user, scenario=edited, **form.values()))
            return redirect(services.create_scenario(actor=request.user, **form.values()))
    return render(request, "scenarios/text.html" if pk else "scenarios/new.html", {"scenario": edited, "form": form})


def add_step(request: SignedInRequest, step: str, pk: UUID | None = None) -> HttpResponse:
    """Without a scenario, the step begins a new one."""
    require_role(request.user, Role.EDITOR)
    if step not in STEPS:
        raise Http404
    edited = get_object_or_404(Scenario, pk=pk) if pk else None
    form = STEPS[step](posted(request), request.FILES or None)
    snapshots = {str(row.pk): row for row in Snapshot.objects.filter(state=State.DONE).defer(*Snapshot.BULKY)}
    snapshot = snapshots.get(request.GET.get("snapshot", "")) or next(iter(snapshots.values()), None)
    left_out = form.offer(snapshot, search_text(request)) if form.picks and snapshot else 0
    if form.is_valid():
        with shown_in(form):
            plan = form.added_to(_plan(edited) if edited else scheduler.Scenario())
            return _back(request.GET.get("next", ""), _store(request.user, edited, plan))
    context = {
        "scenario": edited,
        "form": form,
        "snapshots": snapshots.values(),
        "snapshot": snapshot,
        "left_out": left_out,
    }
    return render(request, "scenarios/step.html", context)


@require_POST
def remove_step(request: SignedInRequest, pk: UUID) -> HttpResponse:
    edited = get_object_or_404(Scenario, pk=pk)
    with shown_as_message(request):
        _store(request.user, edited, steps.without(_plan(edited), request.POST.get("step", "")))
    return redirect(edited)


@require_POST
def place_all_afresh(request: SignedInRequest) -> HttpResponse:
    plan = scheduler.Scenario(afresh="all")
    same = Scenario.objects.filter(text=scheduler.write_scenario(plan)).first()
    return _back(request.POST.get("next", ""), same or _store(request.user, None, plan))


def download(request: SignedInRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(Scenario, pk=pk)
    return attachment(f"{found}.yaml", found.redacted_text)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    services.delete_scenario(actor=request.user, scenario=get_object_or_404(Scenario, pk=pk))
    messages.success(request, "The scenario is deleted. Its runs are kept.")
    return redirect("scenarios")


def _plan(stored: Scenario) -> "scheduler.Scenario":
    return scheduler.read_scenario(stored.text, stored.name)


def _store(actor: User, stored: Scenario | None, plan: "scheduler.Scenario") -> Scenario:
    yaml = scheduler.write_scenario(plan)
    if stored:
        return services.update_scenario(
            actor=actor, scenario=stored, name=stored.name, text=yaml, description=stored.description
        )
    first = next(steps.steps(plan), None)
    if first is None:
        raise InputError("This changes nothing, so there is no scenario to save.")
    return services.create_scenario(actor=actor, name=f"{first.verb}: {first.subject}"[:NAME_LENGTH], text=yaml)


def _back(url: str, chosen: Scenario) -> HttpResponse:
    """To the page that sent the user here, now with this scenario; or else to the scenario."""
    if not (url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None)):
        return redirect(chosen)
    parts = urlsplit(url)
    return redirect(f"{parts.path}?{urlencode(dict(parse_qsl(parts.query), scenario=str(chosen.pk)))}")
