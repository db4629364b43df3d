"""Examples and cures, once someone has saved over what they began from."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from django.urls import reverse

import scheduler
from console.advice.services import save_cure
from console.examples.catalogue import examples
from console.examples.services import install_example, try_example_cure
from console.profiles.services import save_revision
from console.scenarios.models import Scenario
from console.scenarios.services import update_scenario
from tests.support.inprocess import work_off

SLUG = "gpu-cluster"


@pytest.fixture
def site(client, editor):
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def trial(editor):
    started = try_example_cure(actor=editor, slug=SLUG, index=0)
    work_off()
    return type(started).objects.get(pk=started.pk)


def test_an_example_reopens_with_its_problem_and_keeps_what_was_saved(site, editor, trial):
    cured = save_cure(actor=editor, trial=trial)
    scenario = install_example(actor=editor, slug=SLUG).scenario
    update_scenario(actor=editor, scenario=scenario, name="Mine", text="{}")

    first, second = (site.post(reverse("example-open", args=[SLUG])).url for _ in range(2))

    query = dict(parse_qsl(urlsplit(first).query))
    assert first == second
    assert site.get(first).context["revision"].setup.documents == examples()[SLUG].setup.documents
    opened = Scenario.objects.get(pk=query["scenario"])
    assert scheduler.read_scenario(opened.text) == scheduler.read_scenario(examples()[SLUG].scenario_text)
    assert (cured.profile.latest, Scenario.objects.get(pk=scenario.pk).name) == (cured, "Mine")


def test_a_cure_undoes_no_newer_revision_and_says_what_to_do(site, approver, trial):
    first = trial.before.revision
    setup = scheduler.edit(first.setup, {"binpack.cpu": 7})
    theirs = save_revision(actor=approver, profile=first.profile, setup=setup, base=first)

    page = site.post(reverse("trial-save", args=[trial.pk]), follow=True).text

    assert first.profile.latest == theirs
    assert "binpack.cpu: 7" in page
    assert (
        f"revision={theirs.pk}&amp;snapshot={trial.before.snapshot_id}&amp;scenario={trial.before.scenario_id}" in page
    )
    assert "Save as a revision" not in page


def test_a_cured_run_keeps_the_scenario_that_the_cure_left_alone(trial):
    assert trial.after.scenario == trial.before.scenario is not None
