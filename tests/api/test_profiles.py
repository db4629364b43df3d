import pytest

from tests.support.samples import PACK, SPREAD, file


@pytest.fixture
def volcano(api):
    return api.post("/api/v1/profiles/", {"name": "Stock", "scheduler": "volcano"}).json()


def test_an_uploaded_config_comes_back_byte_for_byte(api):
    form = {"name": "Mine", "files": [file(SPREAD.encode(), 'my "config".yaml')]}
    profile = api.post("/api/v1/profiles/", form, format="multipart").json()

    download = api.get(f"/api/v1/revisions/{profile['latest']['id']}/download/")

    assert b"".join(download.streaming_content) == SPREAD.encode()
    assert download.headers["Content-Disposition"] == r'attachment; filename="my \"config\".yaml"'


def test_a_control_is_edited_saved_and_diffed(api, volcano):
    first, history = f"/api/v1/revisions/{volcano['latest']['id']}", f"/api/v1/profiles/{volcano['id']}/revisions/"
    control = next(
        control for control in api.get(f"{first}/controls/").json() if control["id"].endswith("binpack.weight")
    )

    edited = api.post(f"{first}/edit/", {"changes": {control["id"]: 17}}).json()
    second = api.post(history, edited | {"message": "Pack", "base": volcano["latest"]["id"]}).json()

    assert "binpack.weight: 17" in api.get(f"/api/v1/revisions/{second['id']}/diff/").json()["diff"]
    assert [result["number"] for result in api.get(history).json()["results"]] == [2, 1]
    assert api.get("/api/v1/profiles/").json()["results"][0]["latest"]["message"] == "Pack"
    assert api.post(history, {"version": "1.14.0", "base": volcano["latest"]["id"]}).status_code == 409


def test_a_preset_changes_the_text(api, volcano):
    revision = f"/api/v1/revisions/{volcano['latest']['id']}"
    preset = api.get(f"{revision}/presets/").json()[0]

    edited = api.post(f"{revision}/edit/", {"preset": preset["id"]}).json()

    assert edited["documents"] != volcano["latest"]["documents"]


@pytest.mark.parametrize(
    ("body", "file", "place"),
    [
        ({"name": "x", "documents": [{"name": "bad.yaml", "text": PACK + "\t- :"}]}, "bad.yaml", "line 12"),
        ({"name": "x", "documents": [{"name": "no-text.yaml"}]}, "", "documents.0.text"),
        ({"name": "x"}, "", "documents"),
        ({"scheduler": "volcano"}, "", "name"),
        ({"name": "x" * 201, "scheduler": "volcano"}, "", "name"),
        ([], "", ""),
    ],
)
def test_bad_input_is_a_400_with_file_place_and_cause(api, body, file, place):
    response = api.post("/api/v1/profiles/", body)

    fault = response.json()
    assert (response.status_code, fault["file"]) == (400, file)
    assert fault["place"].startswith(place)
    assert fault["detail"].endswith(fault["cause"])


@pytest.mark.parametrize(
    "body", [b"{", b"[" * 100_000, b"\xff", bytes(17 * 2**20)], ids=["cut", "deep", "bytes", "big"]
)
def test_a_bad_body_is_a_400(api, body):
    response = api.post("/api/v1/profiles/", body, content_type="application/json")

    assert (response.status_code, response.json()["file"]) == (400, "request body")


def test_a_scenario_is_checked_whenever_it_is_saved(api):
    url = "/api/v1/scenarios/{id}/".format(
        **api.post("/api/v1/scenarios/", {"name": "A", "text": "afresh: all"}).json()
    )

    refused = api.patch(url, {"text": "events: [{at: soon}]"})
    renamed = api.patch(url, {"name": "B"}).json()

    assert (refused.status_code, refused.json()["file"]) == (400, "A")
    assert (renamed["name"], renamed["text"]) == ("B", "afresh: all")
    assert (api.delete(url).status_code, api.get(url).status_code) == (204, 404)
