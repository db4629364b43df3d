"""The tuning page's requests, as its script sends them."""

import msgspec
import pytest
from django.test import Client
from django.urls import reverse

from console.accounts.models import Role
from console.drafts.models import Draft
from console.profiles.services import save_revision
from console.runs.models import Run
from console.scenarios.services import create_scenario
from tests.support import samples
from tests.support.inprocess import work_off

VOLCANO = """\
actions: enqueue, allocate
tiers:
- plugins:
  - name: gang
- plugins:
  - name: predicates
  - name: proportion
  - name: nodeorder
    arguments:
      leastrequested.weight: 1
      mostrequested.weight: 0
  - name: binpack
"""


class Tab:
    """An open tuning page."""

    def __init__(self, client, profile, **query):
        self.client, self.profile = client, profile
        self.response = client.get(reverse("tune", args=[profile.pk]), query, follow=True)
        self.opening = self.response.context["opening"]
        self.known = self.opening["known"]
        self.inputs = {name: (row := self.response.context[name]) and row.pk for name in ("snapshot", "scenario")}

    @property
    def text(self):
        return self.known["setup"]["documents"][0]["text"]

    def post(self, route, **body):
        url = reverse(route, args=[self.profile.pk])
        return self.client.post(url, {"known": self.known, **body}, "application/json").json()

    def move(self, *steps, **more):
        answer = self.post("tune-move", page=self.opening["page"], steps=steps, **self.inputs, **more)
        self.known = answer.get("state", self.known)
        return answer

    def rewrite(self, text):
        before = self.known["setup"]
        return {
            "type": "rewrite",
            "before": before,
            "after": before | {"documents": [{"name": "config.yaml", "text": text}]},
        }

    def type(self, text):
        return self.move(self.rewrite(text))

    def set(self, control, value, **more):
        return self.move(change(control, value), **more)

    def save(self, **more):
        return self.post("tune-save", **more)


def change(control, value):
    return {"type": "change", "control": control, "value": value}


def signed_in(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def text_of(revision):
    return revision.setup.documents[0].text


@pytest.fixture
def tab(site, snapshot, revision):
    return Tab(site, revision.profile)


@pytest.fixture
def volcano(admin, snapshot):
    return samples.first_revision(admin, VOLCANO).profile


def colleague_saves(editor, profile, text):
    return save_revision(actor=editor, profile=profile, setup=samples.setup(text), base=profile.latest)


def test_a_preview_is_shown_against_the_saved_revision(site, tab):
    answer = tab.type(samples.PACK)
    work_off()

    context = site.get(answer["picture"], {"measure": "cpu"}).context

    assert [(move.pod, move.before, move.after) for move in context["moves"]] == [
        ("lab/large", None, "b"),
        ("lab/small", "b", "a"),
    ]
    assert [side["texts"] for side in context["map"]["sides"]] == [["2 of 8", "2 of 8"], ["4 of 8", "8 of 8"]]
    assert ("cpu", 4 / 16, 12 / 16) in context["shares"]


@pytest.mark.parametrize("ending", ["oops: a: b", "# \0"])
def test_a_refused_text_is_kept_names_its_line_and_starts_nothing(site, tab, ending):
    error = tab.type(samples.SPREAD + ending)["error"]

    assert (error["file"], error["line"]) == ("config.yaml", 12)
    assert not Run.objects.exists()
    assert Tab(site, tab.profile).text == samples.SPREAD + ending


def test_a_draft_outlives_its_previews_its_scenario_and_its_snapshot(admin, site, snapshot, revision):
    scenario = create_scenario(actor=admin, name="Afresh", text="afresh: all")
    tab = Tab(site, revision.profile, snapshot=snapshot.pk, scenario=scenario.pk)
    tab.move(tab.rewrite(samples.PACK), {"type": "message", "text": "Pack"})
    Run.objects.all().delete()
    assert Tab(signed_in(admin), tab.profile).inputs == tab.inputs

    scenario.delete()
    assert "scenario has been deleted" in tab.move()["no_picture"]
    assert Tab(site, tab.profile, **tab.inputs).text == samples.PACK
    snapshot.delete()
    assert "snapshot has been deleted" in tab.type(samples.PACK + "# more\n")["no_picture"]

    assert Tab(signed_in(admin), tab.profile).save() == {"revision": 2}
    assert (text_of(tab.profile.latest), tab.profile.latest.message) == (samples.PACK + "# more\n", "Pack")
    assert not Draft.objects.exists()


def test_only_its_owner_sees_a_draft(admin, editor, site, tab):
    picture = tab.type(samples.PACK + "# hunter2\n")["picture"]
    preview, colleague = Run.objects.get(), signed_in(editor)
    pages = [reverse("profiles"), reverse("profile-history", args=[tab.profile.pk])]

    assert all("Unsaved draft" in site.get(url).text for url in pages)
    assert not any("Unsaved draft" in colleague.get(url).text for url in pages)
    assert "hunter2" not in Tab(colleague, tab.profile, draft=preview.pk).response.text
    assert colleague.get(picture).status_code == 404

    admin.role = Role.VIEWER
    admin.save()
    assert not any("Unsaved draft" in site.get(url).text for url in pages)
    assert site.get(reverse("tune", args=[tab.profile.pk])).status_code == site.get(picture).status_code == 403


def test_a_link_is_offered_beside_a_draft_and_opened_without_one(admin, site, tab):
    tab.type(samples.PACK)
    preview = Run.objects.get()
    assert Tab(site, tab.profile, draft=preview.pk).opening["offered"] is None
    tab.type(samples.PACK + "# later\n")

    linked = Tab(site, tab.profile, draft=preview.pk)
    assert linked.text == samples.PACK + "# later\n"
    assert linked.opening["offered"]["setup"] == msgspec.to_builtins(preview.setup)

    tab.move({"type": "replace"})
    assert Tab(site, tab.profile, draft=preview.pk).opening["linked"] == linked.opening["offered"]

    save_revision(actor=admin, profile=tab.profile, setup=preview.setup)
    assert Tab(site, tab.profile, draft=preview.pk, revision=1).known["revision"] == 2

    Run.objects.all().delete()
    assert "preview has expired" in Tab(site, tab.profile, draft=preview.pk).response.text


def test_a_link_to_a_deleted_snapshot_falls_back(site, snapshot, revision):
    response = site.get(reverse("tune", args=[revision.profile_id]), {"snapshot": revision.pk}, follow=True)

    assert response.context["snapshot"] == snapshot
    assert "snapshot cannot be found" in response.text


def test_a_stale_draft_is_refused_until_it_names_the_revision_to_overwrite(site, editor, tab):
    tab.type(samples.PACK)
    colleague_saves(editor, tab.profile, samples.SPREAD + "# theirs\n")
    reloaded = Tab(site, tab.profile)

    assert ["editor has saved revision 2" in reloaded.save()["error"] for _ in range(2)] == [True, True]
    assert "-# theirs" in reloaded.move()["parts"]["review"]
    colleague_saves(editor, tab.profile, samples.SPREAD + "# theirs again\n")
    assert "editor has saved revision 3" in reloaded.save(over=2)["error"]
    assert reloaded.save(over=3) == reloaded.save(over=3) == {"revision": 4}
    assert text_of(tab.profile.latest) == samples.PACK


@pytest.mark.parametrize(
    ("control", "theirs", "kept", "overlaps"),
    [
        pytest.param(
            "nodeorder.leastrequested.weight",
            VOLCANO.replace("mostrequested.weight: 0", "mostrequested.weight: 3"),
            "mostrequested.weight: 3",
            False,
            id="the-next-line",
        ),
        pytest.param(
            "binpack.weight",
            VOLCANO + "    arguments:\n      binpack.cpu: 3  # theirs\n",
            "binpack.cpu: 3  # theirs",
            False,
            id="both-add-arguments",
        ),
        pytest.param(
            "nodeorder.leastrequested.weight",
            "# theirs\n" + VOLCANO.replace("leastrequested.weight: 1", "leastrequested.weight: 3"),
            "# theirs",
            True,
            id="the-same-control",
        ),
        pytest.param(
            "binpack.weight",
            VOLCANO.replace("  - name: binpack\n", "  - arguments: {binpack.weight: 3}\n    name: binpack\n"),
            "name: binpack",
            True,
            id="the-same-control-on-another-line",
        ),
    ],
)
def test_a_draft_is_carried_onto_a_colleagues_revision(site, editor, volcano, control, theirs, kept, overlaps):
    tab = Tab(site, volcano)
    tab.set(control, 7)
    colleague_saves(editor, volcano, theirs)

    assert ("Your changes overlap" in tab.move()["parts"]["review"]) == overlaps
    tab.move({"type": "carry", "onto": 2})

    assert tab.save() == {"revision": 3}
    text = text_of(volcano.latest)
    assert kept in text
    key = control.removeprefix("nodeorder.")
    assert f"{key}: 7" in text
    assert text.count(key) == 1


def test_two_tabs_add_to_one_draft_and_ask_where_they_overlap(site, volcano):
    first, other = Tab(site, volcano), Tab(site, volcano)
    first.set("binpack.weight", 7)

    assert other.set("binpack.cpu", 3)["has_others_edits"]
    assert "binpack.weight: 7" in other.text
    assert "another tab" in first.save()["error"]

    other.set("binpack.weight", 8)
    assert "binpack.weight: 8" in first.set("binpack.weight", 9)["other_tab"]
    assert "other_tab" in first.move({"type": "replace"})
    assert Tab(site, volcano).text == other.text

    first.set("binpack.weight", 9, overwrite=True)
    assert Tab(site, volcano).text == other.text.replace("weight: 8", "weight: 9")


def test_a_tab_goes_on_from_the_revision_that_another_saved(site, volcano):
    first = Tab(site, volcano)
    first.set("nodeorder.leastrequested.weight", 7)
    Tab(site, volcano).save()

    first.set("nodeorder.mostrequested.weight", 3)

    assert first.known["revision"] == 2
    assert first.text == VOLCANO.replace("weight: 1", "weight: 7").replace("weight: 0", "weight: 3")


def test_a_move_whose_answer_was_lost_acts_once(site, volcano):
    tab, unanswered = Tab(site, volcano), Tab(site, volcano)
    steps = [tab.rewrite(VOLCANO + "# mine\n"), change("binpack.weight", 7)]
    tab.move(*steps)

    assert not unanswered.move(*steps)["has_others_edits"]
    assert unanswered.known == tab.known


def test_text_typed_before_a_sliders_answer_keeps_both(site, volcano):
    tab = Tab(site, volcano)
    typed = tab.rewrite(VOLCANO + "  - name: drf\n")
    tab.set("binpack.weight", 7)

    tab.move(typed)

    assert tab.text == VOLCANO + "    arguments:\n      binpack.weight: 7\n  - name: drf\n"


def test_a_refused_value_stays_until_its_control_is_changed_otherwise(site, volcano):
    tab = Tab(site, volcano)

    tab.move(change("nodeorder.leastrequested.weight", "1.5"), change("nodeorder.mostrequested.weight", 3))
    assert tab.text == VOLCANO.replace("weight: 0", "weight: 3")
    assert tab.save() == {"revision": 2}

    tab = Tab(site, volcano)
    assert 'value="1.5"' in tab.move()["controls"]
    assert "expected a whole number" in tab.known["entries"]["nodeorder.leastrequested.weight"]["error"]
    tab.type(tab.text.replace("weight: 1", "weight: 8"))
    assert tab.known["entries"] == {}
    assert "leastrequested.weight: 8" in tab.text


def test_a_value_that_is_being_typed_is_kept_and_takes_effect_later(site, volcano):
    tab = Tab(site, volcano)

    tab.set("nodeorder.leastrequested.weight", "6", typing="nodeorder.leastrequested.weight")
    assert tab.text == VOLCANO

    reloaded = Tab(site, volcano)
    reloaded.move()
    assert reloaded.text == VOLCANO.replace("weight: 1", "weight: 6")


def test_a_control_that_is_moved_while_the_text_is_broken_waits_for_it(site, volcano):
    tab = Tab(site, volcano)

    tab.move(tab.rewrite(VOLCANO + "oops: ["), change("nodeorder.leastrequested.weight", 7))
    tab.type(VOLCANO)

    assert tab.text == VOLCANO.replace("weight: 1", "weight: 7")


def test_moving_back_leaves_no_draft_and_a_plugin_keeps_its_edited_arguments(site, volcano):
    tab = Tab(site, volcano)
    tab.set("binpack.weight", 7)
    assert not tab.set("binpack.weight", 1)["is_changed"]
    assert "Unsaved draft" not in site.get(volcano.get_absolute_url()).text

    tab.set("nodeorder.leastrequested.weight", 7)
    tab.set("plugins.nodeorder", False)
    assert "nodeorder" not in tab.text
    reloaded = Tab(site, volcano)
    reloaded.set("plugins.nodeorder", True)

    assert reloaded.text == VOLCANO.replace("weight: 1", "weight: 7")


def test_a_link_with_a_scenario_alone_suggests_that_scenarios_snapshot(admin, site, snapshot, revision):
    scenario = create_scenario(actor=admin, name="Afresh", text="afresh: all", snapshot=snapshot)
    samples.read_snapshot(admin, samples.dump(samples.node("newer")))

    form = site.get(reverse("run-new"), {"scenario": scenario.pk}).context["form"]

    assert form["snapshot"].value() == snapshot.pk
