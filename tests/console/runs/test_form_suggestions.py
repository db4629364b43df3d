"""A form begins with things that belong together, not with the newest of each."""

import pytest
from django.urls import reverse

from console.profiles.services import create_profile, save_revision
from console.runs.services import start_run
from console.scenarios.services import create_scenario
from tests.support import samples


@pytest.fixture
def scenario(admin, snapshot, revision):
    """The revision ran on it, and then another snapshot and another profile were added."""
    made = create_scenario(actor=admin, name="Afresh", text="afresh: all")
    start_run(actor=admin, snapshot=snapshot, revision=revision, scenario=made)
    samples.read_snapshot(admin)
    create_profile(actor=admin, name="Stranger", setup=samples.setup(samples.PACK))
    return made


def initial(site, route, **query):
    return {name: str(value) for name, value in site.get(reverse(route), query).context["form"].initial.items()}


@pytest.mark.parametrize("route", ["run-new", "study-compare", "study-search", "study-capacity"])
def test_a_revision_brings_what_its_profile_last_ran_on(site, snapshot, revision, scenario, route):
    shown = initial(site, route, revision=revision.pk)

    assert (shown["snapshot"], shown["scenario"]) == (str(snapshot.pk), str(scenario.pk))


def test_a_snapshot_brings_the_profile_that_last_ran_on_it(site, snapshot, revision, scenario):
    shown = initial(site, "run-new", snapshot=snapshot.pk)

    assert shown == {"snapshot": str(snapshot.pk), "revision": str(revision.pk)}


def test_a_comparison_begins_with_the_last_two_revisions(site, admin, revision, scenario):
    second = save_revision(actor=admin, profile=revision.profile, setup=samples.setup(samples.PACK))

    shown = initial(site, "study-compare")

    assert (shown["revision"], shown["candidate"]) == (str(revision.pk), str(second.pk))


def test_a_mangled_link_suggests_nothing(site, scenario):
    assert initial(site, "run-new", revision="nonsense") == {"revision": "nonsense"}
