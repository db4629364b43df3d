import re
from datetime import UTC, datetime
from html import unescape
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from console.accounts.services import create_token, revoke_token, update_user
from console.audit import services as audit
from console.audit.details import details_of
from console.audit.models import Entry
from console.rollouts.models import ChangeRequest, Citation, Comment
from console.scenarios.services import create_scenario, delete_scenario
from console.studies.kinds.comparison import start_comparison

HOSTILE = "<img src=x onerror=alert(1)>"


def table(site, **query):
    page = site.get(reverse("audit"), query)
    assert page.status_code == 200
    return page.text.partition("<tbody>")[2].partition("</tbody>")[0]


def actions(site, **query):
    return [row.entry.action for row in site.get(reverse("audit"), query).context["rows"]]


def links(html):
    return set(re.findall(r'href="(/[^"]*)"', html))


@pytest.mark.parametrize(
    ("detail", "expected"),
    [
        ({"files": ["a.json", "b.json"]}, {"Files": ["a.json", "b.json"]}),
        ({"name_before": "", "acknowledged": []}, {"Name before": ["none"], "Acknowledged": ["none"]}),
        ({"count": 0, "is_active": False}, {"Count": ["0"], "Active": ["no"]}),
        ({"limits": {"cpu": [1, None]}}, {"Limits": ["Cpu: 1, none"]}),
        (
            {"before": {"role": "editor", "is_active": True}, "after": {"role": "editor", "is_active": False}},
            {"Role": ["editor (unchanged)"], "Active": ["yes → no"]},
        ),
        (["bare"], {"Detail": ["bare"]}),
    ],
)
def test_details_are_words(detail, expected):
    assert {shown.label: shown.lines for shown in details_of(detail)} == expected


def test_a_long_detail_is_whole_folded_and_text(site, admin):
    reason = f"{'Too risky. ' * 400}{HOSTILE} the end"
    audit.record(admin, "change.rejected", admin, reason=reason)

    shown = table(site)

    assert reason in unescape(shown.partition("</summary>")[2])
    assert HOSTILE not in shown


def test_the_actor_and_what_still_exists_are_links_that_open(site, admin, editor, run):
    gone = create_scenario(actor=admin, name="Gone", text="{}")
    gone_url = gone.get_absolute_url()
    delete_scenario(actor=admin, scenario=gone)
    token, _ = create_token(actor=editor, name="theirs")
    revoke_token(actor=admin, token=token)

    found = links(table(site))

    users = {reverse("user", args=[user.pk]) for user in (admin, editor)}
    assert found == users | {row.get_absolute_url() for row in (run, run.snapshot, run.revision.profile)}
    assert gone_url not in found
    assert {site.get(url).status_code for url in found} == {200}
    assert ">deleted<" in table(site, q="Gone")


def test_a_comment_shows_its_words_and_a_citation_leads_to_its_study(site, admin, snapshot, revision):
    change = ChangeRequest.objects.create(revision=revision, cluster_name="Lab", requested_by=admin)
    comment = Comment.objects.create(change=change, author=admin, text="Not before Friday")
    audit.record(admin, "change.commented", change, comment=str(comment.pk))
    urls = []
    # The two have one name.
    for seeds in (2, 3):
        study = start_comparison(actor=admin, snapshot=snapshot, revision=revision, candidate=revision, seeds=seeds)
        Citation.objects.create(change=change, study=study)
        audit.record(admin, "change.cited", change, study=str(study))
        urls.append(study.get_absolute_url())

    shown = table(site, action="change")

    assert "Not before Friday" in shown
    assert re.findall(r'href="(/studies/[^"]*)"', shown) == urls[::-1]
    assert change.get_absolute_url() in links(shown)


def test_an_entry_of_a_kind_that_is_no_more_still_shows(site):
    Entry.objects.create(action="widget.made", subject_kind="widget", subject_id=uuid4(), subject_name="Old")

    assert "Old" in table(site)


def test_filters(site, admin, editor):
    scenario = create_scenario(actor=editor, name="Peak", text="{}")
    update_user(actor=admin, user=editor, role="viewer")
    Entry.objects.create(
        created=datetime(2020, 3, 1, 23, 59, 59, 500, UTC),
        action="user.created",
        subject_kind="user",
        subject_id=admin.pk,
        detail={"reason": 'Zürich "east"'},
    )

    assert actions(site, actor=editor.pk) == actions(site, subject=scenario.pk) == ["scenario.created"]
    assert actions(site, action="user") == ["user.changed", "user.created"]
    assert actions(site, action="user.changed") == actions(site, q="viewer") == ["user.changed"]
    assert actions(site, since="2020-03-01", until="2020-03-01") == ["user.created"]
    assert actions(site, q='Zürich "east"') == ["user.created"]
    assert actions(site, since="2020-03-02", actor=admin.pk) == ["user.changed"]


@pytest.mark.parametrize("query", [{"since": "soon"}, {"subject": "x"}, {"actor": "x"}, {"action": "x"}, {"q": "\0"}])
def test_a_filter_that_cannot_be_read_says_so_and_matches_nothing(site, admin, query):
    audit.record(admin, "user.changed", admin)

    page = site.get(reverse("audit"), query)

    assert "invalid-feedback" in page.text or "alert-danger" in page.text
    assert not page.context["rows"]


def test_more_entries_take_no_more_queries(site, admin, run):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            table(site)
        return len(captured)

    audit.record(admin, "revision.saved", run.revision)
    create_scenario(actor=admin, name="First", text="{}")
    few = queries()
    for number in range(20):
        create_scenario(actor=admin, name=str(number), text="{}")
        audit.record(admin, "revision.saved", run.revision)

    assert queries() == few
