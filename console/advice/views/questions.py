"""Questions about a pod (what would place it, which weight would move it), and their answers."""

from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from console.accounts.roles import SignedInRequest
from console.advice import services
from console.advice.models import Question
from console.pages.errors import errors_to_messages
from console.pages.responses import render_polled
from console.runs.models import Run


@require_POST
def ask(request: SignedInRequest, pk: UUID) -> HttpResponse:
    run, pod = get_object_or_404(Run, pk=pk), request.POST.get("pod", "")
    with errors_to_messages(request):
        node = request.POST.get("node", "").strip()
        return redirect(services.ask_question(actor=request.user, run=run, pod=pod, node=node))
    return redirect(reverse("run-pod", args=[run.pk], query={"name": pod}))


def question(request: SignedInRequest, pk: UUID) -> HttpResponse:
    question = get_object_or_404(Question.objects.select_related("run__revision__profile"), pk=pk)
    context = {"question": question, "run": question.run, "remedies": question.remedies, "steering": question.steering}
    return render_polled(request, "advice/question.html", context, question)


@require_POST
def try_answer(request: SignedInRequest, pk: UUID, index: int) -> HttpResponse:
    question = get_object_or_404(Question, pk=pk)
    if index >= len(question.cures):
        raise Http404
    with errors_to_messages(request):
        return redirect(services.try_cure(actor=request.user, run=question.run, cure=question.cures[index]))
    return redirect(question)
