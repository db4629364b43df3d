"""From the stock config to a change request, in Chromium, with real workers and a real API server."""

import gzip
import json

import pytest
from playwright.sync_api import expect

from tests.console.rollouts import objects
from tests.scheduler.analysis.cases import SCATTER
from tests.support.browser import sign_in, watched_page
from tests.support.plane import running_plane


@pytest.fixture
def own_console(start_console):
    console = start_console("--workers", "2")
    console.api = console.add_user("admin", "admin")
    return console


def live_objects(stock):
    """The recorded cluster as it could be applied, with a Volcano that runs the stock config."""
    items = json.loads(gzip.decompress((SCATTER / "snapshot.json.gz").read_bytes()))["items"]
    for kind in ("Namespace", "Node", "Queue", "PodGroup", "Pod"):
        for item in (item for item in items if item["kind"] == kind):
            meta = item["metadata"]
            kept = {key: meta[key] for key in ("name", "namespace", "labels", "annotations") if key in meta}
            yield item | {"metadata": kept}
    yield objects.config_map(objects.VOLCANO_MAP, {objects.KEY: stock})
    # Volcano's own pod has no node here. It is kube-scheduler's to place, so Volcano's runs leave it out.
    volcano = objects.volcano_pod()
    volcano["spec"]["schedulerName"] = "default-scheduler"
    yield volcano


@pytest.mark.control_plane
def test_a_search_places_every_pod_and_its_result_becomes_a_change_request(browser, own_console):
    api, stock = own_console.api, (SCATTER / "config.yaml").read_text()
    api.upload(("scatter.json.gz", (SCATTER / "snapshot.json.gz").read_bytes()))
    profile = api.create("profiles/", json={"name": "Stock", "documents": [{"name": objects.KEY, "text": stock}]})

    with watched_page(browser, own_console.url) as page:
        sign_in(page, own_console).goto(f"/profiles/{profile['id']}/studies/")
        page.get_by_role("link", name="Search the weights").click()
        page.get_by_label("Objective", exact=True).select_option("pods_pending")
        page.get_by_label("Trials").fill("6")
        page.get_by_role("button", name="Search").click()

        expect(page.locator("#proposal")).to_contain_text("Pods pending: 3 before, 0 after", timeout=180_000)
        expect(page.locator("#proposal .diff-added").last).to_contain_text("binpack.weight")
        expect(page.locator("svg[role=img] .dot-best")).to_have_count(1)

        with running_plane() as plane:
            token = plane.grant()
            plane.serve("Queue", "PodGroup")
            plane.apply(*live_objects(stock))
            api.create("clusters/", json={"name": "Lab", "address": plane.url, "ca": plane.ca, "token": token})
            page.get_by_role("button", name="Save, and request the change").click()
            page.get_by_role("button", name="Request the change", exact=True).click()
            pending = page.locator(".total", has_text="Pods pending")
            expect(pending.locator("strong")).to_have_text("0")

        expect(pending).to_contain_text("3")
        expect(page.locator(".diff-added", has_text="binpack.weight")).to_be_visible()
