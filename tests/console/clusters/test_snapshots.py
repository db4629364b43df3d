import gzip
import zlib
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from console.clusters import contents, services
from console.clusters.models import Content, Snapshot, UploadChunk
from console.work.models import State
from console.work.services import delete
from scheduler.errors import InputError
from tests.support.inprocess import work_off
from tests.support.samples import TWO_NODES, dump, file, node, pod, read_snapshot


def test_files_merge_into_one_snapshot_whatever_the_chunks(editor, monkeypatch):
    monkeypatch.setattr("console.clusters.uploads.CHUNK_BYTES", 100)
    monkeypatch.setattr("console.clusters.contents.CHUNK_BYTES", 500)
    files = [file(gzip.compress(TWO_NODES), "one.json.gz"), file(dump(node("c")), "two.json")]

    snapshot = services.upload_snapshot(actor=editor, files=files)
    work_off()

    snapshot.refresh_from_db()
    assert (snapshot.name, snapshot.node_count, snapshot.pod_count) == ("one.json.gz", 3, 3)
    assert snapshot.content.chunks.count() > 1
    names = [
        manifest["metadata"]["name"] for manifest in contents.manifests(snapshot.content) if "metadata" in manifest
    ]
    assert names == ["a", "b", "old", "small", "large", "c"]


def test_an_upload_waits_encrypted_and_is_stored_redacted(editor):
    raw = dump(pod("leaky", 1, env=[{"name": "KEY", "value": "hunter2"}], args=["--key=hunter2"]))

    snapshot = services.upload_snapshot(actor=editor, files=[file(raw)])
    waiting = bytes(UploadChunk.objects.get().data)
    work_off()

    assert b"hunter2" not in waiting
    assert zlib.compress(raw, 1)[:20] not in waiting
    assert not UploadChunk.objects.exists()
    stored = str(list(contents.manifests(Snapshot.objects.get(pk=snapshot.pk).content)))
    assert "leaky" in stored
    assert "hunter2" not in stored


def test_a_malformed_file_fails_with_its_name_and_leaves_nothing(editor):
    snapshot = read_snapshot(editor, TWO_NODES[:-40])

    assert (snapshot.state, snapshot.error.file) == (State.FAILED, "dump.json")
    assert (UploadChunk.objects.count(), Content.objects.count()) == (0, 0)


def test_the_same_objects_are_stored_once_until_the_last_snapshot_goes(editor):
    first, second = read_snapshot(editor), read_snapshot(editor, TWO_NODES.replace(b", ", b",\r\n"))
    assert (first.digest, Content.objects.count()) == (second.digest, 1)

    delete(actor=editor, row=first)
    assert Content.objects.count() == 1
    delete(actor=editor, row=second)
    assert Content.objects.count() == 0


def test_a_worker_with_another_key_says_so(editor, settings):
    services.upload_snapshot(actor=editor, files=[file(TWO_NODES)])
    settings.SECRET_KEY = "another"

    work_off()

    assert "SECRET_KEY" in Snapshot.objects.get().error.cause


def test_an_upload_is_refused_past_the_limit_or_from_a_viewer(editor, viewer, settings):
    settings.MAX_UPLOAD_BYTES = 2**20
    with pytest.raises(InputError, match="limit of 1 MiB"):
        services.upload_snapshot(actor=editor, files=[file(bytes(2**20)), file(b"1")])
    with pytest.raises(PermissionDenied):
        services.upload_snapshot(actor=viewer, files=[file(TWO_NODES)])

    assert not UploadChunk.objects.exists()


def test_tidying_drops_only_uploads_that_nothing_will_read(editor):
    old = timezone.now() - timedelta(days=1)
    waiting, failed = (services.upload_snapshot(actor=editor, files=[file(TWO_NODES)]) for _ in range(2))
    Snapshot.objects.filter(pk=failed.pk).update(state=State.FAILED)
    UploadChunk.objects.create(snapshot_id=editor.pk, file=0, end=9, data=b"abandoned")
    UploadChunk.objects.update(created=old)

    Snapshot.tidy()

    assert UploadChunk.objects.get().snapshot_id == waiting.pk
