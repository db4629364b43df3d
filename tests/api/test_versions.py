"""An update that may undo someone's edit is refused."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from console.accounts.services import create_user
from console.clusters.models import Access, Cluster
from console.scenarios.services import create_scenario
from console.studies.services import create_suite
from tests.support import samples
from tests.support.served import PASSWORD

NOUNS = ["clusters", "profiles", "scenarios", "snapshots", "suites", "users"]


@pytest.fixture
def mine(client_of, admin):
    return client_of(admin)


@pytest.fixture
def theirs(client_of, admin):
    return client_of(create_user(actor=admin, username="second", password=PASSWORD, role="admin"))


@pytest.fixture(params=NOUNS)
def edited(request, admin, viewer):
    """An object's URL, one of its fields, and two new values for it."""
    profile, scenario = samples.first_revision(admin).profile, create_scenario(actor=admin, name="Plan", text="{}")
    row = {
        "clusters": lambda: Cluster.objects.create(name="Lab", identity="1", access=Access.TOKEN, created_by=admin),
        "profiles": lambda: profile,
        "scenarios": lambda: scenario,
        "snapshots": lambda: samples.read_snapshot(admin),
        "suites": lambda: create_suite(actor=admin, profile=profile, name="Suite", scenarios=[scenario]),
        "users": lambda: viewer,
    }[request.param]()
    change = ("role", "editor", "approver") if request.param == "users" else ("name", "First", "Second")
    return f"/api/v1/{request.param}/{row.pk}/", *change


def test_every_update_in_the_schema_is_tested_here(mine):
    paths = mine.get("/api/v1/schema/").json()["paths"]

    assert sorted(path.split("/")[3] for path, methods in paths.items() if {"patch", "put"} & set(methods)) == NOUNS


def test_a_stale_update_changes_nothing_until_it_names_the_present_version(mine, theirs, edited):
    url, field, first, second = edited
    began = mine.get(url).json()["resource_version"]
    saved = theirs.patch(url, {field: first, "resource_version": began}).json()

    stale = mine.patch(url, {field: second, "resource_version": began})

    assert (stale.status_code, mine.get(url).json()[field]) == (409, first)
    assert stale.json()["detail"].startswith("second has changed this")
    again = mine.patch(url, {field: second, "resource_version": saved["resource_version"]}).json()
    assert (again[field], again["resource_version"]) == (second, began + 2)


def test_an_update_without_a_version_may_follow_only_ones_own(mine, theirs, edited):
    url, field, first, second = edited

    assert [theirs.patch(url, {field: value}).status_code for value in (second, first)] == [200, 200]
    refused = mine.patch(url, {field: second})

    assert (refused.status_code, mine.get(url).json()[field]) == (409, first)
    assert "`resource_version`" in refused.json()["detail"]


def test_a_refused_update_leaves_the_version_as_it_was(mine, edited):
    url, field, _, _ = edited

    assert mine.patch(url, {field: "x" * 201, "resource_version": 1}).status_code == 400
    assert mine.get(url).json()["resource_version"] == 1


def test_deactivation_needs_no_version(mine, theirs, viewer):
    url = f"/api/v1/users/{viewer.pk}/"
    theirs.patch(url, {"role": "editor"})

    assert mine.patch(url, {"is_active": False}).json()["is_active"] is False
    assert theirs.patch(url, {"is_active": True}).status_code == 409


def test_a_revision_without_a_base_does_not_undo_a_colleagues(mine, theirs, admin):
    url = f"/api/v1/profiles/{samples.first_revision(admin).profile_id}/revisions/"
    second = theirs.post(url, {"documents": [{"name": "config.yaml", "text": samples.PACK}]}).json()
    body = {"documents": [{"name": "config.yaml", "text": samples.SPREAD + "# mine\n"}]}

    assert mine.post(url, body).status_code == 409
    assert mine.post(url, body | {"base": second["id"]}).json()["number"] == 3


def test_of_updates_that_race_from_one_version_one_is_saved(console):
    url = f"scenarios/{console.api.create('scenarios/', json={'name': 'Raced', 'text': '{}'})['id']}/"

    def rename(number):
        return console.api.patch(url, json={"name": f"Name {number}", "resource_version": 1}).status_code

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(rename, range(8)))

    assert sorted(statuses) == [200, *[409] * 7]
    assert console.api.get(url).json()["name"] == f"Name {statuses.index(200)}"
