"""Pages write to a cluster, and approve, only what their user was shown."""

import html
import re

import pytest
from django.urls import reverse

from console.rollouts import reviews
from console.rollouts.models import Rollout
from tests.console.rollouts.objects import KEY, PACKING, VOLCANO, VOLCANO_MAP
from tests.support.inprocess import work_off


@pytest.fixture
def browsing(client, team):
    client.force_login(team.approver, "django.contrib.auth.backends.ModelBackend")
    return client


def hidden(page, name):
    return {name: re.search(rf'name="{name}" value="(\w+)"', page.text)[1]}


def test_a_rollback_shows_the_way_back_and_waits_for_a_confirmation(team, browsing, plane, relay):
    change = team.approved()
    team.roll_out(change)
    url = reverse("change-roll-back", args=[change.pk])

    question = html.unescape(
        re.search(r'data-confirm="(Roll back.*?)"', browsing.get(change.get_absolute_url()).text, re.S)[1]
    )
    asking = browsing.post(url)

    assert f"on Lab ({relay.url})" in question
    assert "\n-      binpack.weight: 10\n+      binpack.weight: 1\n" in question
    assert ("What is written to Lab" in asking.text, Rollout.objects.count()) == (True, 1)
    browsing.post(url, hidden(asking, "confirmed"))
    work_off()
    assert plane.get(VOLCANO_MAP)["data"][KEY] == VOLCANO


def test_a_confirmation_holds_for_one_state_and_direction(team, browsing, plane):
    change = team.approved()
    earlier = hidden(browsing.get(reverse("change-roll-out", args=[change.pk])), "confirmed")
    team.roll_out(change)

    refused = browsing.post(reverse("change-roll-back", args=[change.pk]), earlier, follow=True)

    assert ("Nothing was written" in refused.text, Rollout.objects.count()) == (True, 1)


def test_an_approval_of_other_evidence_is_refused_and_keeps_the_comment(team, browsing):
    change, other = team.request(), team.request(f"{PACKING}# another\n")
    url = reverse("change-review", args=[change.pk])
    form = {"verdict": "approve", "text": "Fine", "acknowledged": [point.id for point in reviews.concerns(change)]}

    refused = browsing.post(url, form | hidden(browsing.get(other.get_absolute_url()), "seen"))

    assert ("The evidence has changed" in refused.text, "Fine</textarea>" in refused.text) == (True, True)
    browsing.post(url, form | hidden(refused, "seen"))
    assert team.done(change).stage == "approved"
