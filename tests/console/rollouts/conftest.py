import pytest

from console.clusters.registration import add_cluster
from console.profiles.services import create_profile
from console.rollouts import reviews, services
from tests.console.rollouts import objects
from tests.support.inprocess import work_off
from tests.support.plane import running_plane
from tests.support.relay import running_relay


def workload_versions(plane):
    """The resource version of each pod and node, by its path."""
    return {
        plane.path({"apiVersion": "v1", "kind": kind, **item}): item["metadata"]["resourceVersion"]
        for kind, path in (("Pod", "/api/v1/pods"), ("Node", "/api/v1/nodes"))
        for item in plane.get(path)["items"]
    }


@pytest.fixture(scope="package")
def server():
    """One API server for this package, with the shipped roles, and the relay that leads to it."""
    with running_plane() as plane, running_relay(plane) as relay:
        plane.granted = plane.grant()
        plane.serve("Queue")
        plane.pristine = None
        yield plane, relay


@pytest.fixture
def plane(server):
    """With the pods, nodes and configs as `objects` has them, whatever an earlier test did."""
    plane, relay = server
    relay.reset()
    if (versions := workload_versions(plane)) != plane.pristine:
        for path in versions:
            plane.delete(path)
        plane.apply(*objects.workloads())
        plane.pristine = workload_versions(plane)
    plane.call("DELETE", objects.QUEUES)
    for path in (objects.VOLCANO_MAP, objects.YUNIKORN_MAP, objects.KUBE_MAP):
        plane.request("DELETE", path)
    plane.apply(*objects.configs())
    return plane


@pytest.fixture
def relay(server, plane):
    return server[1]


@pytest.fixture
def cluster(plane, relay, admin, settings):
    settings.WATCH_SECONDS = 0
    return add_cluster(actor=admin, name="Lab", address=relay.url, ca=plane.ca, token=plane.granted)


class Team:
    """An editor and an approver at work. Each step waits for the workers' part."""

    def __init__(self, cluster, editor, approver):
        self.cluster, self.editor, self.approver = cluster, editor, approver

    def request(self, *texts, author=None, actor=None, asked=None, **fields):
        setup = objects.setup(*(texts or [objects.PACKING]), **fields)
        revision = create_profile(actor=author or self.editor, name="Ours", setup=setup).latest
        asked = {"revision": revision, "cluster": self.cluster, **(asked or {})}
        return self.done(reviews.request_change(actor=actor or self.editor, **asked))

    def approve(self, change, actor=None):
        ids = [concern.id for concern in reviews.concerns(change)]
        reviews.approve(actor=actor or self.approver, change=change, acknowledged=ids)
        return change

    def approved(self, *texts, **fields):
        change = self.request(*texts, **fields)
        assert change.is_done, change.error
        return self.approve(change)

    def roll_out(self, change):
        return self.done(services.start_rollout(actor=self.approver, change=change), change)

    def roll_back(self, change):
        return self.done(services.start_rollback(actor=self.approver, change=change), change)

    def look(self, rollout):
        return self.done(services.watch_again(actor=self.editor, rollout=rollout))

    def done(self, *rows):
        work_off()
        for row in rows:
            row.refresh_from_db()
        return rows[0]


@pytest.fixture
def team(cluster, editor, approver):
    return Team(cluster, editor, approver)
