"""The two questions on a pod's page, and their answers."""

from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from console.accounts.roles import SignedInRequest
from console.advice import services
from console.advice.models import Question
from console.pages.refusals import shown_as_message
from console.runs.models import Run


@require_POST
def ask(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run, pod = get_object_or_404(Run, pk=pk), request.POST.get("pod", "")
    with shown_as_message(request):
        return redirect(services.ask(actor=request.user, run=run, pod=pod, node=request.POST.get("node", "").strip()))
    return redirect(reverse("run-pod", args=[run.pk], query={"name": pod}))


def question(request: SignedInRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(Question.objects.select_related("run__revision__profile"), pk=pk)
    if request.headers.get("HX-Request") and not found.is_active:
        return HttpResponseClientRefresh()
    context = {"question": found, "run": found.run, "remedies": found.remedies, "steering": found.steering}
    return render(request, "advice/question.html", context)


@require_POST
def try_answer(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    found = get_object_or_404(Question, pk=pk)
    if index >= len(found.cures):
        raise Http404
    with shown_as_message(request):
        return redirect(services.try_cure(actor=request.user, run=found.run, cure=found.cures[index]))
    return redirect(found)


@require_POST
def cancel(request: SignedInRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(Question, pk=pk)
    with shown_as_message(request):
        services.cancel_question(actor=request.user, question=found)
    return redirect(found)
