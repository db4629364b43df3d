import pytest

from console.runs.services import start_run
from tests.support import samples
from tests.support.inprocess import work_off


@pytest.fixture
def site(client, admin):
    """A client that is signed in as an admin."""
    client.force_login(admin, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def snapshot(admin):
    return samples.read_snapshot(admin)


@pytest.fixture
def revision(admin):
    return samples.first_revision(admin)


@pytest.fixture
def run(admin, snapshot, revision):
    """`lab/small` is on b, and `lab/large` is pending."""
    started = start_run(actor=admin, snapshot=snapshot, revision=revision)
    work_off()
    started.refresh_from_db()
    return started
