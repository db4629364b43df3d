import json

import pytest

from console.runs.services import start_run
from console.scenarios.services import create_scenario
from tests.console.rehearsals.shop import SHOP
from tests.support import samples
from tests.support.inprocess import work_off


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("console.rehearsals.views.timelines.MOMENT_WAIT_SECONDS", 0)
    monkeypatch.setattr("console.runs.views.tabs.EXPLANATION_WAIT_SECONDS", 0)
    monkeypatch.setattr("api.rehearsals.MOMENT_SECONDS", 0)


@pytest.fixture
def site(client, editor):
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def inputs(editor):
    return {"snapshot": samples.read_snapshot(editor, SHOP), "revision": samples.first_revision(editor)}


@pytest.fixture
def run_of(editor, inputs):
    def run(*events, **fields):
        scenario = create_scenario(actor=editor, name="Rehearsal", text=json.dumps({"events": events, **fields}))
        started = start_run(actor=editor, scenario=scenario, **inputs)
        work_off()
        started.refresh_from_db()
        return started

    return run
