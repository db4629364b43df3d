"""Searching, filtering, sorting and paging a list keep each other's settings, on a desktop and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.support import samples

PODS = 120


@pytest.fixture(scope="module")
def placements_url(console):
    """Two nodes of 50 CPUs take 100 of the pods lab/pod-000 to lab/pod-119, by name."""
    nodes = [samples.node(name, cpu=50) for name in ("a", "b")]
    pods = [samples.pod(f"pod-{number:03}", 1) for number in range(PODS)]
    snapshot = console.api.upload(("dump.json", samples.dump(*nodes, *pods)))
    documents = [{"name": "config.yaml", "text": samples.SPREAD}]
    profile = console.api.create("profiles/", json={"name": "Listed", "documents": documents})
    run = console.api.create("runs/", json={"snapshot": snapshot["id"], "revision": profile["latest"]["id"]})
    return f"/runs/{console.api.ended('runs', run)['id']}/placements/"


@pytest.mark.parametrize("width", [1440, 390])
def test_a_list_is_filtered_sorted_paged_and_searched(tab, placements_url, width):
    tab.set_viewport_size({"width": width, "height": 900})
    tab.goto(placements_url)
    first_pod = tab.locator("tbody th").first

    tab.get_by_label("Show").select_option("placed")
    expect(tab.locator(".pager")).to_contain_text("1 to 50 of 100")
    for order in ("ascending", "descending"):
        tab.get_by_role("link", name="Pod", exact=True).click()
        expect(tab.locator("th[aria-sort]")).to_have_attribute("aria-sort", order)
    expect(first_pod).to_have_text("lab/pod-099")

    tab.get_by_role("link", name="Page 2").click()
    expect(first_pod).to_have_text("lab/pod-049")

    tab.get_by_role("searchbox").fill("pod-01")
    tab.get_by_role("button", name="Search").click()
    expect(first_pod).to_have_text("lab/pod-019")
    expect(tab.locator("[data-table]")).to_contain_text("10 rows")
    assert tab.url.endswith("?sort=-pod&q=pod-01&show=placed")
