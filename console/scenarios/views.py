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
from console.pages.errors import errors_to_form, errors_to_messages
from console.pages.forms import post_data
from console.pages.responses import attachment
from console.pages.tables import Table, query_value
from console.scenarios import services, steps
from console.scenarios.forms import ScenarioForm
from console.scenarios.menu import MENUS, STEPS, form_for
from console.scenarios.models import Scenario
from console.scenarios.redaction import EMPTY
from console.scenarios.scenario_text import ScenarioText
from console.scenarios.step_form import StepForm

STEPS_SHOWN = 20
RUNS_SHOWN = 10


def scenarios(request: SignedInRequest) -> HttpResponse:
    rows = Scenario.objects.defer("text")
    table = Table(request, rows, search=("name", "description"), sort=("name", "description", "updated"))
    return render(request, "scenarios/list.html", {"table": table, "menu": MENUS})


def scenario(request: SignedInRequest, pk: UUID) -> HttpResponse:
    scenario = get_object_or_404(Scenario, pk=pk)
    stored = services.stored_text(scenario)
    table = Table(request, list(steps.steps(stored.plan)), search=("verb", "subject"))
    rows = [(step, _edit_url(scenario, stored, step) if request.user.can_edit else "") for step in table.page]
    runs = scenario.runs.saved()[:RUNS_SHOWN]
    context = {"scenario": scenario, "table": table, "rows": rows, "menu": MENUS, "runs": runs}
    return render(request, "scenarios/steps.html", context)


def text(request: SignedInRequest, pk: UUID | None = None) -> HttpResponse:
    """Edit a scenario as YAML, or import a new one."""
    scenario = get_object_or_404(Scenario, pk=pk) if pk else None
    initial: dict[str, Any] = {"snapshot": request.GET.get("snapshot")}
    if scenario:
        initial = {name: getattr(scenario, name) for name in ("name", "description", "resource_version")}
        initial |= {"text": scenario.redacted_text, "snapshot": scenario.snapshot_id or ""}
    form = ScenarioForm(post_data(request), request.FILES or None, initial=initial)
    if form.is_valid():
        with errors_to_form(form):
            values = form.values()
            if scenario:
                version = {"resource_version": form.cleaned_data["resource_version"]}
                saved = services.update_scenario(actor=request.user, scenario=scenario, **version, **values)
            else:
                saved = services.create_scenario(actor=request.user, **values)
            if saved.text != values["text"]:
                messages.info(request, "Saved, without what may be a secret or has no bearing on scheduling.")
            return redirect(saved)
    return render(request, "scenarios/text.html" if pk else "scenarios/new.html", {"scenario": scenario, "form": form})


def step_form(request: SignedInRequest, step: str, pk: UUID | None = None, *, is_edit: bool = False) -> HttpResponse:
    """Add a step, or edit the one whose key is `step` in the query. Without a scenario, the step begins a new one."""
    require_role(request.user, Role.EDITOR)
    if step not in STEPS:
        raise Http404
    scenario = get_object_or_404(Scenario, pk=pk) if pk else None
    initial = {"resource_version": scenario.resource_version} if scenario else {}
    form = STEPS[step](post_data(request), request.FILES or None, initial=initial)
    key = request.GET.get("step", "") if is_edit else None
    # The form of a step that is gone is still shown, so that the browser can restore what was typed in it.
    is_gone = scenario is not None and key is not None and not _prefill(form, scenario, key)
    snapshot, search = _snapshot_for(request, form, scenario), request.POST.get("q", query_value(request, "q")).strip()
    form.fields["snapshot"].initial = snapshot
    if snapshot:
        form.offer(snapshot, search)
    if is_gone or "narrow" in request.POST:
        form.without_checking()
    elif form.is_valid():
        with errors_to_form(form):
            return _redirect_back(request.GET.get("next", ""), _save(request.user, form, scenario, key))
    context: dict[str, Any] = {"scenario": scenario, "form": form, "slug": step, "search": search}
    context |= {"key": key, "is_gone": is_gone}
    if scenario and (is_gone or form.conflict):
        context["current_steps"] = list(islice(steps.steps(services.stored_text(scenario).plan), STEPS_SHOWN))
    return render(request, "scenarios/step.html", context)


@require_POST
def remove_step(request: SignedInRequest, pk: UUID) -> HttpResponse:
    scenario = get_object_or_404(Scenario, pk=pk)
    with errors_to_messages(request):
        services.remove_step(actor=request.user, scenario=scenario, key=request.POST.get("step", ""))
    return redirect(scenario)


@require_POST
def reschedule_all(request: SignedInRequest) -> HttpResponse:
    require_role(request.user, Role.EDITOR)
    plan = scheduler.Scenario(afresh="all")
    snapshot = _first_usable(request.POST.get("snapshot"))
    scenario = Scenario.objects.filter(text=scheduler.write_scenario(plan), snapshot=snapshot).first()
    scenario = scenario or services.begin_scenario(actor=request.user, plan=plan, snapshot=snapshot)
    return _redirect_back(request.POST.get("next", ""), scenario)


def download(request: SignedInRequest, pk: UUID) -> HttpResponse:
    scenario = get_object_or_404(Scenario, pk=pk)
    return attachment(f"{scenario}.yaml", scenario.redacted_text)


@require_POST
def delete(request: SignedInRequest, pk: UUID) -> HttpResponse:
    services.delete_scenario(actor=request.user, scenario=get_object_or_404(Scenario, pk=pk))
    messages.success(request, "The scenario is deleted. Its runs are kept.")
    return redirect("scenarios")


def _edit_url(scenario: Scenario, stored: ScenarioText, step: steps.Step) -> str:
    if slug := form_for(step, stored):
        return reverse("scenario-edit", args=[scenario.pk, slug], query={"step": step.key})
    return reverse("scenario-text", args=[scenario.pk], query={"line": stored.line_of(step.field, step.position)})


def _prefill(form: StepForm, scenario: Scenario, key: str) -> bool:
    """Fill the form with a step's values. Return False if the scenario does not have that step."""
    stored = services.stored_text(scenario)
    try:
        step = steps.step_of(stored.plan, key)
    except ConflictError:
        return False
    if (values := form.values_of(step, stored)) is None:
        raise Http404
    form.edit(step, values)
    return True


def _snapshot_for(request: SignedInRequest, form: StepForm, scenario: Scenario | None) -> Snapshot | None:
    """The snapshot that the user chose, or the scenario's own. A form that needs one falls back on the newest."""
    ids = (request.POST.get("snapshot"), request.GET.get("snapshot"), scenario and scenario.snapshot_id)
    if (snapshot := _first_usable(*ids)) or not (form.choice_field or form.has_suggestions):
        return snapshot
    last_run = scenario.runs.values_list("snapshot", flat=True).first() if scenario else None
    return _first_usable(last_run) or Snapshot.objects.done().first()


def _first_usable(*ids: object) -> Snapshot | None:
    for pk in filter(None, ids):
        with suppress(ValidationError):
            if snapshot := Snapshot.objects.done().filter(pk=str(pk)).first():
                return snapshot
    return None


def _save(actor: User, form: StepForm, scenario: Scenario | None, key: str | None) -> Scenario:
    if scenario is None:
        return services.begin_scenario(actor=actor, plan=form.changed(ScenarioText(EMPTY), None), snapshot=form.source)
    version = form.cleaned_data["resource_version"]
    return services.change_steps(
        actor=actor, scenario=scenario, change=form.changed, key=key, snapshot=form.source, resource_version=version
    )


def _redirect_back(url: str, scenario: Scenario) -> HttpResponse:
    """Redirect to the page that sent the user here, with this scenario selected; or else to the scenario."""
    if not (url.startswith("/") and url_has_allowed_host_and_scheme(url, allowed_hosts=None)):
        return redirect(scenario)
    parts = urlsplit(url)
    return redirect(f"{parts.path}?{urlencode(dict(parse_qsl(parts.query), scenario=str(scenario.pk)))}")
