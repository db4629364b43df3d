"""Over HTTP, with real workers."""

import pytest

from tests.support.samples import PACK, SPREAD, TWO_NODES


@pytest.fixture(scope="module")
def asked(console):
    snapshot = console.api.upload(("dump.json", TWO_NODES))
    profile = console.api.create("profiles/", data={"name": "Ours"}, files={"files": ("config.yaml", SPREAD)})
    return {"snapshot": snapshot["id"], "revision": profile["latest"]["id"]}


@pytest.fixture(scope="module")
def run(console, asked):
    return f"runs/{console.api.ended('runs', console.api.create('runs/', json=asked))['id']}"


def test_a_result_is_the_command_lines(console, run):
    result = console.api.get(f"{run}/result/").json()

    assert (result["schema"], result["placements"]) == (1, {"lab/small": "b", "lab/large": None})


def test_placements_come_in_pages(console, run):
    page = console.api.get(f"{run}/placements/", params={"page_size": 1, "page": 2}).json()

    assert (page["count"], page["next"]) == (2, None)
    assert [(row["pod"], row["node"]) for row in page["results"]] == [("lab/small", "b")]


def test_a_worker_explains_a_pod(console, run):
    why = console.api.get(f"{run}/explanation/", params={"pod": "lab/small"}).json()

    assert (why["node"], why["margin"]) == ("b", 100 * (8 - 2) / 8 - 100 * (8 - 4) / 8)
    assert console.api.get(f"{run}/explanation/", params={"pod": "lab/nobody"}).status_code == 400


def test_an_ended_run_cannot_be_cancelled(console, run):
    assert console.api.post(f"{run}/cancel/").status_code == 409


def test_a_preview_says_what_moved_and_is_not_listed(console, asked, run):
    body = asked | {"documents": [{"name": "config.yaml", "text": PACK}]}

    preview = console.api.ended("runs", console.api.create("runs/preview/", json=body))

    assert (preview["comparison"]["newly_placed"], preview["comparison"]["moved"]) == (1, 1)
    assert console.api.get(f"runs/{preview['id']}/moves/").json()["count"] == 2
    assert [f"runs/{result['id']}" for result in console.api.get("runs/", params=asked).json()["results"]] == [run]


def test_a_malformed_upload_says_where_and_cannot_be_run(console, asked):
    snapshot = console.api.upload(("good.json", TWO_NODES), ("bad.yaml", b"kind: Pod\nmetadata: {name: a\nspec: {}\n"))

    assert (snapshot["state"], snapshot["error"]["file"]) == ("failed", "bad.yaml")
    assert "line" in snapshot["error"]["place"]
    assert console.api.post("runs/", json=asked | {"snapshot": snapshot["id"]}).status_code == 409


def test_the_openapi_page_draws_itself_from_this_server_alone(console, page):
    asked_for = []
    page.on("request", lambda request: asked_for.append(request.url))

    page.goto(f"{console.url}/api/v1/docs/")
    page.locator("[data-path='/api/v1/runs/{id}/explanation/']").wait_for()

    assert [url for url in asked_for if not url.startswith(console.url)] == []
