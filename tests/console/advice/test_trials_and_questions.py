"""Trials, questions and the effective config, through the pages and the API."""

import re

import pytest
from django.urls import reverse
from rest_framework.test import APIClient

import scheduler
from console.advice.models import Question, Trial
from console.advice.services import try_cure
from console.profiles.services import save_revision
from console.runs import results
from console.runs.services import start_run
from tests.scheduler.findings import problems
from tests.support import samples
from tests.support.inprocess import work_off

QUOTED = problems.STOCK.documents[0].text + '    arguments:\n      binpack.weight: "10"\n      binpack.cpuu: 2\n'


@pytest.fixture
def site(client, editor):
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def api(editor):
    client = APIClient()
    client.default_format = "json"
    client.force_authenticate(editor)
    return client


def index_of(run, code):
    return [finding.code for finding in results.findings(run)].index(code)


def first_button(site, run):
    return re.search(r'name="finding" value="(\w+)"', site.get(reverse("run-findings", args=[run.pk])).text)[1]


def test_a_cure_is_tried_once_shown_and_saved(site, run):
    urls = {site.post(reverse("run-try", args=[run.pk]), {"finding": first_button(site, run)}).url for _ in range(2)}
    (url,) = urls
    assert "Waiting for a worker" in site.get(url).text
    work_off()

    page = site.get(url).text
    saved = site.post(f"{url}save/", follow=True).text

    assert "finding gone" in page
    assert re.search(r'data-measure="pods_pending">\s*<th>Pods pending</th>\s*<td[^>]*>2</td>\s*<td[^>]*>0</td>', page)
    assert "The cured config is revision 2." in saved
    assert "binpack.resources.nvidia.com/gpu: 10" in run.revision.profile.latest.documents[0]["text"]


def test_saving_does_not_undo_a_colleagues_revision(site, run, admin):
    url = site.post(reverse("run-try", args=[run.pk]), {"finding": first_button(site, run)}).url
    save_revision(actor=admin, profile=run.revision.profile, setup=scheduler.edit(run.setup, {"binpack.cpu": 3}))

    assert "admin has saved revision 2" in site.post(f"{url}save/", follow=True).text


def test_a_cure_of_workloads_is_tried_but_is_no_revision(api, editor):
    snapshot = samples.read_snapshot(editor, samples.dump(*problems.stale()))
    revision = samples.first_revision(editor, problems.STOCK.documents[0].text)
    run = start_run(actor=editor, snapshot=snapshot, revision=revision)
    work_off()
    run.refresh_from_db()

    trial = api.post("/api/v1/trials/", {"run": run.pk, "index": index_of(run, "stale-podgroup")}).json()
    work_off()

    verdict = api.get(f"/api/v1/trials/{trial['id']}/").json()["verdict"]
    assert (verdict["cured"], verdict["moves"]) == (True, [{"pod": "lab/next-w-0", "before": None, "after": "n"}])
    assert api.post(f"/api/v1/trials/{trial['id']}/save/").status_code == 409


def test_a_finding_of_the_config_alone_is_tried_on_a_chosen_snapshot(site, run, editor):
    revision = samples.first_revision(editor, QUOTED)
    link = re.search(r'href="([^"]*/try/\?finding=\w+)"', site.get(revision.get_absolute_url()).text)[1]

    url = site.post(link, {"snapshot": run.snapshot_id}).url
    work_off()

    assert "finding gone" in site.get(url).text
    assert "binpack.weight: 10" in Trial.objects.get().after.setup.documents[0].text


def test_the_effective_config_strikes_out_what_is_ignored(site, api, editor):
    revision = samples.first_revision(editor, QUOTED)
    line = QUOTED.splitlines().index('      binpack.weight: "10"') + 1

    page = site.get(reverse("profile-effective", args=[revision.profile_id]), {"show": "ignored"}).text
    older = api.get(f"/api/v1/effective/{revision.pk}/", {"version": "1.7.0"}).json()

    assert re.search(rf"<del><code>&quot;10&quot;</code></del>\s+<code>1</code>.*?>\s*{line}\s*</a>", page, re.DOTALL)
    assert "<code>binpack.cpu</code>" in page
    assert next(setting["used"] for setting in older if setting["key"].endswith("tainttoleration.weight")) == 1


def test_a_pending_pods_page_asks_what_would_place_it(site, run):
    url = site.post(reverse("run-ask", args=[run.pk]), {"pod": "lab/b-large-w-0"}).url
    work_off()

    page = site.get(url).text
    trial = site.post(f"{url}try/0/").url
    work_off()

    assert "List nvidia.com/gpu in" in page
    assert "lab/b-large-w-1" in site.get(trial).text
    assert site.post(f"{url}try/9/").status_code == 404


def test_a_placed_pod_is_steered_through_the_api(api, run):
    first, second = (row.node for row in results.placements(run, state="placed")[:2])
    body = {"run": run.pk, "pod": "lab/a-small-w-1", "node": first}

    asked = api.post("/api/v1/questions/", body).json()
    work_off()
    steering = api.get(f"/api/v1/questions/{asked['id']}/").json()["steering"]
    trial = api.post("/api/v1/trials/", {"question": asked["id"], "index": 0}).json()
    work_off()

    assert api.post("/api/v1/questions/", body).json()["id"] == asked["id"]
    assert (steering["placed_on"], steering["nudges"][0]["lands_on"]) == (second, first)
    moves = api.get(f"/api/v1/trials/{trial['id']}/").json()["verdict"]["moves"]
    assert {"pod": "lab/a-small-w-1", "before": second, "after": first} in moves


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("questions", {"pod": "lab/a-small-w-0"}),
        ("questions", {"pod": "lab/b-large-w-0", "node": "n0"}),
        ("questions", {"pod": "lab/a-small-w-0", "node": "n9"}),
        ("trials", {"index": 99}),
        ("trials", {"index": -1}),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(api, run, path, body):
    assert api.post(f"/api/v1/{path}/", {"run": run.pk, **body}).status_code == 400
    assert not Question.objects.exists()


def test_a_cancelled_question_can_be_asked_anew(api, run):
    body = {"run": run.pk, "pod": "lab/b-large"}
    asked = api.post("/api/v1/questions/", body).json()

    states = [api.post(f"/api/v1/questions/{asked['id']}/cancel/").status_code for _ in range(2)]

    assert states == [200, 409]
    assert api.post("/api/v1/questions/", body).json()["id"] != asked["id"]


def test_a_viewer_reads_a_trial_but_starts_nothing(client, run, editor, viewer):
    cure = results.findings(run)[index_of(run, "gpu-not-packed")].cure
    trial = try_cure(actor=editor, run=run, cure=cure)
    work_off()
    client.force_login(viewer, "django.contrib.auth.backends.ModelBackend")

    page = client.get(trial.get_absolute_url()).text

    assert "Before and after" in page
    assert "Save as a revision" not in page
    assert "Try it" not in client.get(reverse("run-findings", args=[run.pk])).text
    assert client.post(reverse("trial-save", args=[trial.pk])).status_code == 403
    assert client.post(reverse("run-ask", args=[run.pk]), {"pod": "lab/b-large"}).status_code == 403
