from django.conf import settings
from django.db import models
from django.urls import reverse

from console.base_models import NAME_LENGTH, Editable, Record
from console.clusters.models import Snapshot
from console.scenarios.redaction import redacted_scenario


class Scenario(Record, Editable):
    """What to do to a snapshot, as YAML. It may be edited, since each run keeps the text that it ran."""

    name = models.CharField(max_length=NAME_LENGTH)
    description = models.TextField(blank=True)
    text = models.TextField()
    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, blank=True, related_name="scenarios")
    """The snapshot that it is for, whose names its forms offer. It can be run on any other."""
    example = models.SlugField(blank=True)
    """The example that it came from, if any."""
    updated = models.DateTimeField(auto_now=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("scenario", args=[self.pk])

    @property
    def redacted_text(self) -> str:
        return redacted_scenario(self.text)
