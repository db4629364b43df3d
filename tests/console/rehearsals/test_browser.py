"""The editor and the outcomes in Chromium, against a real server and its workers."""

from playwright.sync_api import expect

from tests.console.rehearsals.shop import SHOP
from tests.support import samples


def test_a_node_failure_is_built_in_the_editor_and_its_outcome_read(admin_page, console):
    page, snapshot = admin_page, console.api.upload(("shop.json", SHOP))
    documents = [{"name": "config.yaml", "text": samples.SPREAD}]
    console.api.create("profiles/", json={"name": "Rehearsed", "documents": documents})

    page.get_by_role("link", name="Scenarios").click()
    page.get_by_role("link", name="Fail or drain nodes").click()
    page.get_by_label("Node or zone").select_option("a")
    page.get_by_label("Event").select_option(label="Fails")
    page.get_by_label("Time").fill("2m")
    page.get_by_role("button", name="Save as a scenario").click()
    expect(page.get_by_role("row", name="At 2m fail a")).to_be_visible()
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label("Snapshot").select_option(snapshot["id"])
    page.get_by_label("Profile and revision").select_option(label="Rehearsed r1")
    page.get_by_role("button", name="Start the run").click()
    page.get_by_role("link", name="See what happened on the way").click()

    # 50 s to notice the failure, and 300 s of toleration.
    expect(page.get_by_role("row", name="lab/web")).to_contain_text("recovered 5m50s", use_inner_text=True)
    expect(page.get_by_role("row", name="lab/db")).to_contain_text("stays Terminating while a is silent")
    expect(page.get_by_role("row", name="lab/notebook")).to_contain_text("lost")
    expect(page.locator("#usage .scatterlayer .trace")).to_have_count(1)
    page.locator("a.bar-placed").first.click()
    expect(page.get_by_role("heading", name="went to")).to_be_visible()
    expect(page.get_by_role("row", name="untolerated taint")).to_be_visible()

    page.goto("/drills/new/")
    page.get_by_label("Snapshot").select_option(snapshot["id"])
    page.get_by_role("button", name="Start the drill").click()
    expect(page.locator("tbody th")).to_have_text(["a", "c", "b", "d"])
