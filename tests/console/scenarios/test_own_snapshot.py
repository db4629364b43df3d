"""The snapshot that a scenario is for, in the API and after an upgrade."""

from importlib import import_module

from django.apps import apps
from rest_framework.test import APIClient

from console.runs.services import start_run
from console.scenarios.models import Scenario
from console.scenarios.services import create_scenario
from tests.support import samples


def test_the_api_keeps_the_text_and_the_snapshot_until_they_are_changed(admin, ascend):
    api, text = APIClient(), "# one less\nremove_nodes:   [npu-0]  # the oldest\n"
    api.force_authenticate(admin)

    made = api.post("/api/v1/scenarios/", {"name": "A", "text": text, "snapshot": ascend.pk}, format="json").json()
    renamed = api.patch(f"/api/v1/scenarios/{made['id']}/", {"name": "B"}, format="json").json()
    cleared = api.patch(f"/api/v1/scenarios/{made['id']}/", {"snapshot": None}, format="json").json()

    assert (renamed["name"], renamed["text"], renamed["snapshot"]) == ("B", text, str(ascend.pk))
    assert (cleared["name"], cleared["text"], cleared["snapshot"]) == ("B", text, None)


def test_an_older_scenario_gets_the_snapshot_of_its_latest_run(admin, ascend, newer):
    revision = samples.first_revision(admin)
    used, _ = (create_scenario(actor=admin, name=name, text="afresh: all") for name in ("Used", "Unused"))
    for snapshot in (newer, ascend):
        start_run(actor=admin, snapshot=snapshot, revision=revision, scenario=used)

    import_module("console.scenarios.migrations.0004_snapshot_of_latest_run").take_latest_runs(apps, None)

    assert dict(Scenario.objects.values_list("name", "snapshot")) == {"Used": ascend.pk, "Unused": None}
