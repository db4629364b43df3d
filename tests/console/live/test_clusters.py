"""Clusters in the console: services, pages and API, against a real API server."""

import base64
import json
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from console.audit.models import Entry
from console.clusters import registration, services
from console.clusters.connections import connection_to
from console.clusters.models import Cluster, Content, Snapshot
from console.errors import ConflictError
from console.live.errors import ClusterError
from console.runs import results
from console.runs.live import start_live_run
from console.runs.models import Run
from console.runs.services import start_run
from console.runs.tasks import simulate
from console.scenarios.services import create_scenario
from scheduler.errors import InputError
from tests.console.live.objects import VOLCANO, narrow_token, revoke_stored_token
from tests.support.inprocess import work_off
from tests.support.samples import PACK, file, first_revision, read_snapshot

BACKEND = "django.contrib.auth.backends.ModelBackend"


def captured(actor, cluster):
    snapshot = services.capture_snapshot(actor=actor, cluster=cluster)
    work_off()
    snapshot.refresh_from_db()
    return snapshot


def test_the_api_goes_from_connecting_to_a_profile(plane, admin, editor, client_of):
    body = {"name": "Lab", "address": f" {plane.url}/", "ca": plane.ca, "token": f"{plane.reader}\n"}
    cluster = client_of(admin).post("/api/v1/clusters/", body).json()
    api = client_of(editor)

    first, second = (api.post(f"/api/v1/clusters/{cluster['id']}/capture/").json() for _ in range(2))
    work_off()

    assert cluster["identity"] == plane.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    assert first["id"] == second["id"]
    (snapshot,) = api.get(f"/api/v1/clusters/{cluster['id']}/captures/").json()["results"]
    assert (snapshot["state"], snapshot["node_count"], snapshot["cluster"]) == ("done", 2, cluster["id"])
    installed = api.get(f"/api/v1/snapshots/{first['id']}/").json()["installed"]
    assert installed[0]["config_map"] == "volcano-system/volcano-scheduler-configmap"
    profile, again = (api.post(f"/api/v1/snapshots/{first['id']}/import/", {"index": 0}).json() for _ in range(2))
    assert (profile["name"], profile["id"]) == ("volcano from Lab", again["id"])
    revision = api.get(f"/api/v1/revisions/{profile['latest']['id']}/").json()
    assert (revision["documents"][0]["text"], revision["version"]) == (VOLCANO, "1.12.1")
    assert api.post(f"/api/v1/snapshots/{first['id']}/import/", {"index": 2}).status_code == 400


def test_only_admins_manage_clusters_and_only_editors_capture(plane, cluster, viewer, approver, client, client_of):
    body, path = {"name": "Two", "address": plane.url, "ca": plane.ca, "token": plane.reader}, f"clusters/{cluster.pk}"
    api = client_of(approver)
    client.force_login(approver, BACKEND)

    answers = [
        api.post("/api/v1/clusters/", body),
        api.get("/api/v1/clusters/offered/"),
        api.patch(f"/api/v1/{path}/", body),
        api.delete(f"/api/v1/{path}/"),
        *(client.post(url, body) for url in ("/clusters/new/", f"/{path}/edit/", f"/{path}/remove/")),
        client_of(viewer).post(f"/api/v1/{path}/capture/"),
        client_of(viewer).post(f"/api/v1/{path}/run/", {"revision": first_revision(approver).pk}),
    ]

    assert {answer.status_code for answer in answers} == {403}
    assert (Cluster.objects.get().name, Snapshot.objects.count()) == ("Lab", 0)


def test_tokens_rest_encrypted_and_are_never_shown(plane, cluster, admin, client, client_of):
    registration.update_cluster(actor=admin, cluster=cluster, prometheus_url=plane.etcd_url, prometheus_token="hunter2")
    client.force_login(admin, BACKEND)
    refused = {"name": "Two", "address": plane.url, "ca": "wrong", "token": plane.reader, "prometheus_token": "hunter2"}

    stored = [bytes(v) if isinstance(v, memoryview) else v for v in Cluster.objects.values_list().get()]
    shown = [
        repr(stored),
        repr(list(Entry.objects.values_list())),
        client_of(admin).get("/api/v1/clusters/").text,
        *(client.get(reverse(route, args=[cluster.pk])).text for route in ("cluster", "cluster-edit")),
        client.post(reverse("cluster-new"), refused).text,
    ]

    assert "not a certificate" in shown[-1]
    assert [text for text in shown if plane.reader[-40:] in text or "hunter2" in text] == []


def test_a_stored_token_is_not_sent_anywhere_new(plane, cluster, admin):
    registration.update_cluster(actor=admin, cluster=cluster, prometheus_url=plane.etcd_url, prometheus_token="word")

    for change in ({"address": f"{plane.url}/other"}, {"ca": ""}, {"prometheus_url": f"{plane.etcd_url}/other"}):
        with pytest.raises(InputError, match="enter it again"):
            registration.update_cluster(actor=admin, cluster=cluster, **change)


def test_a_revoked_token_fails_a_capture_until_it_is_replaced(plane, admin, client):
    token = narrow_token(plane, "brief", core=["*"], **{"scheduling.volcano.sh": ["*"]})
    cluster = registration.add_cluster(actor=admin, name="Lab", address=plane.url, ca=plane.ca, token=token)
    token = revoke_stored_token(plane, cluster, "brief")
    client.force_login(admin, BACKEND)

    assert captured(admin, cluster).state == "failed"
    assert "refused the credentials" in client.get(cluster.get_absolute_url()).text
    form = {"name": "Lab", "address": plane.url, "ca": plane.ca.replace("\n", "\r\n")}
    assert (
        "refused the credentials"
        in client.post(reverse("cluster-edit", args=[cluster.pk]), form | {"token": token}).text
    )
    client.post(reverse("cluster-edit", args=[cluster.pk]), form | {"token": plane.reader})
    assert captured(admin, cluster).state == "done"


def test_another_cluster_at_the_same_address_is_not_captured(plane, cluster, admin):
    Cluster.objects.update(identity="as it was before a rebuild")

    assert "is not the cluster that was added as Lab" in captured(admin, cluster).error.cause
    with pytest.raises(ClusterError, match="is not the cluster"):
        registration.update_cluster(actor=admin, cluster=cluster, token=plane.reader)


def test_one_cluster_is_added_once(plane, cluster, admin):
    with pytest.raises(ConflictError, match="here already, as Lab"):
        registration.add_cluster(actor=admin, name="Again", address=plane.url, ca=plane.ca, token=plane.reader)


def test_another_secret_key_asks_for_the_token_again(cluster, admin, settings):
    settings.SECRET_KEY = "another"

    assert "enter it again" in captured(admin, cluster).error.cause


def test_only_contexts_that_the_operator_names_are_used(plane, admin, settings, client):
    settings.KUBECONFIG = str(plane.kubeconfig(plane.reader, "lab"))
    for own in ({"access": "context", "context": "lab"}, {"access": "service-account"}):
        with pytest.raises(ClusterError, match="has not offered"):
            registration.add_cluster(actor=admin, name="Lab", **own)

    settings.KUBE_CONTEXTS = ["lab"]
    client.force_login(admin, BACKEND)
    client.post(reverse("cluster-new") + "?own", {"name": "Lab", "context": "lab"})
    work_off()
    assert Cluster.objects.get().latest_capture.node_count == 2

    settings.KUBE_CONTEXTS = []
    with pytest.raises(ClusterError, match="has not offered"):
        connection_to(Cluster.objects.get())


def test_an_uploaded_kubeconfig_counts_only_for_what_is_inside_it(plane, admin, client):
    config = json.loads(plane.kubeconfig(plane.reader).read_text())
    client.force_login(admin, BACKEND)

    def upload():
        return client.post(
            reverse("cluster-new"), {"name": "Lab", "kubeconfig": file(json.dumps(config).encode("utf-16"))}
        )

    assert "CA is in a file" in upload().text
    config["clusters"][0]["cluster"]["certificate-authority-data"] = base64.b64encode(plane.ca.encode()).decode()
    assert upload().url == Cluster.objects.get(address=plane.url).get_absolute_url()


def test_a_scenario_runs_on_a_new_capture(plane, cluster, editor, client_of):
    captured(editor, cluster)
    scenario = create_scenario(actor=editor, name="Lose b", text="remove_nodes: [b]")
    body = {"revision": first_revision(editor, PACK).pk, "scenario": scenario.pk}
    plane.patch("/api/v1/nodes/a", {"spec": {"unschedulable": True}})

    answer = client_of(editor).post(f"/api/v1/clusters/{cluster.pk}/run/", body)
    assert answer.status_code == 201, answer.text
    simulate(answer.json()["id"])
    early = Run.objects.get()
    work_off()

    plane.patch("/api/v1/nodes/a", {"spec": {"unschedulable": False}})
    assert (early.state, early.attempt, early.due <= timezone.now()) == ("queued", 0, True)
    assert results.result(Run.objects.get()).placements == {"lab/small": None, "lab/large": None}


def test_a_run_fails_with_its_capture(cluster, admin):
    run = start_live_run(actor=admin, cluster=cluster, revision=first_revision(admin))
    registration.remove_cluster(actor=admin, cluster=cluster)

    work_off()

    run.refresh_from_db()
    assert (run.state, "cluster was removed" in run.error.cause) == ("failed", True)


def test_old_captures_expire_unless_something_refers_to_them(cluster, editor):
    unused, run_on, renamed, young, latest = (captured(editor, cluster) for _ in range(5))
    uploaded = read_snapshot(editor)
    start_run(actor=editor, snapshot=run_on, revision=first_revision(editor))
    services.rename_snapshot(actor=editor, snapshot=renamed, name="Before the outage")
    for days, snapshot in zip((12, 11, 10, 6, 5, 99), (unused, run_on, renamed, young, latest, uploaded), strict=True):
        Snapshot.objects.filter(pk=snapshot.pk).update(created=timezone.now() - timedelta(days=days))

    Snapshot.tidy()
    assert set(Snapshot.objects.all()) == {run_on, renamed, young, latest, uploaded}

    for snapshot in Snapshot.objects.all():
        Snapshot.objects.filter(pk=snapshot.pk).update(created=snapshot.created - timedelta(days=30))
    Content.objects.update(created=timezone.now() - timedelta(days=30))
    Snapshot.tidy()
    assert set(Snapshot.objects.all()) == {run_on, renamed, latest, uploaded}
    assert not Content.objects.filter(snapshots=None).exists()
