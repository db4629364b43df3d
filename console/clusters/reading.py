"""A worker's part in making a snapshot."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import msgspec

import scheduler
from console.clusters import connections, contents, uploads
from console.clusters.models import Snapshot
from console.live.capture import capture
from console.work.claims import Claim, our_fault
from scheduler.errors import InputError
from scheduler.model.cluster import Cluster, Manifest

logger = logging.getLogger(__name__)


def read(claim: Claim[Snapshot]) -> None:
    (read_cluster if claim.row.is_capture else read_upload)(claim)


def read_cluster(claim: Claim[Snapshot]) -> None:
    live = claim.row.cluster
    if live is None:
        raise InputError("Its cluster was removed before it was captured.")
    with connections.connection_to(live) as connection:
        connection.retries.on_wait = lambda: claim.progress(0, 0)
        connections.check_identity(live, connection)
        taken = capture(connection, connections.prometheus_of(live), claim.progress)
    type(live).objects.filter(pk=live.pk).update(version=taken.version)
    fill(claim, taken.manifests(), captured=taken.began, notes=taken.notes)


def read_upload(claim: Claim[Snapshot]) -> None:
    snapshot = claim.row
    try:
        fill(claim, scheduler.read(uploads.sources(snapshot, claim.update)))
    except InputError:
        uploads.discard(snapshot)
        raise
    uploads.discard(snapshot)


def fill(claim: Claim[Snapshot], manifests: Iterable[Manifest], **fields: object) -> None:
    """Finish a snapshot with these redacted objects, and with all that its page shows."""
    content = contents.store(_counted(claim, manifests))
    try:
        cluster = contents.parsed(content.pk)
    except InputError as error:
        # Stored objects no longer know their file.
        raise InputError(error.cause, error.file or ", ".join(claim.row.files), error.place) from error
    fields.setdefault("captured", datetime.fromtimestamp(cluster.now, UTC) if cluster.now else None)
    claim.finish(
        content=content,
        digest=content.digest,
        node_count=len(cluster.nodes),
        pod_count=len(cluster.pods),
        summary=msgspec.to_builtins(scheduler.summarise(cluster)),
        **_live(cluster),
        **fields,
    )


def _counted(claim: Claim[Snapshot], manifests: Iterable[Manifest]) -> Iterator[Manifest]:
    """Progress is a count of objects. Nothing says beforehand how many a file holds."""
    for number, manifest in enumerate(manifests, 1):
        claim.progress(number, 0)
        yield manifest


def _live(cluster: Cluster) -> dict[str, object]:
    """A live config that cannot be checked is worth knowing of, and no reason to lose the snapshot."""
    fields: dict[str, object] = {}
    try:
        fields["installed"] = msgspec.to_builtins(scheduler.installed(cluster))
        fields["live"] = msgspec.to_builtins(scheduler.live_setups(cluster))
        fields["reality"] = msgspec.to_builtins(scheduler.reality_check(cluster))
    except InputError as error:
        fields["live_error"] = str(error)
    except Exception as error:
        logger.exception("The reality check failed")
        fields["live_error"] = str(our_fault(error))
    return fields
