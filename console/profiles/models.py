from typing import Any

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse

from console.base_models import NAME_LENGTH, Editable, Record
from console.errors import ConflictError
from scheduler.config.setup import Document, Setup


class Profile(Record, Editable):
    """A named history of one scheduler's config. It always has a revision."""

    name = models.CharField(max_length=NAME_LENGTH)
    description = models.TextField(blank=True)
    scheduler = models.CharField(max_length=40)
    example = models.SlugField(blank=True)
    """The slug of the example that it came from, if any."""
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("profile", args=[self.pk])

    @property
    def latest(self) -> "Revision":
        return self.revisions.latest("number")


class Revision(Record):
    """An immutable version of a profile. An empty version and missing flags come from the snapshot of each run."""

    profile = models.ForeignKey(Profile, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    documents = models.JSONField()
    """A list of `{"name", "text"}`."""
    scheduler = models.CharField(max_length=40)
    flavour = models.CharField(max_length=40)
    version = models.TextField(blank=True)
    flags = models.JSONField(default=dict)
    digest = models.CharField(max_length=64, db_index=True)
    message = models.TextField(blank=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["profile", "number"], name="one_revision_a_number")]

    def __str__(self) -> str:
        return f"{self.profile} r{self.number}"

    def save(self, **options: Any) -> None:
        if not self._state.adding:
            raise ConflictError("A revision never changes. Save a new one.")
        super().save(**options)

    def get_absolute_url(self) -> str:
        return reverse("revision", args=[self.profile_id, self.number])

    @property
    def setup(self) -> Setup:
        return Setup(
            documents=msgspec.convert(self.documents, tuple[Document, ...]),
            scheduler=self.scheduler,
            flavour=self.flavour,
            version=self.version,
            flags=self.flags,
        )

    @property
    def previous(self) -> "Revision | None":
        return Revision.objects.filter(profile=self.profile_id, number=self.number - 1).first()
