from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

import scheduler
from console.accounts.models import Role, User
from console.accounts.roles import SignedInRequest, require_role
from console.clusters.models import Snapshot
from console.errors import ConflictError
from console.pages.answers import attachment
from console.pages.fields import posted
from console.pages.paging import page_of, search_text
from console.pages.refusals import shown_as_message, shown_in
from console.runs.models import Run
from console.scenarios import services, steps
from console.scenarios.editing import ScenarioText
from console.scenarios.forms import ScenarioForm
from console.scenarios.menu import MENUS, STEPS, form_for
from console.scenarios.models import Scenario
from console.scenarios.redaction import EMPTY
from console.scenarios.step_form import StepForm
from console.work.models import State

STEPS_SHOWN = 20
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
    stored = services.stored_text(shown)
    page = page_of(request, list(steps.steps(stored.plan)))
    context = {
        "scenario": shown,
        "page": page,
        "rows": [(step, _edit_url(shown, stored, step) if request.user.can_edit else "") for step in page],
        "menu": MENU,
        "runs": Run.objects.saved().filter(scenario=shown)[:RUNS_SHOWN],
    }
    return render(request, "scenarios/steps.html", context)


def text(request: SignedInRequest, pk: UUID | None = None) -> HttpResponse:
    """Edit a scenario as YAML, or import a new one."""
    edited = get_object_or_404(Scenario, pk=pk) if pk else None
    initial: dict[str, Any] = {"snapshot": request.GET.get("snapshot")}
    if edited:
        initial = {name: getattr(edited, name) for name in ("name", "description", "resource_version")}
        initial |= {"text": edited.redacted_text, "snapshot": edited.snapshot_id or ""}
    form = ScenarioForm(posted(request), request.FILES or None, initial=initial)
    if form.is_valid():
        with shown_in(form):
            values = form.values()
            if edited:
                version = form.cleaned_data["resource_version"]
                saved = services.update_scenario(
                    actor=request.user, scenario=edited, resource_version=version, **values
                )
            else:
                saved = services.create_scenario(actor=request.user, **values)
            if saved.text != values["text"]:
                messages.info(request, "Saved, without what may be a secret or has no bearing on scheduling.")
            return redirect(saved)
    return render(request, "scenarios/text.html" if pk else "scenarios/new.html", {"scenario": edited, "form": form})


def step_form(request: SignedInRequest, step: str, pk: UUID | None = None, *, is_edit: bool = False) -> HttpResponse:
    """Add a step, or edit the one whose key is `step` in the query. Without a scenario, the step begins a new one."""
    require_role(request.user, Role.EDITOR)
    if step not in STEPS:
        raise Http404
    edited = get_object_or_404(Scenario, pk=pk) if pk else None
    initial = {"resource_version": edited.resource_version} if edited else {}
    form = STEPS[step](posted(request), request.FILES or None, initial=initial)
    key = request.GET.get("step", "") if is_edit else None
    # The form of a step that is gone is still shown, so that the browser can restore what was typed in it.
    is_gone = edited is not None and key is not None and not _prefill(form, edited, key)
    snapshot, search = _snapshot_for(request, form, edited), request.POST.get("q", search_text(request)).strip()
    form.fields["snapshot"].initial = snapshot
    if snapshot:
        form.offer(snapshot, search)
    if is_gone or "narrow" in request.POST:
        form.without_checking()
    elif form.is_valid():
        with shown_in(form):
            return _back(request.GET.get("next", ""), _save(request.user, form, edited, key))
    context: dict[str, Any] = {"scenario": edited, "form": form, "slug": step, "search": search}
    context |= {"key": key, "is_gone": is_gone}
    if edited and (is_gone or form.conflict):
        context["present"] = list(islice(steps.steps(services.stored_text(edited).plan), STEPS_SHOWN))
    return render(request, "scenarios/step.html", context)


@require_POST
def remove_step(request: SignedInRequest, pk: UUID) -> HttpResponse:
    edited = get_object_or_404(Scenario, pk=pk)
    with shown_as_message(request):
        services.remove_step(actor=request.user, scenario=edited, key=request.POST.get("step", ""))
    return redirect(edited)


@require_POST
def place_all_afresh(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    plan = scheduler.Scenario(afresh="all")
    snapshot = _first_usable(request.POST.get("snapshot"))
    same = Scenario.objects.filter(text=scheduler.write_scenario(plan), snapshot=snapshot).first()
    same = same or services.begin_scenario(actor=request.user, plan=plan, snapshot=snapshot)
    return _back(request.POST.get("next", ""), same)


def download(request: SignedInRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(Scenario, pk=pk)
    return attachment(f"{found}.yaml", found.redacted_text)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    services.delete_scenario(actor=request.user, scenario=get_object_or_404(Scenario, pk=pk))
    messages.success(request, "The scenario is deleted. Its runs are kept.")
    return redirect("scenarios")


def _edit_url(edited: Scenario, stored: ScenarioText, step: steps.Step) -> str:
    if slug := form_for(step, stored):
        return reverse("scenario-edit", args=[edited.pk, slug], query={"step": step.key})
    return reverse("scenario-text", args=[edited.pk], query={"line": stored.line_of(step.field, step.position)})


def _prefill(form: StepForm, edited: Scenario, key: str) -> bool:
    """False if the scenario does not have that step."""
    stored = services.stored_text(edited)
    try:
        step = steps.step_of(stored.plan, key)
    except ConflictError:
        return False
    if (values := form.values_of(step, stored)) is None:
        raise Http404
    form.edit(step, values)
    return True


def _snapshot_for(request: SignedInRequest, form: StepForm, edited: Scenario | None) -> Snapshot | None:
    """The one that the user chose, or the scenario's own. A form that needs one falls back on the newest."""
    chosen = (request.POST.get("snapshot"), request.GET.get("snapshot"), edited and edited.snapshot_id)
    if (snapshot := _first_usable(*chosen)) or not (form.picks or form.suggests):
        return snapshot
    last_run = Run.objects.filter(scenario=edited).values_list("snapshot", flat=True).first() if edited else None
    return _first_usable(last_run) or Snapshot.objects.filter(state=State.DONE).first()


def _first_usable(*ids: object) -> Snapshot | None:
    for pk in filter(None, ids):
        with suppress(ValidationError):
            if snapshot := Snapshot.objects.filter(state=State.DONE, pk=str(pk)).first():
                return snapshot
    return None


def _save(actor: User, form: StepForm, edited: Scenario | None, key: str | None) -> Scenario:
    if edited is None:
        return services.begin_scenario(actor=actor, plan=form.changed(ScenarioText(EMPTY), None), snapshot=form.source)
    version = form.cleaned_data["resource_version"]
    return services.change_steps(
        actor=actor, scenario=edited, change=form.changed, key=key, snapshot=form.source, resource_version=version
    )


def _back(url: str, chosen: Scenario) -> HttpResponse:
    """To the page that sent the user here, now with this scenario; or else to the scenario."""
    if not (url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None)):
        return redirect(chosen)
    parts = urlsplit(url)
    return redirect(f"{parts.path}?{urlencode(dict(parse_qsl(parts.query), scenario=str(chosen.pk)))}")
