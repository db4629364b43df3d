from django.conf import settings
from django.db import models

from console.base_models import Record


class Entry(Record):
    """Who did what, when. Triggers in the database refuse to change or delete one."""

    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    """Null for what the server's operator does from the command line."""
    action = models.CharField(max_length=100, db_index=True)
    """`noun.verb`, as in `snapshot.uploaded`."""
    subject_kind = models.CharField(max_length=100)
    subject_id = models.UUIDField(db_index=True)
    subject_name = models.TextField()
    """The subject's name at the time, which outlives the subject."""
    detail = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"{self.action} {self.subject_name}"
