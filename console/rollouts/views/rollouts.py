from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from console.accounts.roles import SignedInRequest
from console.pages.refusals import shown_as_message
from console.rollouts import history, services, watching
from console.rollouts.models import ChangeRequest, Rollout


@require_POST
def start(request: SignedInRequest, pk: UUID, back: bool) -> HttpResponse:
    change = get_object_or_404(ChangeRequest, pk=pk)
    with shown_as_message(request):
        return redirect(
            (services.start_rollback if back else services.start_rollout)(actor=request.user, change=change)
        )
    return redirect(change)


def rollout(request: SignedInRequest, pk: UUID) -> HttpResponse:
    shown = get_object_or_404(Rollout, pk=pk)
    checks = shown.ended_checks
    context = {
        "rollout": shown,
        "change": shown.change,
        "plan": shown.change.plan,
        "objects": history.object_states(shown),
        "checks": checks,
        "last": next((check for check in checks if check.is_done), None),
        "predicted": watching.predicted_by(shown),
        "is_current": watching.is_current(shown),
        "is_latest": shown == shown.change.latest_rollout,
    }
    return render(request, "rollouts/rollout.html", context)


@require_POST
def watch(request: SignedInRequest, pk: UUID) -> HttpResponse:
    shown = get_object_or_404(Rollout, pk=pk)
    with shown_as_message(request):
        services.watch_again(actor=request.user, rollout=shown)
    return redirect(shown)
