"""Taking an approved change to its cluster, back from it, or away as a file."""

from typing import NamedTuple

import msgspec
from django.conf import settings
from django.db import IntegrityError, transaction

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.errors import ConflictError
from console.live.errors import ClusterError, OtherClusterError
from console.live.targets import exports
from console.live.targets.writing import DriftError, Journal
from console.rollouts import reviews, validity, watching
from console.rollouts.models import EXPIRED, Approval, ChangeRequest, Rollout, Stage
from console.work import queueing
from console.work.models import ACTIVE
from scheduler.config.masking import mask_document
from scheduler.errors import InputError


class Export(NamedTuple):
    filename: str
    text: str


def check_approval(change: ChangeRequest, *, forwards: bool) -> None:
    """Raise ConflictError unless an approval covers this very content, on this cluster, in that direction."""
    approval = Approval.objects.filter(change=change).first()
    if not approval or (forwards and change.stage not in (Stage.APPROVED, Stage.ROLLED_OUT)):
        raise ConflictError(f"This needs an approved change. Its status is: {change.status}.")
    if approval.seal != change.seal:
        raise ConflictError("This change is not what was approved. Request it again.")
    if forwards and approval.own_work and not settings.SELF_APPROVAL:
        raise ConflictError("Its own author approved this change, which is no longer allowed. Request it again.")


@transaction.atomic
def start_rollout(*, actor: User, change: ChangeRequest) -> Rollout:
    """After a rollout that failed, this first reads back what that one left."""
    require_role(actor, Role.APPROVER)
    change = reviews.locked(change)
    check_approval(change, forwards=True)
    if change.stage == Stage.ROLLED_OUT:
        raise ConflictError("This change has been rolled out already.")
    if change.has_expired:
        raise ConflictError(f"{EXPIRED} Request the change again.")
    return _start(actor, change, is_rollback=False)


@transaction.atomic
def start_rollback(*, actor: User, change: ChangeRequest) -> Rollout:
    """The approval covers the way back, so this needs no other, even once that has expired or is void."""
    require_role(actor, Role.APPROVER)
    change = reviews.locked(change)
    check_approval(change, forwards=False)
    if not change.stands:
        raise ConflictError("Nothing of this change is on the cluster.")
    return _start(actor, change, is_rollback=True)


@transaction.atomic
def watch_again(*, actor: User, rollout: Rollout) -> Rollout:
    """Look now, and for the whole watch time from now: after a restart of the scheduler, for instance."""
    require_role(actor, Role.EDITOR)
    reviews.locked(rollout.change)
    if not watching.is_current(rollout):
        raise ConflictError("Only the last rollout that was written to a scheduler can be watched.")
    watching.begin(rollout)
    audit.record(actor, f"{rollout.noun}.watched", rollout)
    return rollout


def export(*, actor: User, change: ChangeRequest, form: str) -> Export:
    """The approved change, for whatever deploys the scheduler."""
    require_role(actor, Role.VIEWER)
    check_approval(change, forwards=True)
    plan = validity.plan_of(change)
    # An export is deployed as it is, so it cannot be masked.
    if mask_document(text := plan.config.text("after")) != text:
        require_role(actor, Role.EDITOR)
    if form not in (forms := exports.forms(plan)):
        raise InputError(f"This change can be had as: {', '.join(forms)}.", place="form")
    try:
        with validity.quick_look(change) as connection:
            validity.check_exportable(connection, change)
    except (DriftError, OtherClusterError) as error:
        change.void(actor, str(error))
        raise ConflictError(f"The approval no longer holds. {error} Request the change again.") from error
    except ClusterError as error:
        raise ConflictError(f"The approval could not be checked against the cluster. {error}") from error
    return Export(forms[form].filename, forms[form].render(plan))


def _start(actor: User, change: ChangeRequest, *, is_rollback: bool) -> Rollout:
    if not change.cluster:
        raise ConflictError(f"{change.cluster_name} has been removed from the console. An admin can add it again.")
    # Read in this order, a rollout that ends meanwhile cannot leave us with its unfinished journal.
    busy = change.rollouts.filter(state__in=ACTIVE).exists()
    latest = change.latest_rollout
    journal = Journal(objects=latest.journal.objects if latest else {})
    try:
        with transaction.atomic():
            if not busy:
                rollout = Rollout.objects.create(
                    change=change,
                    is_rollback=is_rollback,
                    target=f"{change.identity} {change.plan.target}",
                    started_by=actor,
                    stored_journal=msgspec.to_builtins(journal),
                )
    except IntegrityError:
        busy = True
    if busy:
        raise ConflictError("Another rollout to this scheduler is under way. Try again when it has ended.")
    audit.record(actor, f"{rollout.noun}.started", rollout, seal=change.seal)
    queueing.send(rollout)
    return rollout
