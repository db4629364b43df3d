"""The background job of a snapshot: it reads an upload or captures a cluster, and stores the result."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import msgspec

import scheduler
from console.clusters import connections, contents, uploads
from console.clusters.models import Snapshot
from console.live.capture import capture
from console.work.claims import Claim, internal_error
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest

logger = logging.getLogger(__name__)


def ingest(claim: Claim[Snapshot]) -> None:
    (_ingest_capture if claim.row.is_capture else _ingest_upload)(claim)


def _ingest_capture(claim: Claim[Snapshot]) -> None:
    live = claim.row.cluster
    if live is None:
        raise InputError("Its cluster was removed before it was captured.")
    with connections.connection_to(live) as connection:
        connection.retries.on_wait = lambda: claim.progress(0, 0)
        connections.check_identity(live, connection)
        captured = capture(connection, connections.prometheus_of(live), claim.progress)
    type(live).objects.filter(pk=live.pk).update(version=captured.version)
    _finish(claim, captured.manifests(), captured=captured.began, notes=captured.notes)


def _ingest_upload(claim: Claim[Snapshot]) -> None:
    snapshot = claim.row
    try:
        _finish(claim, scheduler.read(uploads.sources(snapshot, claim.update)))
    except InputError:
        uploads.discard(snapshot)
        raise
    uploads.discard(snapshot)


def _finish(claim: Claim[Snapshot], manifests: Iterable[Manifest], **fields: object) -> None:
    """Store the redacted objects, and fill in the fields that the snapshot's page shows."""
    content = contents.store(_with_progress(claim, manifests))
    try:
        cluster = contents.parse_content(content.pk)
    except InputError as error:
        # Stored objects do not record which file they came from.
        raise InputError(error.cause, error.file or ", ".join(claim.row.files), error.place) from error
    fields.setdefault("captured", datetime.fromtimestamp(cluster.now, UTC) if cluster.now else None)
    claim.finish(
        content=content,
        digest=content.digest,
        node_count=len(cluster.nodes),
        pod_count=len(cluster.pods),
        summary=msgspec.to_builtins(scheduler.summarise(cluster)),
        **_scheduler_fields(cluster),
        **fields,
    )


def _with_progress(claim: Claim[Snapshot], manifests: Iterable[Manifest]) -> Iterator[Manifest]:
    """Reports the number of objects read. The total is not known in advance."""
    for number, manifest in enumerate(manifests, 1):
        claim.progress(number, 0)
        yield manifest


def _scheduler_fields(cluster: Cluster) -> dict[str, object]:
    """The fields about the cluster's schedulers. An error is stored for display, and does not fail the snapshot."""
    fields: dict[str, object] = {}
    try:
        fields["installed"] = msgspec.to_builtins(scheduler.installed(cluster))
        fields["live"] = msgspec.to_builtins(scheduler.live_setups(cluster))
        fields["reality"] = msgspec.to_builtins(scheduler.reality_check(cluster))
    except InputError as error:
        fields["live_error"] = str(error)
    except Exception as error:
        logger.exception("The reality check failed")
        fields["live_error"] = str(internal_error(error))
    return fields
