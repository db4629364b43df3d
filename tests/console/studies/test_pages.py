import pytest
from django.urls import reverse
from rest_framework.test import APIClient

from console.accounts.services import create_token
from console.scenarios.services import create_scenario
from console.studies.models import Study
from tests.support.inprocess import work_off

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def site(client, editor):
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def submit(site, snapshot, stock):
    """Send a form, and give back the study's page once it has ended."""

    def submit(route, **fields):
        sent = site.post(reverse(route), {"snapshot": snapshot.pk, "revision": stock.pk, **fields})
        assert sent.status_code == 302, sent.context["form"].errors
        assert 'id="progress"' in site.get(sent.url).text
        work_off()
        assert site.get(sent.url, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
        return site.get(sent.url)

    return submit


@pytest.fixture
def api(editor):
    client = APIClient(HTTP_AUTHORIZATION=f"Bearer {create_token(actor=editor, name='tests')[1]}")
    client.default_format = "json"
    return client


def test_a_suite_from_its_form_to_its_result(site, submit, editor, packing):
    scenario = create_scenario(actor=editor, name=HOSTILE, text="{}")
    made = site.post(reverse("suite-new", args=[packing.profile_id]), {"name": HOSTILE, "scenarios": [scenario.pk]})

    result = submit("study-compare", candidate=packing.pk, suite=packing.profile.suites.get().pk, seeds=3)

    assert "lab/a-serve" in result.text
    lists = [made.url, reverse("studies"), reverse("profile-studies", args=[packing.profile_id])]
    for page in (result, *map(site.get, lists)):
        assert "regression" in page.text
        assert "&lt;img src=x" in page.text
        assert HOSTILE not in page.text
    moved = site.get(reverse("study-csv", args=[Study.objects.get().pk, "moved"]))
    assert b'"lab/a-serve",6,0' in moved.content


def test_a_search_shows_its_front_and_leads_to_a_change_request(site, submit, stock):
    page = submit("study-search", objective="pods_pending", second="busiest_node_share", limit="evictions<=0", trials=2)
    front = next(trial for trial in page.context["answer"].trials[1:] if trial.on_front)

    saved = site.post(reverse("study-save", args=[page.context["study"].pk, front.number]), {"request": ""})

    assert 'class="edge"' in page.text
    assert saved.url == reverse("change-new", query={"revision": stock.profile.latest.pk})
    assert "Revision 2" in site.get(page.request["PATH_INFO"]).text


@pytest.mark.parametrize(
    ("asked", "name", "words"),
    [
        ("copies", "lab/a-serve", "runs out first"),
        ("nodes", "gpu-0", "7 more nodes like gpu-0"),
        ("spare", "", "could go"),
        ("room", "lab/b-train", "full reshuffle"),
        ("room", "lab/b-trian", "did you mean lab/b-train"),
    ],
)
def test_questions_of_capacity(submit, asked, name, words):
    assert words in submit("study-capacity", asked=asked, name=name).text


def test_a_form_says_what_is_wrong_beside_the_field(site, snapshot, stock):
    fields = {"snapshot": snapshot.pk, "revision": stock.pk, "objective": "nodes_used", "trials": 5}

    page = site.post(reverse("study-search"), {**fields, "limit": "gpu_allocated>=90"})

    assert "from 0 to 1" in page.context["form"].errors["limit"][0]


def test_the_api_runs_a_suite(api, editor, snapshot, stock, packing):
    scenario = create_scenario(actor=editor, name="Plain", text="{}")
    suite = api.post("/api/v1/suites/", {"profile": stock.profile_id, "name": "Nightly", "scenarios": [scenario.pk]})
    asked = {"snapshot": snapshot.pk, "revision": stock.pk, "candidate": packing.pk, "suite": suite.json()["id"]}

    path = f"/api/v1/studies/{api.post('/api/v1/studies/compare/', {**asked, 'seeds': 2}).json()['id']}/"
    work_off()

    assert api.get(path).json()["answer"]["comparisons"][0]["metrics"]["pods_pending"]["verdict"] == "better"
    assert "Plain: Pods pending" in api.get("/api/v1/studies/?kind=comparison").json()["results"][0]["improvements"]
    assert api.get(f"{path}csv/")["Content-Type"].startswith("text/csv")
    assert api.get(f"{path}csv/?table=trials").status_code == 400
    assert api.post(f"{path}cancel/").status_code == 409
    assert api.delete(path).status_code == 204


def test_the_api_searches_and_saves(api, snapshot, stock):
    asked = {"snapshot": snapshot.pk, "revision": stock.pk, "objectives": ["pods_pending"], "trials": 2}
    assert api.post("/api/v1/studies/search/", {**asked, "limits": {"nope": None}}).json()["place"] == "limit"

    path = f"/api/v1/studies/{api.post('/api/v1/studies/search/', {**asked, 'check_seeds': 2}).json()['id']}/"
    work_off()

    tuning = api.get(path).json()["answer"]["tuning"]
    assert (tuning["before"], tuning["after"]) == (3, 0)
    assert api.post(f"{path}save/", {"trial": tuning["best"]}).json()["documents"] == tuning["setup"]["documents"]


def test_the_api_answers_a_question_of_capacity(api, snapshot, stock):
    asked = {"snapshot": snapshot.pk, "revision": stock.pk, "asked": "copies", "name": "lab/a-serve"}

    study = api.post("/api/v1/studies/capacity/", asked).json()
    work_off()

    assert api.get(f"/api/v1/studies/{study['id']}/").json()["answer"]["copies"]["fits"] == (32 - 8) // 8
