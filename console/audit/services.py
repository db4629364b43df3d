from django.contrib.auth.base_user import AbstractBaseUser

from console.audit.models import Entry
from console.base_models import Record


def record(actor: AbstractBaseUser | None, action: str, subject: Record, **detail: object) -> Entry:
    """Call this inside the transaction of the change, so that both are committed or neither is."""
    return Entry.objects.create(
        actor_id=actor.pk if actor else None,
        action=action,
        subject_kind=subject._meta.model_name or "",
        subject_id=subject.pk,
        subject_name=str(subject),
        detail=detail,
    )
