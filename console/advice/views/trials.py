"""Trials: running a finding's cure, showing the result, and saving the cured config."""

from collections.abc import Iterable
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

import scheduler
from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.advice import services
from console.advice.models import Trial
from console.advice.verdicts import finding_id
from console.pages.errors import errors_to_form, errors_to_messages
from console.pages.forms import post_data
from console.pages.responses import form_page, render_polled
from console.profiles import exports
from console.profiles.models import Revision
from console.runs import results
from console.runs.forms import RunInputsForm, last_run_inputs
from console.runs.models import Run
from console.runs.services import start_run
from scheduler.errors import InputError
from scheduler.model.result import Cure, Finding

ALWAYS_SHOWN = ("pods_pending", "nodes_used")
MOVES_SHOWN = 50


@require_POST
def try_on_run(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    with errors_to_messages(request):
        code, cure = _cure_of(results.findings(run), request.POST.get("finding", ""))
        return redirect(services.try_cure(actor=request.user, run=run, cure=cure, code=code))
    return redirect("run-findings", run.pk)


def try_on_revision(request: SignedInRequest, pk: UUID) -> HttpResponse:
    """Try the cure of a config finding. The form asks which snapshot to run it on."""
    require_role(request.user, Role.EDITOR)
    revision = get_object_or_404(Revision, pk=pk)
    form = RunInputsForm(post_data(request), initial=last_run_inputs(revision.profile_id))
    if form.is_valid():
        with errors_to_form(form):
            code, cure = _cure_of(scheduler.lint_config(revision.setup), request.GET.get("finding", ""))
            run = start_run(actor=request.user, revision=revision, **form.cleaned_data)
            return redirect(services.try_cure(actor=request.user, run=run, cure=cure, code=code))
    subtitle = "The revision runs on this snapshot as it is, and again with the cure."
    return form_page(request, "Try the cure", form, revision, subtitle=subtitle, submit="Try it")


def trial(request: SignedInRequest, pk: UUID) -> HttpResponse:
    trial = get_object_or_404(Trial.objects.select_related("before__revision__profile", "after"), pk=pk)
    work = next((run for run in (trial.before, trial.after) if run.is_active), None)
    context: dict[str, object] = {"trial": trial, "work": work, "error": trial.before.error or trial.after.error}
    if verdict := trial.verdict:
        measures = [row for row in verdict.measures if row.before != row.after or row.name in ALWAYS_SHOWN]
        context |= {"verdict": verdict, "measures": measures, "moves": verdict.moves[:MOVES_SHOWN]}
    if request.user.can_edit and trial.changes_config:
        context |= _effects_of_saving(trial)
    return render_polled(request, "advice/trial.html", context, work)


@require_POST
def save(request: SignedInRequest, pk: UUID) -> HttpResponse:
    trial = get_object_or_404(Trial, pk=pk)
    with errors_to_messages(request):
        revision = services.save_cure(actor=request.user, trial=trial)
        messages.success(request, f"The cured config is revision {revision.number}.")
        return redirect(revision)
    return redirect(trial)


def _effects_of_saving(trial: Trial) -> dict[str, object]:
    """The newer changes that saving would undo, and all that it would save if the cure was tried on a draft."""
    saved, newer = trial.before.revision.setup, trial.newer_revision
    return {
        "newer": newer,
        "newer_changes": exports.diff(saved, newer.setup, masked=False) if newer else "",
        "all_changes": exports.diff(saved, trial.after.setup, masked=False) if trial.before.setup != saved else "",
    }


def _cure_of(findings: Iterable[Finding], wanted_id: str) -> tuple[str, Cure]:
    for finding in findings:
        if finding.cure and finding_id(finding) == wanted_id:
            return finding.code, finding.cure
    raise InputError("There is no such finding with a cure.")
