import msgspec
import pytest
from django.urls import reverse

from console.profiles.services import save_revision
from console.runs.models import Run
from tests.support import samples
from tests.support.inprocess import work_off


@pytest.fixture
def move(site, snapshot, revision):
    def send(text, **more):
        setup = msgspec.to_builtins(samples.setup(text))
        body = {"page": "one", "revision": 1, "snapshot": snapshot.pk, "setup": setup, **more}
        return site.post(reverse("tune-move", args=[revision.profile_id]), body, "application/json").json()

    return send


def test_a_preview_is_shown_against_the_saved_revision(site, move):
    answer = move(samples.PACK)
    work_off()

    context = site.get(answer["picture"], {"measure": "cpu"}).context

    assert [(each.pod, each.before, each.after) for each in context["moves"]] == [
        ("lab/large", None, "b"),
        ("lab/small", "b", "a"),
    ]
    assert [side["texts"] for side in context["map"]["sides"]] == [["2 of 8", "2 of 8"], ["4 of 8", "8 of 8"]]
    assert ("cpu", 4 / 16, 12 / 16) in context["shares"]


def test_a_refused_text_names_its_line_and_starts_nothing(move):
    assert move(samples.SPREAD + "  oops: [")["error"].startswith("config.yaml: line ")
    assert not Run.objects.exists()


def test_a_link_with_a_draft_opens_that_draft(site, move, snapshot, revision):
    query = {"snapshot": snapshot.pk, "draft": move(samples.PACK)["preview"]}
    url = reverse("tune", args=[revision.profile_id])
    assert site.get(url, query).context["state"]["setup"]["documents"][0]["text"] == samples.PACK

    Run.objects.all().delete()

    assert "draft has expired" in site.get(url, query).text


def test_a_link_to_a_deleted_snapshot_falls_back(site, snapshot, revision):
    response = site.get(reverse("tune", args=[revision.profile_id]), {"snapshot": revision.pk}, follow=True)

    assert response.context["snapshot"] == snapshot
    assert "snapshot cannot be found" in response.text


def test_saving_over_a_colleagues_revision_is_refused_once(site, editor, revision):
    save_revision(actor=editor, profile=revision.profile, setup=samples.setup(samples.SPREAD + "# theirs\n"))
    url, setup = reverse("tune-save", args=[revision.profile_id]), msgspec.to_builtins(samples.setup(samples.PACK))

    refusal = site.post(url, {"base": 1, "setup": setup}, "application/json").json()

    assert refusal["error"].startswith("editor has saved revision 2")
    assert site.post(url, {"base": refusal["base"], "setup": setup}, "application/json").json() == {"revision": 3}
