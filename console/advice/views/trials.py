"""Trying a finding's cure, and what came of it."""

from collections.abc import Iterable
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.advice import services
from console.advice.models import Trial
from console.advice.verdicts import finding_id
from console.pages.fields import posted
from console.pages.refusals import shown_as_message, shown_in
from console.profiles import exports
from console.profiles.models import Revision
from console.runs import results
from console.runs.forms import GroundForm, last_ground
from console.runs.models import Run
from console.runs.services import start_run
from scheduler.errors import InputError
from scheduler.model.result import Cure, Finding

ALWAYS_SHOWN = ("pods_pending", "nodes_used")
MOVES_SHOWN = 50


@require_POST
def try_on_run(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    with shown_as_message(request):
        code, cure = _cure_of(results.findings(run), request.POST.get("finding", ""))
        return redirect(services.try_cure(actor=request.user, run=run, cure=cure, code=code))
    return redirect("run-findings", run.pk)


def try_on_revision(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """A finding of the config alone needs a cluster to be tried on."""
    require_role(request.user, Role.EDITOR)
    revision = get_object_or_404(Revision, pk=pk)
    form = GroundForm(posted(request), initial=last_ground(revision.profile_id))
    if form.is_valid():
        with shown_in(form):
            code, cure = _cure_of(scheduler.lint_config(revision.setup), request.GET.get("finding", ""))
            run = start_run(actor=request.user, revision=revision, **form.cleaned_data)
            return redirect(services.try_cure(actor=request.user, run=run, cure=cure, code=code))
    context = {
        "title": "Try the cure",
        "subtitle": "The revision runs on this snapshot as it is, and again with the cure.",
        "form": form,
        "submit": "Try it",
        "back": (revision, revision.get_absolute_url()),
    }
    return render(request, "form_page.html", context)


def trial(request: SignedInRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(Trial.objects.select_related("before__revision__profile", "after"), pk=pk)
    work = next((run for run in (found.before, found.after) if run.is_active), None)
    if request.headers.get("HX-Request") and work is None:
        return HttpResponseClientRefresh()
    context: dict[str, object] = {"trial": found, "work": work, "error": found.before.error or found.after.error}
    if verdict := found.verdict:
        shown = [each for each in verdict.measures if each.before != each.after or each.name in ALWAYS_SHOWN]
        context |= {"verdict": verdict, "measures": shown, "moves": verdict.moves[:MOVES_SHOWN]}
    if request.user.can_edit and found.changes_config:
        context |= _saving(found)
    return render(request, "advice/trial.html", context)


@require_POST
def save(request: SignedInRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(Trial, pk=pk)
    with shown_as_message(request):
        revision = services.save_cure(actor=request.user, trial=found)
        messages.success(request, f"The cured config is revision {revision.number}.")
        return redirect(revision)
    return redirect(found)


def _saving(trial: Trial) -> dict[str, object]:
    """What saving would undo, and what it would bring along: the run that was cured may itself be of a draft."""
    saved, newer = trial.before.revision.setup, trial.newer_revision
    return {
        "newer": newer,
        "newer_changes": exports.diff(saved, newer.setup, masked=False) if newer else "",
        "all_changes": exports.diff(saved, trial.after.setup, masked=False) if trial.before.setup != saved else "",
    }


def _cure_of(findings: Iterable[Finding], wanted: str) -> tuple[str, Cure]:
    for finding in findings:
        if finding.cure and finding_id(finding) == wanted:
            return finding.code, finding.cure
    raise InputError("There is no such finding with a cure.")
