"""A study's page, its downloads, and acting on its answer."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.roles import SignedInRequest
from console.pages.errors import errors_to_messages
from console.pages.responses import attachment, render_polled
from console.studies import csv_export, links, services
from console.studies.kinds import KINDS
from console.studies.models import Study


def study(request: SignedInRequest, pk: UUID) -> HttpResponse:
    study = get_object_or_404(Study.objects.defer("packed_search"), pk=pk)
    answer = study.answer
    context = {
        "study": study,
        "answer": answer,
        "sheets": [] if study.is_active else list(csv_export.tables_of(answer)),
        "inputs": links.inputs_of(study),
        **KINDS[study.kind].page_context(request, study, answer),
    }
    return render_polled(request, f"studies/{study.kind}.html", context, study)


def download(request: SignedInRequest, pk: UUID, table: str) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with errors_to_messages(request):
        content = csv_export.as_csv(study.answer, table)
        return attachment(f"{study.kind}-{table}-{study.pk.hex[:8]}.csv", content, "text/csv; charset=utf-8")
    return redirect(study)


def scenario(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with errors_to_messages(request):
        cited = services.cited_run(study, index)
        return attachment(f"{cited.file_stem}.yaml", cited.scenario.encode(), "application/yaml")
    return redirect(study)


@require_POST
def repeat(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with errors_to_messages(request):
        return redirect(services.repeat_run(actor=request.user, study=study, index=index))
    return redirect(study)


@require_POST
def save(request: SignedInRequest, pk: UUID, trial: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=pk)
    with errors_to_messages(request):
        # The page posts the newer revision that it warned about, so that one saved since then is not undone unseen.
        latest = study.revision.profile.latest
        base = latest if request.POST.get("replacing") == str(latest.pk) else None
        revision = services.save_trial(actor=request.user, study=study, trial=trial, base=base)
        messages.success(request, f"Trial {trial} is saved as revision {revision.number}.")
        if "request" in request.POST:
            query = {"revision": revision.pk, **links.inputs_of(study).for_change.dict()}
            return redirect(reverse("change-new", query=query))
    return redirect(study)
