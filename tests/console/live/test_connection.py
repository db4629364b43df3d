"""The client, against a real API server."""

import json
import socket
import sys

import pytest
import requests
from kubernetes.config import incluster_config

from console.live import errors
from console.live.connection import Connection, path_of
from scheduler.errors import InputError
from tests.console.live.objects import named, narrow_token
from tests.support.programs import wait_until


def uid(plane):
    return plane.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]


def test_a_token_and_a_context_reach_the_same_cluster(plane):
    by_context = Connection.from_context("lab", str(plane.kubeconfig(plane.reader, "lab")))

    assert plane.connection(plane.reader).identity() == by_context.identity() == uid(plane)


def test_a_pods_service_account_reaches_it(plane, monkeypatch, tmp_path):
    (tmp_path / "token").write_text(plane.reader)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(plane.ca_file))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))

    assert Connection.in_cluster().identity() == uid(plane)


def test_the_operators_own_kubeconfig_may_run_a_command(plane):
    path, version = plane.kubeconfig(), "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": plane.reader}})
    config = json.loads(path.read_text())
    command = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({answer!r})"]}
    config["users"][0]["user"] = {"exec": command}
    path.write_text(json.dumps(config))

    assert Connection.from_context(None, str(path)).identity() == uid(plane)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(None, "missing", id="no-file"),
        pytest.param("users: [{user: {token: hunter2}", "not a kubeconfig", id="malformed"),
        pytest.param("contexts: [{name: other, context: {}}]", "It has: other", id="no-such-context"),
        pytest.param(
            "{contexts: [{name: lab, context: {cluster: c}}], clusters: [{name: c, cluster: {}}], users: []}",
            "names no server",
            id="no-server",
        ),
    ],
)
def test_a_bad_kubeconfig_never_falls_back_on_another_address(tmp_path, text, cause):
    if text:
        (tmp_path / "config").write_text(text)

    with pytest.raises(errors.ClusterError, match=cause) as caught:
        Connection.from_context("lab", str(tmp_path / "config"))
    assert "hunter2" not in str(caught.value)


def test_outside_a_pod_there_is_no_service_account():
    with pytest.raises(errors.ClusterError, match="does not run in a pod"):
        Connection.in_cluster()


@pytest.mark.parametrize(
    ("change", "place"),
    [
        (lambda url: {"address": url.replace("https", "http")}, "address"),
        (lambda url: {"address": url.replace("//", "//me:hunter2@")}, "address"),
        (lambda url: {"address": ""}, "address"),
        (lambda url: {"ca": "not a certificate"}, "ca"),
        (lambda url: {"token": "hunter2\nmore"}, "token"),
        (lambda url: {"token": ""}, "token"),
    ],
)
def test_bad_credentials_are_refused_before_anything_is_sent(plane, change, place):
    with pytest.raises(InputError) as caught:
        Connection.from_token(**{"address": plane.url, "ca": plane.ca, "token": "word"} | change(plane.url))

    assert caught.value.place == place
    assert "hunter2" not in str(caught.value)


def test_an_unknown_certificate_is_not_trusted(plane):
    connection = Connection.from_token(plane.url, "", plane.reader)
    connection.pauses = ()

    with pytest.raises(errors.UnreachableError, match="Check the CA"):
        connection.identity()


def test_a_wrong_token_is_unauthorised_and_never_quoted(plane):
    with pytest.raises(errors.UnauthorisedError) as caught:
        plane.connection("hunter2").identity()

    assert "hunter2" not in repr(caught.value)


def test_the_rule_that_an_error_names_is_the_one_that_is_missing(plane):
    connection = plane.connection(narrow_token(plane, "grown"))
    with pytest.raises(errors.ForbiddenError) as caught:
        connection.items("/apis/apps/v1/deployments")

    rule = str(caught.value).partition("with the rule ")[2].rstrip(".")
    plane.apply(
        f"{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: grown}}, rules: [{rule}]}}"
    )

    token = plane.token("grown")
    wait_until(lambda: plane.request("GET", "/apis/apps/v1/deployments", token).ok, "the rule to count", 10)
    assert connection.items("/apis/apps/v1/deployments") == []


def test_writes_are_conditional_and_dry_runs_change_nothing(plane):
    connection, path = plane.connection(), path_of("v1", "configmaps", "lab", "written")
    first = connection.create(path_of("v1", "configmaps", "lab"), named("ConfigMap", "written", data={"a": "1"}))
    version = {"resourceVersion": first["metadata"]["resourceVersion"]}

    assert connection.patch(path, {"data": {"a": "2"}}, dry_run=True)["data"] == {"a": "2"}
    connection.delete(path, preconditions=version, dry_run=True)
    assert plane.get(path)["data"] == {"a": "1"}

    connection.patch(path, {"metadata": version, "data": {"a": "3"}})
    with pytest.raises(errors.WriteConflictError):
        connection.patch(path, {"metadata": version, "data": {"a": "4"}})
    with pytest.raises(errors.WriteConflictError):
        connection.delete(path, preconditions=version)
    with pytest.raises(errors.RefusedError, match="valid config key"):
        connection.patch(path, {"data": {"a b": "4"}})
    with pytest.raises(errors.NotFoundError):
        connection.get(path_of("v1", "configmaps", "lab", "absent"))
    assert plane.get(path)["data"] == {"a": "3"}


def test_a_list_so_large_that_the_server_compresses_it_is_read_whole(plane):
    text = "many words " * 50_000
    plane.apply(named("ConfigMap", "large", "lab", data={"text": text}))

    (found,) = plane.connection(plane.reader).items("/api/v1/configmaps", fieldSelector="metadata.name=large")

    assert found["data"]["text"] == text


def test_a_server_that_never_answers_times_out_and_only_reads_are_tried_again():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connection = Connection.from_token(f"https://127.0.0.1:{silent.getsockname()[1]}", "", "word")
        connection.connect_seconds, connection.pauses = 0.1, (0, 0)
        for request in (connection.identity, lambda: connection.patch("/api/v1/nodes/a", {})):
            with pytest.raises(errors.UnreachableError, match="timed out"):
                request()

        silent.setblocking(False)
        for _ in range(3 + 1):
            silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_after_a_restart_a_list_that_expires_starts_again(plane):
    connection, pages = plane.connection(plane.reader), []
    connection.page_size = 1
    pauses, connection.pauses = connection.pauses, (0, 0)
    plane.stop()
    with pytest.raises(errors.UnreachableError, match="connection refused"):
        connection.identity()
    # The watch cache would go on serving a list whose revision etcd has dropped.
    plane.start("--watch-cache=false")
    connection.pauses = pauses

    def keep(page):
        pages.append([node["metadata"]["name"] for node in page["items"]])
        if len(pages) == 1:
            revision = plane.apply(named("Node", "c"))[0]["metadata"]["resourceVersion"]
            compaction = {"revision": revision, "physical": True}
            requests.post(f"{plane.etcd_url}/v3/kv/compaction", json=compaction, timeout=30).raise_for_status()
        return pages[-1]

    names = connection.list_pages("/api/v1/nodes", keep)

    plane.delete("/api/v1/nodes/c")
    assert names == ["a", "b", "c"]
    assert pages == [["a"], ["a"], ["b"], ["c"]]
