"""A cure, a remedy or a weight is not called proved by runs that cannot prove it."""

import pytest
from django.urls import reverse

import scheduler
from console.advice.services import ask_question, try_cure
from console.examples.catalogue import examples
from console.examples.services import install_example, try_example_cure
from console.runs import results
from console.runs.services import start_run
from console.scenarios.services import update_scenario
from tests.scheduler.findings.problems import STOCK, scattered_gpus, taint
from tests.support import samples
from tests.support.builders import cluster, kube, node, pod
from tests.support.inprocess import work_off

CLAIM = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
GANGS = kube(plugins={"multiPoint": {"enabled": [{"name": "Coscheduling"}]}})
UNREAD = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": "etl"}, "spec": {}}


@pytest.fixture
def site(client, editor):
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    return client


def finished_run(editor, objects, config):
    snapshot = samples.read_snapshot(editor, samples.dump(*objects))
    run = start_run(actor=editor, snapshot=snapshot, revision=samples.first_revision(editor, config))
    work_off()
    run.refresh_from_db()
    return run


@pytest.mark.parametrize(
    ("setup", "pods", "reason"),
    [
        pytest.param(kube(), [pod("p", **CLAIM)], "DRA", id="its-own-claim"),
        pytest.param(GANGS, [pod("p")], "Coscheduling", id="a-plugin"),
        pytest.param(
            kube(), [pod("p"), pod("other", tolerations=[{"operator": "Exists"}], **CLAIM)], "", id="anothers"
        ),
    ],
)
def test_a_remedy_is_offered_unless_something_else_could_hold_the_pod(setup, pods, reason):
    found = scheduler.remedies(cluster(node("a", spec=taint("team")), pods), setup, "lab/p")

    assert [remedy.kind for remedy in found.remedies] == ([] if reason else ["toleration"])
    assert [reason in feature for feature in found.withheld] == ([True] if reason else [])


@pytest.mark.parametrize(("claimant_at", "withheld"), [(0, True), (2, False)])
def test_a_weight_is_withheld_if_a_pod_placed_earlier_may_be_elsewhere(claimant_at, withheld):
    snapshot = cluster(node("a"), node("b", cpu=40), pod("p", at=1), pod("claimant", at=claimant_at, **CLAIM))

    assert bool(scheduler.steer(snapshot, kube(), "lab/p", "a").withheld) == withheld


def test_a_question_says_why_it_has_no_answer(site, editor):
    run = finished_run(editor, [node("a", spec=taint("team")), pod("p", **CLAIM)], kube().documents[0].text)
    question = ask_question(actor=editor, run=run, pod="lab/p")
    work_off()

    page = site.get(question.get_absolute_url()).text

    assert "No answer" in page
    assert "DRA resource claim" in page


@pytest.mark.parametrize(("code", "cured"), [("gpu-not-packed", None), ("unknown-key", True)])
def test_a_trial_proves_only_a_cure_of_the_config_alone(site, editor, code, cured):
    config = STOCK.documents[0].text + "    arguments:\n      binpack.cpuu: 2\n"
    run = finished_run(editor, [*scattered_gpus(), UNREAD], config)
    cure = next(finding.cure for finding in results.findings(run) if finding.code == code)
    trial = try_cure(actor=editor, run=run, cure=cure, code=code)
    work_off()
    trial.refresh_from_db()

    page = site.get(trial.get_absolute_url()).text

    assert trial.verdict.cured is cured
    assert "Workflow etl" in page
    assert ("finding gone" in page) == bool(cured)


def test_an_examples_cure_is_proved_against_the_scenario_that_ships(site, editor):
    _, profile, scenario = installed = install_example(actor=editor, slug="bare-pods")
    shipped = scenario.text
    update_scenario(actor=editor, scenario=scenario, name="Mine", text="{}")
    start_run(actor=editor, snapshot=installed.snapshot, revision=profile.latest, scenario=scenario)
    work_off()
    assert "has not been run" in site.get(reverse("example", args=["bare-pods"])).text

    trial = try_example_cure(actor=editor, slug="bare-pods", index=0)
    work_off()

    assert trial.before.scenario_text == shipped
    assert "4 before, 2 after" in site.get(reverse("example", args=["bare-pods"])).text
    assert install_example(actor=editor, slug="bare-pods").scenario.name == "Mine"


@pytest.mark.parametrize("slug", examples())
def test_every_cure_of_an_example_is_proved(site, editor, slug):
    for index in range(len(examples()[slug].cures)):
        try_example_cure(actor=editor, slug=slug, index=index)
    work_off()

    page = site.get(reverse("example", args=[slug])).text

    assert page.count(">proved<") == len(examples()[slug].cures)
