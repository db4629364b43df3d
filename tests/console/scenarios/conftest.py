import pytest
from django.test import Client

from tests.console.scenarios import clusters
from tests.support import samples


def signed_in(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def site(admin):
    return signed_in(admin)


@pytest.fixture
def colleague(editor):
    return signed_in(editor)


@pytest.fixture
def ascend(admin):
    return samples.read_snapshot(admin, clusters.ASCEND)


@pytest.fixture
def newer(admin, ascend):
    """The newest snapshot, which no scenario here is for."""
    return samples.read_snapshot(admin, clusters.NVIDIA)
