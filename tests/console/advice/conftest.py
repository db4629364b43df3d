import pytest

from console.runs.services import start_run
from tests.scheduler.findings.problems import STOCK, scattered_gpus
from tests.support import samples
from tests.support.inprocess import work_off


@pytest.fixture
def run(editor):
    """Stock Volcano scatters four small pods over n0 to n2, and the two of `lab/b-large` stay pending."""
    snapshot = samples.read_snapshot(editor, samples.dump(*scattered_gpus()))
    started = start_run(
        actor=editor, snapshot=snapshot, revision=samples.first_revision(editor, STOCK.documents[0].text)
    )
    work_off()
    started.refresh_from_db()
    return started
