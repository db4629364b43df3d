"""The main job, on a cluster that hides its scheduler as a managed one does."""

import json
import subprocess

import pytest
from playwright.sync_api import expect

from console.cli import main
from tests.console.live.objects import named
from tests.support.plane import program, running_plane
from tests.support.programs import wait_until
from tests.support.samples import pod

STOCK = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
NODES, PODS = 3, 6

pytestmark = [pytest.mark.control_plane, pytest.mark.slow]


def worker(name):
    size = {"cpu": "8", "memory": "32Gi", "pods": "110"}
    status = {"allocatable": size, "capacity": size, "nodeInfo": {"kubeletVersion": "v1.32.4-eks-aeac579"}}
    return named("Node", name, status=status | {"conditions": [{"type": "Ready", "status": "True"}]})


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    """kubectl's output, once a real kube-scheduler has spread the pods evenly."""
    with running_plane() as plane:
        pods = [pod(f"web-{number}", 1) for number in range(PODS)]
        for manifest in pods:
            manifest["metadata"] |= {"creationTimestamp": None, "ownerReferences": [OWNER]}
        plane.apply(named("Namespace", "lab"), *(worker(f"node-{number}") for number in range(NODES)), *pods)
        with plane.kube_scheduler(STOCK):
            wait_until(lambda: all(item["spec"].get("nodeName") for item in plane.get("/api/v1/pods")["items"]), "pods")
        path = tmp_path_factory.mktemp("managed") / "snapshot.json"
        command = [program("kubectl"), "--kubeconfig", plane.kubeconfig(), "--cache-dir", path.parent / "cache"]
        path.write_bytes(subprocess.check_output([*command, "get", "nodes,pods", "--all-namespaces", "-o", "json"]))
    return path


def test_the_command_line_needs_no_option(dump, capsys):
    assert main(["simulate", str(dump), "--json"]) == 0

    result = json.loads(capsys.readouterr().out)
    assert result["scheduler"] == {"name": "kube-scheduler", "flavour": "upstream", "version": "1.32.4"}
    assert result["metrics"]["nodes_used"] == NODES


def test_upload_move_a_weight_and_see_the_pods_move(dump, admin_page):
    page = admin_page

    def total(label):
        return page.locator(f'#picture[aria-busy=false] [data-total="{label}"] strong')

    page.get_by_role("link", name="Upload a snapshot").first.click()
    page.get_by_label("Files").set_input_files(dump)
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("row", name="kube-scheduler 1.32.4")).to_contain_text("config is not in this snapshot")
    page.get_by_role("button", name="Tune the stock config").click()
    page.get_by_role("button", name="Reschedule all").click()
    expect(total("Pods placed")).to_have_text(str(PODS))
    expect(total("Nodes used")).to_have_text(str(NODES))

    # The stock config spreads. Six pods of one core fit on the one node that packing fills first.
    page.locator('[data-control="NodeResourcesFit.scoringStrategy.type"] select').select_option("MostAllocated")
    page.locator('[data-control="NodeResourcesFit.weight"] [type=range]').fill("10")

    expect(total("Nodes used")).to_have_text("1")
    expect(page.get_by_text("4 changed node")).to_be_visible()
