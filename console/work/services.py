"""Cancelling and deleting any kind of background job. Each model supplies its own cleanup."""

from django.db import transaction
from django.db.models import ProtectedError

from console.accounts.models import Role, User
from console.accounts.roles import require_role
from console.audit import services as audit
from console.errors import ConflictError
from console.work import dispatch
from console.work.models import W, Work


@transaction.atomic
def cancel(*, actor: User, row: W) -> W:
    require_role(actor, Role.EDITOR)
    if not dispatch.cancel(dispatch.same_row(row)):
        raise ConflictError(f"This {row._meta.verbose_name} has already ended.")
    row.refresh_from_db()
    row.after_cancel()
    _audit(actor, row, "cancelled")
    return row


@transaction.atomic
def delete(*, actor: User, row: Work) -> None:
    """Delete the row and all that depends on it. A worker that is running it stops."""
    require_role(actor, Role.EDITOR)
    _audit(actor, row, "deleted")
    try:
        row.delete()
    except ProtectedError as error:
        raise ConflictError(f"{row.protected_by} this {row._meta.verbose_name}, so it is kept.") from error


def _audit(actor: User, row: Work, verb: str) -> None:
    if row.is_audited:
        audit.record(actor, f"{row._meta.model_name}.{verb}", row)
