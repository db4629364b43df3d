"""What deploy/ ships: a real API server takes it, and its roles allow no more than they should."""

import subprocess

import pytest
import requests
import yaml

from tests.console.live.objects import named
from tests.support.plane import RBAC, ROOT, program
from tests.support.programs import wait_until
from tests.support.served import Console

ACCOUNT = "system:serviceaccount:weighbridge:weighbridge"


@pytest.fixture(scope="module")
def manifests():
    return list(yaml.safe_load_all(subprocess.check_output([program("kubectl"), "kustomize", ROOT / "deploy"])))


def of_kind(manifests, kind):
    return [manifest for manifest in manifests if manifest["kind"] == kind]


def may(plane, verb, resource, namespace="", name=""):
    resource, _, subresource = resource.partition("/")
    resource, _, group = resource.partition(".")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {"user": ACCOUNT, "resourceAttributes": asked | {"namespace": namespace, "name": name}}
    return plane.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", json={"spec": spec})["status"][
        "allowed"
    ]


def test_the_manifests_are_accepted_and_their_pods_pass_the_restricted_standard(plane, manifests):
    plane.apply(*manifests)
    plane.delete("/apis/apps/v1/namespaces/weighbridge/deployments")
    plane.patch(
        "/api/v1/namespaces/weighbridge", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )

    def admitted(spec):
        pod = named("Pod", "trial", spec=spec)
        return plane.request("POST", "/api/v1/namespaces/weighbridge/pods?dryRun=All", json=pod).ok

    wait_until(lambda: not admitted({"containers": [{"name": "lax", "image": "lax"}]}), "the standard to count")
    assert [admitted(deployment["spec"]["template"]["spec"]) for deployment in of_kind(manifests, "Deployment")] == [
        True,
        True,
    ]


def test_the_read_role_changes_nothing_and_the_write_roles_only_schedulers_configs(plane):
    config = ("patch", "configmaps", "volcano-system", "volcano-scheduler-configmap")
    rules = [
        rule for manifest in yaml.safe_load_all((RBAC / "read.yaml").read_text()) for rule in manifest.get("rules", ())
    ]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list"}
    assert not may(plane, *config)

    plane.grant()

    wait_until(lambda: may(plane, *config), "the write role to count")
    too_much = [
        ("list", "secrets"),
        ("get", "secrets", "volcano-system", "any"),
        ("patch", "configmaps", "volcano-system", "another"),
        ("patch", "configmaps", "kube-system", "coredns"),
        ("delete", *config[1:]),
        ("delete", "pods", "volcano-system", "any"),
        ("create", "pods/exec", "volcano-system", "any"),
        ("get", "pods/log", "lab", "any"),
        ("patch", "deployments.apps", "volcano-system", "any"),
        ("patch", "nodes", "", "a"),
    ]
    assert [access for access in too_much if may(plane, *access)] == []


@pytest.mark.served
@pytest.mark.slow
def test_the_deployments_arguments_and_settings_make_a_console(manifests, postgres, redis_server, tmp_path_factory):
    env = of_kind(manifests, "ConfigMap")[0]["data"] | {
        "DATABASE_URL": postgres.new_database(),
        "REDIS_URL": redis_server.url,
        "SECRET_KEY": "shared by both",
    }
    containers = [
        deployment["spec"]["template"]["spec"]["containers"][0] for deployment in of_kind(manifests, "Deployment")
    ]
    web, worker = (
        Console(tmp_path_factory.mktemp(container["name"]), *container["args"][1:], "--host", "127.0.0.1", env=env)
        for container in containers
    )
    probes = [value["httpGet"]["path"] for key, value in containers[0].items() if key.endswith("Probe")]
    web.launch()
    try:
        assert wait_until(web.health, "the web server") == 503
        # Without workers, the pages must stay up.
        assert [requests.get(web.url + path, allow_redirects=False).status_code for path in probes] == [200] * 3
        worker.launch()
        web.wait_until_healthy()
        assert not web.data.exists()
        assert not worker.data.exists()
    finally:
        for console in (web, worker):
            if console.process:
                console.stop()
