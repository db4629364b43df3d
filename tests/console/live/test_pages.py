"""From connecting to a run on live state, in Chromium, with real workers."""

from playwright.sync_api import expect

from tests.console.live.objects import VOLCANO
from tests.support.browser import sign_in, watched_page


def test_an_admin_connects_imports_and_runs(plane, browser, start_console):
    # With two, the run reaches a worker while its capture is still going on.
    console = start_console("--workers", "2")
    api = console.add_user("admin", "admin")
    with watched_page(browser, console.url) as page:
        sign_in(page, console).get_by_role("link", name="Clusters", exact=True).click()
        page.get_by_role("link", name="Add a cluster").click()
        for name, value in {"name": "Lab", "address": plane.url, "ca": plane.ca, "token": "wrong"}.items():
            page.locator(f"#id_{name}").fill(value)
        page.get_by_role("button", name="Add cluster").click()
        expect(page.get_by_text("refused the credentials")).to_be_visible()
        page.locator("#id_token").fill(plane.reader)
        page.get_by_role("button", name="Add cluster").click()

        page.get_by_text("Show the config").first.click()
        expect(page.locator("pre").first).to_have_text(VOLCANO)
        cluster_url = page.url
        page.get_by_role("button", name="Import as a profile").last.click()
        page.wait_for_url("**/tune/**")
        page.goto(cluster_url)
        page.get_by_role("link", name="Run on live state").click()
        page.get_by_role("button", name="Capture and run").click()
        expect(page.get_by_role("link", name="Placements", exact=True)).to_be_visible()

    (run,), captures = api.get("runs/").json()["results"], api.get("snapshots/").json()["results"]
    assert (run["snapshot"], len(captures)) == (captures[0]["id"], 2)
    assert run["summary"]["placed"] + run["summary"]["pending"] == 2
