"""The runs that a capacity answer cites, and answers that are withheld, in the command, the API and the pages."""

import json
from pathlib import Path

import pytest
import yaml
from django.urls import reverse
from rest_framework.test import APIClient

from console.cli import main
from console.runs.models import Run
from console.studies.kinds.capacity import start_capacity
from console.studies.kinds.comparison import start_comparison
from tests.scheduler.analysis.capacity.test_withheld import GANGS
from tests.scheduler.analysis.cases import workload
from tests.support import samples
from tests.support.builders import kube, node
from tests.support.inprocess import work_off

BACKEND = "django.contrib.auth.backends.ModelBackend"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("cluster.yaml").write_text(yaml.safe_dump(node("a", cpu=7)))
    Path("job.yaml").write_text(yaml.safe_dump(workload(cpu="2")))
    Path("stock.yaml").write_text(kube().documents[0].text)
    Path("gangs.yaml").write_text(GANGS.documents[0].text)
    return lambda line: (main(line.split()), "".join(capsys.readouterr()))


def test_the_command_saves_scenarios_that_repeat_its_runs(command):
    status, text = command("capacity cluster.yaml --config stock.yaml --workload job.yaml --save-scenarios runs")

    assert status == 0
    for count, pending in ((3, 0), (4, 1)):
        option = f"--scenario runs/with-{count}-more-copies.yaml"
        result = json.loads(command(f"simulate cluster.yaml --config stock.yaml {option} --json")[1])
        assert option in text
        assert (len(result["placements"]), len(result["pending"])) == (count, pending)


def test_the_command_overwrites_no_other_file(command):
    Path("with-4-more-copies.yaml").write_text("mine")

    status, text = command("capacity cluster.yaml --config stock.yaml --workload job.yaml --save-scenarios .")

    assert (status, Path("with-4-more-copies.yaml").read_text()) == (2, "mine")
    assert "holds something else" in text


@pytest.mark.parametrize("question", ["--workload job.yaml", "--nodes-like a", "--spare-nodes", "--make-room job.yaml"])
def test_the_command_exits_with_2_and_says_why(command, question):
    status, text = command(f"capacity cluster.yaml --config gangs.yaml {question}")

    assert status == 2
    assert text.startswith("No answer")
    assert "Coscheduling" in text


def test_a_cited_run_opens_once_and_anyone_can_download_its_scenario(ask, client, editor, viewer):
    study = ask(start_capacity, asked="copies", name="lab/a-serve")
    client.force_login(editor, BACKEND)

    urls = {client.post(reverse("study-repeat", args=[study.pk, 0])).url for _ in range(2)}
    work_off()
    assert not client.get(reverse("study-capacity")).context["form"].initial["scenario"]
    client.force_login(viewer, BACKEND)

    run = Run.objects.get()
    assert urls == {run.get_absolute_url()}
    # The 32 GPUs hold the workload's own 8 pods, and three times as many again.
    assert run.summary.placed == 32
    assert "With 4 more copies" in client.get(study.get_absolute_url()).text
    assert "copies: 4" in client.get(reverse("study-scenario", args=[study.pk, 1])).text
    assert client.post(reverse("study-repeat", args=[study.pk, 1])).status_code == 403


def test_the_api_repeats_a_cited_run(ask, editor):
    study, api = ask(start_capacity, asked="spare", seed=7), APIClient()
    api.force_authenticate(editor)

    run = api.post(f"/api/v1/studies/{study.pk}/repeat/", {"index": 0}, format="json").json()

    assert (run["seed"], run["snapshot"]) == (7, str(study.snapshot_id))
    assert "remove_nodes" in api.get(f"/api/v1/scenarios/{run['scenario']}/").json()["text"]
    assert api.post(f"/api/v1/studies/{study.pk}/repeat/", {"index": 1}, format="json").status_code == 400


def test_studies_that_are_withheld(client, editor):
    snapshot = samples.read_snapshot(editor, samples.dump(node("a")))
    asked = {"actor": editor, "snapshot": snapshot, "revision": samples.first_revision(editor, GANGS.documents[0].text)}
    copies = start_capacity(**asked, asked="copies", manifests=yaml.safe_dump(workload(cpu="1")))
    comparison = start_comparison(**asked, candidate=samples.first_revision(editor, kube().documents[0].text), seeds=2)
    work_off()
    client.force_login(editor, BACKEND)

    page = client.get(copies.get_absolute_url()).text

    assert "No answer" in page
    assert "More copies that fit" not in page
    for study, headline in ((copies, "No answer"), (comparison, "No verdict")):
        study.refresh_from_db()
        assert study.withheld == ["the out-of-tree plugin Coscheduling"]
        assert study.headline.startswith(headline)
