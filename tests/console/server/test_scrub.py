"""What an earlier release stored: it stays until an admin scrubs it, and is never shown."""

import io
import json

import pytest
from django.core.management import call_command
from rest_framework.test import APIClient

from console.audit.models import Entry
from console.clusters import contents
from console.clusters.models import Content
from console.rehearsals.models import Drill
from console.rehearsals.services import start_drill
from console.runs import results
from console.runs.models import Run
from console.runs.services import start_run
from console.scenarios.models import Scenario
from console.scenarios.services import create_scenario
from console.studies.kinds.capacity import start_capacity
from console.studies.models import Study
from scheduler import read_scenario
from scheduler.config.credentials import MASK
from scheduler.snapshot import reader
from tests.support import samples
from tests.support.inprocess import work_off
from tests.support.waiters import web_only


def annotated(name, cpu, node=None):
    pod = samples.pod(name, cpu, node)
    pod["metadata"]["annotations"] = {"db": "hunter2"}
    return pod


def dump(pod=annotated):
    return samples.dump(samples.node("a"), samples.node("b"), pod("old", 2, "a"), pod("small", 2))


@pytest.fixture
def old_run(editor, monkeypatch):
    # The test database is within a transaction, where nothing can be vacuumed.
    monkeypatch.setattr("console.server.management.commands.scrub._vacuum", lambda: None)
    with monkeypatch.context() as earlier:
        earlier.setattr(reader, "redact_as", lambda manifest, _: manifest)
        snapshot = samples.read_snapshot(editor, dump())
    text = json.dumps({"version": 1, "add": [annotated("new", 1)]})
    scenario = Scenario.objects.create(name="Old", text=text, created_by=editor)
    ground = {"actor": editor, "snapshot": snapshot, "revision": samples.first_revision(editor), "scenario": scenario}
    run = start_run(**ground)
    start_drill(**ground)
    start_capacity(**ground, asked="spare")
    work_off()
    return Run.objects.get(pk=run.pk)


def stored():
    rows = {model.__name__: list(model.objects.values()) for model in (Scenario, Run, Drill, Study)}
    rows["Content"] = [list(contents.manifests(content)) for content in Content.objects.all()]
    return {name for name, values in rows.items() if "hunter2" in str(values)}


def scrub(*arguments):
    out = io.StringIO()
    call_command("scrub", *arguments, stdout=out)
    return out.getvalue()


def test_scrubbing_removes_every_copy_and_keeps_the_results(old_run):
    result, digest = results.result(old_run), old_run.snapshot.digest

    assert scrub("--dry-run").count("1 to scrub") == 5
    assert stored() == {"Content", "Scenario", "Run", "Drill", "Study"}
    assert scrub().count("1 scrubbed") == 5

    run = Run.objects.get(pk=old_run.pk)
    assert stored() == set()
    assert results.result(run) == result
    assert run.snapshot.digest == run.snapshot.content.digest != digest
    assert Entry.objects.filter(action__endswith=".scrubbed").count() == 2
    assert scrub().count("0 scrubbed") == 5


@pytest.mark.served
@pytest.mark.slow
def test_the_databases_files_keep_nothing_of_what_was_scrubbed(tmp_path):
    text = json.dumps({"add": [annotated(f"pod-{number}", 1) for number in range(100)]})
    plant = f"Scenario.objects.create(name='Old', text={text!r}, created_by=User.objects.get())"

    with web_only(tmp_path, {}) as console:
        console.add_user("admin", "admin")
        console.manage("shell", "-c", plant)

        assert "scenarios: 1 scrubbed" in console.manage("scrub")

        files = b"".join(path.read_bytes() for path in tmp_path.rglob("*.sqlite3*"))
    assert (b"pod-99" in files, b"hunter2" in files) == (True, False)


def test_a_scrubbed_snapshot_shares_the_content_of_a_new_upload_of_its_file(old_run, editor):
    again = samples.read_snapshot(editor, dump())

    scrub()

    assert Run.objects.get(pk=old_run.pk).snapshot.content == again.content == Content.objects.get()


def test_not_even_an_editor_is_shown_what_awaits_scrubbing(old_run, editor):
    client = APIClient()
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    scenario = old_run.scenario_id
    api = [f"scenarios/{scenario}", f"runs/{old_run.pk}", f"studies/{Study.objects.get().pk}"]

    for url in [
        f"/scenarios/{scenario}/yaml/",
        f"/scenarios/{scenario}/download/",
        *(f"/api/v1/{path}/" for path in api),
    ]:
        text = client.get(url).text
        assert ("main:1" in text, "hunter2" in text) == (True, False), url


def test_a_scenario_keeps_its_descheduler_policy_and_not_the_values_around_it(editor):
    policy = {"profiles": [{"name": "a", "plugins": {"balance": {"enabled": ["RemoveDuplicates"]}}}]}
    values = json.dumps(
        {"kind": "Deployment", "deschedulingInterval": "7m", "deschedulerPolicy": policy, "a": "hunter2"}
    )

    scenario = create_scenario(actor=editor, name="New", text=json.dumps({"descheduler": values}))

    assert read_scenario(scenario.text).descheduler == values.replace("hunter2", MASK)


def test_an_edit_of_a_masked_copy_keeps_the_credentials(editor, viewer):
    config = samples.SPREAD + "extenders:\n- urlPrefix: https://a:hunter2@b\n"
    revision, client = samples.first_revision(editor, config), APIClient()
    client.force_login(viewer, "django.contrib.auth.backends.ModelBackend")
    (document,) = client.get(f"/api/v1/revisions/{revision.pk}/").json()["documents"]
    assert document["text"] == config.replace("hunter2", MASK)
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")

    edited = document | {"text": document["text"].replace("Least", "Most")}
    saved = client.post(f"/api/v1/profiles/{revision.profile_id}/revisions/", {"documents": [edited]}, format="json")

    assert saved.json()["documents"][0]["text"] == config.replace("Least", "Most")
