"""Suites, links, cancelling and saving: nothing that a user gave or a study found is dropped."""

import re
from html import unescape

import pytest
from django.urls import reverse
from rest_framework.test import APIClient

import scheduler
from console.errors import StaleError
from console.profiles.services import save_revision
from console.scenarios.services import create_scenario, delete_scenario, update_scenario
from console.studies import csv_export, services, tasks
from console.studies.kinds import KINDS
from console.studies.kinds.comparison import start_comparison
from console.studies.kinds.search import start_search
from console.studies.links import inputs_of
from console.studies.models import Study
from console.work.services import cancel
from scheduler.analysis.sampling import StudyInputs
from scheduler.analysis.tune.goals import Goal
from tests.scheduler.analysis.cases import PACKING, STOCK, scatter

GOAL = Goal(objectives=("pods_pending",), limits={"evictions": None, "nodes_used": 40}, trials=3, check_seeds=2, seed=7)


@pytest.fixture
def site(client, editor):
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def scenarios(editor):
    return [create_scenario(actor=editor, name=name, text="{}") for name in ("Day", "Night", "Peak")]


@pytest.fixture
def suite(editor, stock, scenarios):
    return services.create_suite(actor=editor, profile=stock.profile, name="Nightly", scenarios=scenarios)


def form_behind(site, study, words):
    """The first values of the form that a link on the study's page leads to."""
    url = re.search(rf'href="([^"]*)">\s*{words}', site.get(study.get_absolute_url()).text)[1]
    return site.get(unescape(url)).context["form"].initial


def run(study, positions):
    for row in study.runs.filter(position__in=positions):
        tasks.sample(row.pk)


def cancelled(study, editor):
    cancel(actor=editor, row=study)
    return Study.objects.get(pk=study.pk)


def test_a_suites_forms_show_their_fields(site, suite, scenarios):
    for url in (reverse("suite-new", args=[suite.profile_id]), reverse("suite-edit", args=[suite.pk])):
        assert {"csrfmiddlewaretoken", "name", "scenarios"} <= set(re.findall(r'name="(\w+)"', site.get(url).text))


def test_a_stale_edit_of_a_suite_is_refused_and_keeps_both_changes(site, approver, suite, scenarios):
    ids = [scenario.pk for scenario in scenarios]
    began = {"resource_version": 1, "initial-name": "Nightly", "initial-scenarios": ids, "scenarios": ids}
    services.update_suite(actor=approver, suite=suite, scenarios=scenarios[:1])

    form = site.post(reverse("suite-edit", args=[suite.pk]), {**began, "name": "Weekly"}).context["form"]

    suite.refresh_from_db()
    assert (suite.name, suite.scenarios.count()) == ("Nightly", 1)
    assert (form["name"].value(), form["scenarios"].value()) == ("Weekly", [str(ids[0])])


def test_the_api_refuses_a_stale_edit_of_a_suite(editor, approver, suite):
    api, path = APIClient(), f"/api/v1/suites/{suite.pk}/"
    api.force_authenticate(editor)
    services.update_suite(actor=approver, suite=suite, name="Theirs")

    for version in ({}, {"resource_version": 1}):
        assert api.patch(path, {"name": "Mine", **version}, format="json").status_code == 409
    saved = api.patch(path, {"name": "Mine", "resource_version": 2}, format="json").json()

    assert (saved["name"], saved["resource_version"], len(saved["scenarios"])) == ("Mine", 3, 3)


def test_a_searchs_links_keep_its_inputs(site, ask, editor, approver, scenarios):
    study = ask(start_search, goal=GOAL, scenario=scenarios[1])
    saved = services.save_trial(actor=editor, study=study, trial=study.answer.tuning.best)
    update_scenario(actor=editor, scenario=scenarios[1], name="Renamed", text="{}")
    inputs = {"scenario": str(scenarios[1].pk), "seed": "7"}

    compared = {"snapshot": str(study.snapshot_id), "revision": str(study.revision_id), "candidate": str(saved.pk)}
    assert form_behind(site, study, "Compare, or run") == inputs | compared
    assert form_behind(site, study, "Request the change") == inputs | {"revision": str(saved.pk)}

    setup = scheduler.edit(STOCK, {"binpack.cpu": 7})
    newer = save_revision(actor=approver, profile=saved.profile, setup=setup, base=saved)
    again = form_behind(site, study, "Search again")
    assert again.items() >= (inputs | {"revision": str(newer.pk), "objective": "pods_pending", "trials": "3"}).items()
    assert (again["keep"], again["limit"]) == (["evictions", "large_jobs_placed"], "nodes_used<=40.0")


def test_a_study_says_when_its_scenario_is_no_longer_what_it_ran(site, ask, editor, packing, scenarios):
    study = ask(start_comparison, candidate=packing, scenario=scenarios[0], seeds=2)
    del study.asked["cases"][0]["scenario"]
    study.save()
    assert form_behind(site, study, "Request this change")["scenario"] == str(scenarios[0].pk)

    update_scenario(actor=editor, scenario=scenarios[0], name="Day", text="add_nodes: [{like: gpu-0, count: 8}]")
    assert "since edited" in site.get(study.get_absolute_url()).text
    delete_scenario(actor=editor, scenario=scenarios[0])
    assert "since deleted" in site.get(study.get_absolute_url()).text


def test_a_cancelled_comparison_shows_its_finished_pairs_without_a_verdict(site, editor, snapshot, stock, packing):
    study = start_comparison(actor=editor, snapshot=snapshot, revision=stock, candidate=packing, seeds=10)
    tasks.advance(study.pk)
    # Seeds 0 and 1 on both sides, and seeds 2 and 3 on one side each.
    run(study, [0, 1, 2, 3, 4, 7])

    study = cancelled(study, editor)

    expected = scheduler.compare(scatter(), STOCK, PACKING, seeds=2).metrics
    assert {name: (means.a, means.b) for name, means in study.answer.unjudged.metrics.items()} == {
        name: pytest.approx((difference.a, difference.b)) for name, difference in expected.items()
    }
    page = site.get(study.get_absolute_url()).text
    assert "2 of 10 seeds" in page
    assert not re.search(">(better|worse|same)<", page)
    assert (study.improvements, list(csv_export.tables_of(study.answer))) == ([], ["means"])
    assert form_behind(site, study, "Compare again")["seeds"] == "10"


def test_a_cancelled_suite_judges_only_its_finished_scenarios(site, editor, snapshot, stock, packing, suite):
    study = start_comparison(actor=editor, snapshot=snapshot, revision=stock, candidate=packing, suite=suite, seeds=2)
    tasks.advance(study.pk)
    run(study, range(4))
    tasks.advance(study.pk)
    run(study, range(2))

    page = site.get(cancelled(study, editor).get_absolute_url())

    assert [case["comparison"].scenario for case in page.context["cases"]] == ["Day"]
    assert "Night: 1 of 2 seeds" in " ".join(page.text.split())
    assert page.context["not_run"] == ["Peak"]


def test_a_cancelled_search_shows_its_trials_and_proposes_none(site, editor, snapshot, stock):
    study = start_search(actor=editor, snapshot=snapshot, revision=stock, goal=GOAL)
    while len(Study.objects.get().answer.trials) < 2:
        run(study, range(100))
        tasks.advance(study.pk)

    page = site.get(cancelled(study, editor).get_absolute_url()).text

    assert 'id="trials"' in page
    assert "proposes none" in page
    assert ">proposed<" not in page


@pytest.mark.parametrize("kind", ["comparison", "search", "capacity"])
def test_a_study_cancelled_at_once_promises_nothing(site, editor, snapshot, stock, kind):
    arguments = {"comparison": {"candidate": stock}, "search": {"goal": GOAL}, "capacity": {"asked": "spare"}}[kind]
    study = KINDS[kind].start(actor=editor, snapshot=snapshot, revision=stock, **arguments)

    notice = re.search("This study was cancelled[^<]*", site.get(cancelled(study, editor).get_absolute_url()).text)[0]

    assert "below" not in notice


def test_a_trial_does_not_undo_a_colleagues_pick_from_the_same_search(site, ask, editor, approver):
    study = ask(start_search, goal=GOAL)
    theirs = services.save_trial(actor=approver, study=study, trial=1)
    with pytest.raises(StaleError, match="approver has saved revision 2"):
        services.save_trial(actor=editor, study=study, trial=2)
    latest = save_revision(actor=approver, profile=theirs.profile, setup=scheduler.edit(STOCK, {"binpack.cpu": 7}))
    url = reverse("study-save", args=[study.pk, 2])

    refused = site.post(url, {"replacing": theirs.pk}, follow=True)
    assert "binpack.cpu: 7" in refused.text
    assert theirs.profile.latest == latest

    site.post(url, {"replacing": latest.pk})
    assert theirs.profile.latest.number == 4


@pytest.mark.parametrize(
    ("fields", "worst", "shown"),
    [
        ({"keep": ["large_jobs_placed"]}, None, "today"),
        ({"keep": ["large_jobs_placed"], "limit": "large_jobs_placed>=1"}, 1, "1"),
        ({}, 0, None),
    ],
)
def test_the_form_holds_sets_or_lifts_the_limit_on_large_jobs(site, snapshot, stock, fields, worst, shown):
    asked = {"snapshot": snapshot.pk, "revision": stock.pk, "objective": "pods_pending", "trials": 2}

    site.post(reverse("study-search"), asked | fields)

    study = Study.objects.get()
    again = inputs_of(study).for_search
    assert study.question.goal.limits == {"large_jobs_placed": worst}
    assert site.get(study.get_absolute_url()).context["limits"] == [f"Large jobs placed no worse than {shown}"] * bool(
        shown
    )
    assert (again.getlist("keep"), "limit" in again) == (["large_jobs_placed"] * (worst is None), bool(worst))


def test_a_search_stored_without_large_jobs_shows_neither_their_limit_nor_a_value(site, ask, monkeypatch):
    sample = StudyInputs.sample

    def without_large_jobs(*arguments, **options):
        found = sample(*arguments, **options)
        found.metrics = {name: value for name, value in found.metrics.items() if "large_jobs" not in name}
        return found

    with monkeypatch.context() as patch:
        patch.setattr(StudyInputs, "sample", without_large_jobs)
        patch.setattr(Goal, "with_default_limit", lambda goal: goal)
        study = ask(start_search, goal=GOAL)

    assert study.answer.tuning.improved
    assert "Large jobs" not in site.get(study.get_absolute_url()).text
    assert b"large_jobs" not in csv_export.as_csv(study.answer, "trials")
