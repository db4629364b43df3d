from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.errors import ConflictError
from console.pages.refusals import shown_as_message
from console.rollouts import history, reviews, services, watching
from console.rollouts.confirmation import Confirmation
from console.rollouts.models import ChangeRequest, Rollout, Stage


def start(request: SignedInRequest, pk: UUID, back: bool) -> HttpResponse:
    """It asks, unless the request confirms the very writes that would be made now."""
    change = get_object_or_404(ChangeRequest, pk=pk)
    require_role(request.user, Role.APPROVER)
    if confirmed := request.POST.get("confirmed"):
        with shown_as_message(request), transaction.atomic():
            change = reviews.locked(change)
            if not change.is_done or confirmed != Confirmation.of(change, back=back).state:
                raise ConflictError("Nothing was written: this change has moved on since you looked. Look again.")
            begin = services.start_rollback if back else services.start_rollout
            return redirect(begin(actor=request.user, change=change))
    elif change.is_moving or not (change.stands if back else change.stage == Stage.APPROVED):
        messages.error(request, f"This cannot be rolled {'back' if back else 'out'}. Its status is: {change.status}.")
    else:
        context = {"change": change, "back": back, "asked": Confirmation.of(change, back=back)}
        return render(request, "rollouts/confirm.html", context)
    return redirect(change)


def rollout(request: SignedInRequest, pk: UUID) -> HttpResponse:
    shown = get_object_or_404(Rollout.objects.with_watch(), pk=pk)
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
