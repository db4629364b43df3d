"""Storing redacted objects, and reading them back."""

import hashlib
import threading
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from uuid import UUID

import msgspec
from django.db import IntegrityError, transaction

import scheduler
from console import request_slots
from console.clusters.models import Chunk, Content, Snapshot
from console.errors import ConflictError
from console.serialisation import unpack
from console.work import messages
from console.work.models import TaskQueue
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest

FORMAT = 1
CHUNK_BYTES = 2**22
CACHED_CLUSTERS = 3
PRELOAD_TASK = "clusters.preload"
PRELOAD_FROM_PODS = 5_000

_parse_lock = threading.Lock()


def store(manifests: Iterable[Manifest]) -> Content:
    """Store the objects as they arrive. If identical content is stored already, return that instead."""
    content = Content.objects.create(format=FORMAT)
    hasher = hashlib.sha256()
    try:
        for text in _json_chunks(manifests):
            hasher.update(text)
            Chunk.objects.create(content=content, data=zlib.compress(text, 3))
    except Exception:
        content.delete()
        raise
    content.digest = hasher.hexdigest()
    try:
        with transaction.atomic():
            content.save(update_fields=["digest"])
    except IntegrityError:
        content.delete()
        return Content.objects.get(digest=hasher.hexdigest())
    return content


def manifests(content: Content) -> Iterator[Manifest]:
    if content.format > FORMAT:
        raise InputError("A newer release of Weighbridge stored this snapshot. Upgrade to read it.")
    for pk in list(content.chunks.order_by("pk").values_list("pk", flat=True)):
        yield from unpack(Chunk.objects.get(pk=pk).data, list[Manifest])


def cluster_of(snapshot: Snapshot) -> Cluster:
    """The parsed snapshot. A large one takes seconds and much memory, so a process keeps the last few."""
    if snapshot.content_id is None:
        raise ConflictError(f"The snapshot cannot be used: it is {snapshot.state}.")
    if _parse_lock.locked():
        with request_slots.released(), _parse_lock:
            pass
    # Without the lock, concurrent threads would each parse a copy.
    with _parse_lock:
        return parse_content(snapshot.content_id)


def preload(snapshot: Snapshot) -> None:
    """Have a preview worker parse a large snapshot now, so that its first preview does not wait for that."""
    if snapshot.pod_count >= PRELOAD_FROM_PODS:
        transaction.on_commit(lambda: messages.send(PRELOAD_TASK, str(snapshot.pk), TaskQueue.PREVIEWS), robust=True)


@lru_cache(CACHED_CLUSTERS)
def parse_content(content_id: UUID) -> Cluster:
    return scheduler.load(manifests(Content.objects.get(pk=content_id)))


def _json_chunks(objects: Iterable[Manifest]) -> Iterator[bytes]:
    texts: list[bytes] = []
    size = 0
    for manifest in objects:
        texts.append(msgspec.json.encode(manifest, order="sorted"))
        size += len(texts[-1])
        if size >= CHUNK_BYTES:
            yield b"[%b]" % b",".join(texts)
            texts, size = [], 0
    if texts:
        yield b"[%b]" % b",".join(texts)
