from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from console.accounts.models import Role
from console.accounts.roles import SignedInRequest, require_role
from console.errors import ConflictError
from console.pages.errors import errors_to_messages
from console.rollouts import history, reviews, services, watcher
from console.rollouts.confirmation import Confirmation
from console.rollouts.models import ChangeRequest, Rollout, Stage


def start(request: SignedInRequest, pk: UUID, back: bool) -> HttpResponse:
    """Start a rollout or rollback if the request confirms exactly the writes that it would make now. Otherwise ask."""
    change = get_object_or_404(ChangeRequest, pk=pk)
    require_role(request.user, Role.APPROVER)
    if confirmed := request.POST.get("confirmed"):
        with errors_to_messages(request), transaction.atomic():
            change = reviews.lock_change(change)
            if not change.is_done or confirmed != Confirmation.of(change, back=back).state:
                raise ConflictError("Nothing was written: this change has moved on since you looked. Look again.")
            begin = services.start_rollback if back else services.start_rollout
            return redirect(begin(actor=request.user, change=change))
    elif change.has_active_rollout or not (change.may_be_on_cluster if back else change.stage == Stage.APPROVED):
        messages.error(request, f"This cannot be rolled {'back' if back else 'out'}. Its status is: {change.status}.")
    else:
        context = {"change": change, "back": back, "confirmation": Confirmation.of(change, back=back)}
        return render(request, "rollouts/confirm.html", context)
    return redirect(change)


def rollout(request: SignedInRequest, pk: UUID) -> HttpResponse:
    rollout = get_object_or_404(Rollout.objects.with_watch(), pk=pk)
    checks = rollout.ended_checks
    context = {
        "rollout": rollout,
        "change": rollout.change,
        "objects": history.object_states(rollout),
        "checks": checks,
        "last_check": next((check for check in checks if check.is_done), None),
        "predicted": watcher.predicted_by(rollout),
        "is_current": watcher.is_current(rollout),
        "is_latest": rollout == rollout.change.latest_rollout,
    }
    return render(request, "rollouts/rollout.html", context)


@require_POST
def watch(request: SignedInRequest, pk: UUID) -> HttpResponse:
    rollout = get_object_or_404(Rollout, pk=pk)
    with errors_to_messages(request):
        services.watch_again(actor=request.user, rollout=rollout)
    return redirect(rollout)
