"""Follows every link, as each kind of user would, without a browser. tests/walk submits the forms in one."""

import html
import re

import pytest
from django.urls import reverse

from console.clusters.services import rename_snapshot
from console.examples.catalogue import examples
from console.examples.services import install_example
from console.profiles.services import update_profile
from console.runs.services import start_run
from console.runs.views import tabs
from console.scenarios.services import create_scenario
from tests.support.inprocess import work_off

HOSTILE = "<img src=x onerror=alert(1)>\"'</script>"
LINK = re.compile(r'<a [^>]*href="([/?][^"]*)"')
SORT_LINK = re.compile(r'<a class="sort" href="[^"]*sort=-?(\w+)')


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(tabs, "EXPLANATION_WAIT_SECONDS", 0)


def crawl(client):
    """Responses by URL. Of the links that differ only in their query's values, one is followed."""
    seen, responses, waiting = set(), {}, ["/"]
    while waiting:
        url = waiting.pop()
        shape = re.sub(r"=[^&]*", "", url)
        if shape in seen or url.startswith("/api/"):
            continue
        seen.add(shape)
        if 'id="progress"' in (response := client.get(url, follow=True)).text:
            work_off()
            response = client.get(url)
        responses[url] = response
        check_table(client, url, response)
        links = map(html.unescape, LINK.findall(response.text))
        links = (link for link in links if "sort=" not in link)
        waiting += [url.partition("?")[0] + link if link.startswith("?") else link for link in links]
    return responses


def check_table(client, url, response):
    """Every sortable column of a page's table has a heading, and can be sorted. The table can be searched."""
    table = response.context and response.context.get("table")
    if not table or not table.page or table.order:
        return
    assert set(SORT_LINK.findall(response.text)) == set(table.sort), url
    for key in table.sort:
        assert 'aria-sort="descending"' in client.get(table.url(sort=f"-{key}")).text, url
    if table.search:
        assert "Nothing matches" in client.get(table.url(q="no-such-thing")).text, url


def broken(responses):
    return {url: response.status_code for url, response in responses.items() if response.status_code != 200}


@pytest.mark.parametrize("role", ["viewer", "editor"])
def test_no_link_of_an_empty_console_is_a_dead_end(client, request, role):
    client.force_login(request.getfixturevalue(role), "django.contrib.auth.backends.ModelBackend")

    assert broken(crawl(client)) == {}


@pytest.mark.parametrize(
    ("slug", "role"),
    [
        ("gpu-cluster", "viewer"),
        ("ascend-job", "viewer"),
        *(pytest.param(slug, "admin", marks=pytest.mark.slow) for slug in examples()),
    ],
)
def test_no_link_of_an_example_is_a_dead_end(client, request, editor, role, slug):
    snapshot, profile, scenario = install_example(actor=editor, slug=slug)
    run = start_run(actor=editor, snapshot=snapshot, revision=profile.latest, scenario=scenario)
    client.force_login(request.getfixturevalue(role), "django.contrib.auth.backends.ModelBackend")

    responses = crawl(client)

    assert broken(responses) == {}
    assert reverse("run-findings", args=[run.pk]) in responses


def test_hostile_names_stay_text(site, admin, run):
    rename_snapshot(actor=admin, snapshot=run.snapshot, name=HOSTILE)
    update_profile(actor=admin, profile=run.revision.profile, name=HOSTILE, description=HOSTILE)
    create_scenario(actor=admin, name=HOSTILE, text=f"remove_nodes:\n- {HOSTILE}", description=HOSTILE)

    responses = crawl(site)

    pages = {url: response.text for url, response in responses.items() if "html" in response["Content-Type"]}
    assert broken(responses) == {}
    assert [url for url, text in pages.items() if "<img src=x" in text] == []
    assert "&lt;img src=x" in pages[run.get_absolute_url()]
    header = responses[reverse("run-download", args=[run.pk])]["Content-Disposition"]
    assert re.fullmatch(r'attachment; filename="([^"\\/]|\\")*"', header)


def test_pages_need_a_sign_in(client, run):
    assert client.get(run.get_absolute_url()).url.startswith(reverse("login"))


def test_a_wrong_link_has_a_way_home(site):
    response = site.get("/runs/00000000-0000-0000-0000-000000000000/")

    assert response.status_code == 404
    assert "Go to the home page" in response.text


def test_the_api_reference_has_the_navigation_or_a_way_to_it(site):
    assert 'aria-label="Sections"' in site.get(reverse("api:docs")).text

    site.logout()

    text = site.get(reverse("api:docs")).text
    assert "Sign in to Weighbridge" in text
    assert 'id="swagger-ui"' in text
