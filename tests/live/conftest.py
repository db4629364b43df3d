import pytest
from rest_framework.test import APIClient

from console.accounts.services import create_token
from console.clusters.registry import add_cluster
from tests.live.objects import populate
from tests.support.plane import running_plane


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch, tmp_path):
    """Whatever cluster the developer's own environment leads to, no test can reach it."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    for name in ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "PROMETHEUS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def plane():
    """With the objects of `populate`, and in `reader` a token that has the shipped read role alone."""
    with running_plane() as plane:
        plane.reader = plane.grant(write=False)
        populate(plane)
        yield plane


@pytest.fixture
def cluster(plane, admin):
    return add_cluster(actor=admin, name="Lab", address=plane.url, ca=plane.ca, token=plane.reader)


@pytest.fixture
def client_of():
    def make(user):
        client = APIClient(HTTP_AUTHORIZATION=f"Bearer {create_token(actor=user, name='tests')[1]}")
        client.default_format = "json"
        return client

    return make
