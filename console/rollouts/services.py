"""Rolling an approved change out, rolling it back, and exporting it."""

from typing import NamedTuple

import msgspec
from django.conf import settings
from django.db import IntegrityError, transaction

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.errors import ConflictError
from console.live.errors import ClusterError, OtherClusterError
from console.live.targets import TARGETS, exports
from console.live.targets.writer import DriftError, Journal
from console.rollouts import reviews, validity, watcher
from console.rollouts.models import EXPIRED_MESSAGE, Approval, ChangeRequest, Rollout, Stage
from console.work import dispatch
from console.work.models import ACTIVE
from scheduler.errors import InputError
from scheduler.masking.documents import mask_document


class Export(NamedTuple):
    filename: str
    text: str


def check_approval(change: ChangeRequest, *, forwards: bool) -> None:
    """Raise ConflictError unless an approval covers exactly this content, cluster and direction."""
    approval = Approval.objects.filter(change=change).first()
    if not approval or (forwards and change.stage not in (Stage.APPROVED, Stage.ROLLED_OUT)):
        raise ConflictError(f"This needs an approved change. Its status is: {change.status}.")
    if approval.seal != change.seal:
        raise ConflictError("This change is not what was approved. Request it again.")
    if forwards and approval.own_work and not settings.SELF_APPROVAL:
        raise ConflictError("Its own author approved this change, which is no longer allowed. Request it again.")


@transaction.atomic
def start_rollout(*, actor: User, change: ChangeRequest) -> Rollout:
    """After a failed rollout, the new one first reads what that one left on the cluster."""
    require_role(actor, Role.APPROVER)
    change = reviews.lock_change(change)
    check_approval(change, forwards=True)
    if change.stage == Stage.ROLLED_OUT:
        raise ConflictError("This change has been rolled out already.")
    if change.has_expired:
        raise ConflictError(f"{EXPIRED_MESSAGE} Request the change again.")
    return _start(actor, change, is_rollback=False)


@transaction.atomic
def start_rollback(*, actor: User, change: ChangeRequest) -> Rollout:
    """A rollback needs no approval of its own, even if the change's approval has expired or is void."""
    require_role(actor, Role.APPROVER)
    change = reviews.lock_change(change)
    check_approval(change, forwards=False)
    if not change.may_be_on_cluster:
        raise ConflictError("Nothing of this change is on the cluster.")
    return _start(actor, change, is_rollback=True)


@transaction.atomic
def watch_again(*, actor: User, rollout: Rollout) -> Rollout:
    """Start the watch again with an immediate check, for instance after a restart of the scheduler."""
    require_role(actor, Role.EDITOR)
    reviews.lock_change(rollout.change)
    if not watcher.is_current(rollout):
        raise ConflictError("Only the last rollout that was written to a scheduler can be watched.")
    watcher.start_watch(rollout)
    audit.record(actor, f"{rollout.noun}.watched", rollout)
    return rollout


def export(*, actor: User, change: ChangeRequest, form: str) -> Export:
    """The approved change as a file for the tool that deploys the scheduler."""
    require_role(actor, Role.VIEWER)
    check_approval(change, forwards=True)
    plan = validity.plan_of(change)
    # An export is deployed as it is, so it cannot be masked.
    if mask_document(text := plan.config.text("after")) != text:
        require_role(actor, Role.EDITOR)
    if form not in (formats := exports.available_formats(plan)):
        raise InputError(f"This change can be had as: {', '.join(formats)}.", place="form")
    try:
        with validity.quick_connection(change) as connection:
            validity.check_exportable(connection, change)
    except (DriftError, OtherClusterError) as error:
        change.void(actor, str(error))
        raise ConflictError(f"The approval no longer holds. {error} Request the change again.") from error
    except ClusterError as error:
        raise ConflictError(f"The approval could not be checked against the cluster. {error}") from error
    return Export(formats[form].filename, formats[form].render(plan))


def _start(actor: User, change: ChangeRequest, *, is_rollback: bool) -> Rollout:
    if not change.cluster:
        raise ConflictError(f"{change.cluster_name} has been removed from the console. An admin can add it again.")
    busy = ConflictError("Another rollout to this scheduler is under way. Try again when it has ended.")
    # Checked before the journal is read, so that a rollout that ends meanwhile cannot pass on an unfinished one.
    if change.rollouts.filter(state__in=ACTIVE).exists():
        raise busy
    latest, plan = change.latest_rollout, change.plan
    journal = msgspec.to_builtins(Journal(objects=latest.journal.objects if latest else {}))
    target = f"{change.identity} {TARGETS[plan.scheduler].lock_key(plan)}"
    rollout = Rollout(change=change, is_rollback=is_rollback, target=target, started_by=actor, stored_journal=journal)
    try:
        with transaction.atomic():
            rollout.save()
    except IntegrityError:
        raise busy from None
    audit.record(actor, f"{rollout.noun}.started", rollout, seal=change.seal)
    dispatch.enqueue(rollout)
    return rollout
