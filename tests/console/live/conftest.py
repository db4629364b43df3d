import pytest

from console.clusters.registration import add_cluster
from tests.console.live.objects import populate
from tests.support.plane import running_plane


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch, tmp_path):
    """Whatever cluster the developer's own environment leads to, no test can reach it."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    for name in ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "PROMETHEUS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="package")
def plane():
    """One API server for this package, so a test must undo whatever would change another test's capture.

    It has the objects of `populate`, and in `reader` a token with the shipped read role.
    """
    with running_plane() as plane:
        plane.reader = plane.grant(write=False)
        populate(plane)
        yield plane


@pytest.fixture
def cluster(plane, admin):
    return add_cluster(actor=admin, name="Lab", address=plane.url, ca=plane.ca, token=plane.reader)
