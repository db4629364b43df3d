"""Snapshots, profiles and scenarios, from their forms."""

import pytest
from django.urls import reverse

import scheduler
from console.profiles.models import Profile
from console.profiles.services import save_revision
from console.scenarios.models import Scenario
from console.scenarios.steps import steps
from scheduler.model.nodes import Usage
from scheduler.scenario.schema import Clone, NodeCopies
from tests.support import samples
from tests.support.inprocess import work_off


def stored_plan():
    return scheduler.read_scenario(Scenario.objects.get().text)


def test_a_malformed_dump_names_its_file_and_place(site):
    url = site.post(reverse("snapshot-new"), {"uploads": samples.file(b"kind: Node\nmetadata: [\n", "bad.yaml")}).url
    assert "Waiting for a worker" in site.get(url).text
    work_off()

    text = " ".join(site.get(url).text.split())

    assert "<dd> bad.yaml </dd>" in text
    assert "<dt>Place</dt> <dd> line" in text


def test_a_malformed_config_stays_in_the_form(site):
    response = site.post(reverse("profile-new"), {"name": "Mine", "text": "actions: allocate\r\ntiers: [oops\r\n"})

    assert response.context["form"].non_field_errors()[0].startswith("config.yaml: line ")
    assert "tiers: [oops" in response.text
    assert not Profile.objects.exists()


def test_a_config_downloads_as_it_came(site):
    content = samples.SPREAD.replace("\n", "\r\n").encode()
    site.post(reverse("profile-new"), {"name": "Mine", "uploads": samples.file(content, "ours.yaml")})

    response = site.get(reverse("revision-download", args=[Profile.objects.get().pk, 1]))

    assert (response.content, response["Content-Disposition"]) == (content, 'attachment; filename="ours.yaml"')


def test_every_default_on_offer_makes_a_profile(site):
    url = reverse("profile-default")
    offered = [value for _, group in site.get(url).context["form"].fields["default"].choices for value, _ in group]

    for value in offered:
        assert site.post(url, {"name": value, "default": value}, follow=True).context["profile"].name == value
    assert set(Profile.objects.values_list("scheduler", flat=True)) == {"volcano", "kube-scheduler", "yunikorn"}


def test_history_shows_what_a_revision_changed(site, admin, revision):
    save_revision(actor=admin, profile=revision.profile, setup=samples.setup(samples.PACK))

    text = site.get(reverse("profile-history", args=[revision.profile_id])).text

    assert '"diff-removed">-        type: LeastAllocated' in text
    assert '"diff-added">+        type: MostAllocated' in text


def test_a_config_in_a_snapshot_is_imported_with_one_click(site, admin):
    config = "actions: allocate\ntiers:\n- plugins:\n  - name: binpack\n"
    metadata = {"name": "volcano-scheduler-configmap", "namespace": "volcano-system"}
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {"volcano-scheduler.conf": config},
    }
    snapshot = samples.read_snapshot(admin, samples.dump(samples.node("a"), config_map))

    response = site.post(reverse("snapshot-import", args=[snapshot.pk, 0]))

    profile = Profile.objects.get()
    assert response.url == reverse("tune", args=[profile.pk], query={"snapshot": snapshot.pk})
    assert "name: binpack" in profile.latest.setup.documents[0].text


@pytest.mark.parametrize(
    ("step", "form", "expected"),
    [
        ("clone", {"workload": "lab/old", "copies": 2}, {"clone": (Clone("lab/old", 2),)}),
        ("afresh", {"everything": "on"}, {"afresh": "all"}),
        ("afresh", {"workloads": ["lab/old"]}, {"afresh": ("lab/old",)}),
        ("add-nodes", {"like": "a", "count": 3}, {"add_nodes": (NodeCopies("a", 3),)}),
        ("remove-nodes", {"nodes": ["a", "b"]}, {"remove_nodes": ("a", "b")}),
        ("usage", {"nodes": ["b"], "cpu": 90, "memory": 7}, {"usage": {"b": Usage(0.9, 0.07)}}),
    ],
)
def test_a_step_is_added_and_removed_without_yaml(site, snapshot, step, form, expected):
    site.post(reverse("scenario-begin", args=[step]), form)
    assert stored_plan() == scheduler.Scenario(**expected)

    while rest := list(steps(stored_plan())):
        assert site.post(reverse("scenario-remove", args=[Scenario.objects.get().pk]), {"step": rest[0].key}).url
        assert len(list(steps(stored_plan()))) == len(rest) - 1


WORKLOAD = {"name": "web", "namespace": "lab", "kind": "Deployment", "replicas": 3, "gpus": 0, "memory": "1Gi"}


def test_the_short_form_returns_to_the_page_that_sent_the_user(site):
    response = site.post(reverse("scenario-begin", args=["workload"], query={"next": "/tune/?seed=4"}), WORKLOAD)

    assert response.url == f"/tune/?seed=4&scenario={Scenario.objects.get().pk}"
    assert stored_plan().add[0]["spec"]["replicas"] == 3


def test_the_short_form_names_the_field_at_fault(site):
    response = site.post(reverse("scenario-begin", args=["workload"]), WORKLOAD | {"memory": "4 gigs"})

    assert list(response.context["form"].errors) == ["memory"]
    assert 'value="4 gigs"' in response.text


@pytest.mark.parametrize("elsewhere", ["https://example.org/", "//example.org/"])
def test_a_form_never_returns_to_another_site(site, elsewhere):
    assert site.post(reverse("scenario-afresh"), {"next": elsewhere}).url == Scenario.objects.get().get_absolute_url()


def test_pasted_manifests_are_added(site):
    site.post(reverse("scenario-begin", args=["manifests"]), {"text": samples.dump(samples.pod("new", 1)).decode()})

    assert Scenario.objects.get().name == "Add: Pod lab/new"


def test_a_scenario_is_imported_and_exported(site):
    site.post(reverse("scenario-new"), {"name": "Fewer", "file": samples.file(b"remove_nodes: [a]\n", "fewer.yaml")})

    exported = site.get(reverse("scenario-download", args=[Scenario.objects.get().pk]))

    assert scheduler.read_scenario(exported.text) == scheduler.Scenario(remove_nodes=("a",))
