import pytest

from console.clusters.services import upload_snapshot
from console.profiles.services import create_profile, save_revision
from tests.scheduler.analysis.cases import PACKING, SCATTER, STOCK
from tests.support import samples
from tests.support.inprocess import work_off


@pytest.fixture
def snapshot(editor):
    content = (SCATTER / "snapshot.json.gz").read_bytes()
    uploaded = upload_snapshot(actor=editor, files=[samples.file(content, "scatter.json.gz")])
    work_off()
    uploaded.refresh_from_db()
    return uploaded


@pytest.fixture
def stock(editor):
    return create_profile(actor=editor, name="Ours", setup=STOCK).latest


@pytest.fixture
def packing(editor, stock):
    return save_revision(actor=editor, profile=stock.profile, setup=PACKING)


@pytest.fixture
def ask(editor, snapshot, stock):
    """Call it with a service and its other arguments, for the study once it has ended."""

    def ask(start, **arguments):
        study = start(actor=editor, snapshot=snapshot, revision=stock, **arguments)
        work_off()
        study.refresh_from_db()
        return study

    return ask
