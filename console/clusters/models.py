from datetime import timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from console.base_models import NAME_LENGTH, Editable, Record
from console.work.models import ACTIVE, State, TaskQueue, Work
from scheduler.config.setup import Setup


class Access(models.TextChoices):
    TOKEN = "token", "An address and a token"
    CONTEXT = "context", "A kubeconfig context on the server"
    SERVICE_ACCOUNT = "service-account", "The service account of Weighbridge's own pod"


class Cluster(Record, Editable):
    """A live cluster. `connections.connection_to` connects to it."""

    name = models.CharField(max_length=NAME_LENGTH, unique=True)
    identity = models.CharField(max_length=200, unique=True, editable=False)
    """The UID of its kube-system namespace. It never changes: a rebuilt cluster is another cluster."""
    version = models.CharField(max_length=200, blank=True)
    access = models.CharField(max_length=20, choices=Access)
    context = models.TextField(blank=True)
    address = models.TextField(blank=True)
    ca = models.TextField(blank=True)
    sealed_token = models.BinaryField(default=b"")
    prometheus_url = models.TextField(blank=True)
    """If set, node load comes from here instead of the metrics API."""
    sealed_prometheus_token = models.BinaryField(default=b"")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta(Record.Meta):
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("cluster", args=[self.pk])

    @property
    def latest_capture(self) -> "Snapshot | None":
        return Snapshot.objects.done().filter(cluster=self).first()


class Content(Record):
    """Redacted Kubernetes objects. Snapshots with identical objects share one row."""

    digest = models.CharField(max_length=64, unique=True, null=True, blank=True)
    """Null while it is being written."""
    format = models.PositiveSmallIntegerField()

    def __str__(self) -> str:
        return self.digest or "unfinished"


class Chunk(models.Model):
    """In format 1, a zlib-compressed JSON array of objects."""

    content = models.ForeignKey(Content, models.CASCADE, related_name="chunks")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"chunk {self.pk}"


class UploadChunk(models.Model):
    """A piece of a raw upload, encrypted, that waits for a worker."""

    snapshot_id = models.UUIDField(db_index=True)
    """No foreign key: the snapshot's row is written last, so that a long upload holds no transaction open."""
    file = models.PositiveSmallIntegerField()
    end = models.BigIntegerField()
    """The offset in the file at which this chunk ends."""
    created = models.DateTimeField(default=timezone.now)
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"upload chunk {self.pk}"


class SnapshotQuerySet(models.QuerySet["Snapshot"]):
    def done(self) -> "SnapshotQuerySet":
        return self.filter(state=State.DONE)


class Snapshot(Work, Editable):
    """A cluster at one moment. The fields from `content` on are filled in when its state is `done`."""

    task = "clusters.read"
    queue = TaskQueue.SNAPSHOTS
    LARGE_FIELDS = ("summary", "reality", "live", "installed")
    """The fields that lists defer."""

    name = models.CharField(max_length=NAME_LENGTH)
    files = models.JSONField(default=list)
    """The names of the uploaded files. A capture has none."""
    size_bytes = models.BigIntegerField(default=0)
    example = models.SlugField(blank=True)
    """The slug of the example that it came from, if any."""
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, blank=True, related_name="snapshots")
    """The live cluster that it was captured from, if any."""
    expires = models.BooleanField(default=False)
    """Whether it is deleted when it is old and nothing refers to it. True of a capture until it is renamed."""
    notes = models.JSONField(default=list)
    """What a capture had to leave out, in sentences."""
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    content = models.ForeignKey(Content, models.PROTECT, null=True, related_name="snapshots")
    digest = models.CharField(max_length=64, blank=True)
    captured = models.DateTimeField(null=True)
    node_count = models.PositiveIntegerField(default=0)
    pod_count = models.PositiveIntegerField(default=0)
    summary = models.JSONField(default=dict)
    """The engine's `summarise`, as plain values."""
    reality = models.JSONField(default=list)
    """The engine's `reality_check`, as plain values."""
    installed = models.JSONField(default=list)
    """The engine's `installed`, as plain values, in the order of `live`."""
    live = models.JSONField(default=list)
    """The engine's `live_setups`, as plain values. Read it through `live_setups`."""
    live_error = models.TextField(blank=True)
    """Why the schedulers' live configs could not be read or checked, if they could not."""

    objects = SnapshotQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("snapshot", args=[self.pk])

    def delete(self, *args: Any, **options: Any) -> tuple[int, dict[str, int]]:
        """Also delete the unread upload, which stops a worker that reads it, and content that no snapshot shares."""
        UploadChunk.objects.filter(snapshot_id=self.pk).delete()
        deleted = super().delete(*args, **options)
        Content.objects.filter(digest=self.digest, snapshots=None).delete()
        return deleted

    @property
    def is_capture(self) -> bool:
        return not self.files

    @property
    def live_setups(self) -> list[Setup]:
        return msgspec.convert(self.live, list[Setup])

    @classmethod
    def tidy(cls) -> None:
        cls._expire()
        # Chunks and content with no snapshot may belong to an upload in progress, so only old ones are deleted.
        old = timezone.now() - timedelta(hours=6)
        ended = cls.objects.exclude(state__in=ACTIVE).values("pk")
        UploadChunk.objects.filter(snapshot_id__in=ended).delete()
        UploadChunk.objects.filter(created__lt=old).exclude(snapshot_id__in=cls.objects.values("pk")).delete()
        Content.objects.filter(created__lt=old, snapshots=None).delete()

    @classmethod
    def _expire(cls) -> None:
        """Delete old captures that nothing refers to, except each cluster's latest, which its page shows."""
        unused = cls.objects.filter(expires=True, created__lt=timezone.now() - timedelta(days=settings.CAPTURE_DAYS))
        for relation in cls._meta.get_fields(include_hidden=True):
            if isinstance(relation, models.ForeignObjectRel):
                referring = relation.field.model._base_manager.filter(**{relation.field.name: models.OuterRef("pk")})
                unused = unused.exclude(models.Exists(referring))
        done = cls.objects.done().filter(cluster=models.OuterRef("pk")).values("pk")
        latest = Cluster.objects.annotate(latest=models.Subquery(done[:1])).values_list("latest", flat=True)
        with transaction.atomic():
            unused.exclude(pk__in=[pk for pk in latest if pk]).exclude(state__in=ACTIVE).only("pk").delete()
