"""From a question of capacity to the run that shows it, in Chromium."""

import yaml
from playwright.sync_api import expect

from tests.scheduler.analysis.cases import workload
from tests.support import samples
from tests.support.browser import sign_in, watched_page
from tests.support.builders import kube, node


def test_the_run_with_one_copy_too_many_opens_from_the_answer(browser, start_console):
    console = start_console()
    api = console.add_user("admin", "admin")
    api.upload(("cluster.json", samples.dump(node("a", cpu=7))))
    api.create("profiles/", json={"name": "Stock", "documents": [{"name": "config", "text": kube().documents[0].text}]})

    with watched_page(browser, console.url) as page:
        sign_in(page, console).goto("/studies/capacity/")
        page.get_by_label("Or its manifests").fill(yaml.safe_dump(workload(cpu="2")))
        page.get_by_role("button", name="Ask").click()
        expect(page.locator(".total", has_text="More copies that fit").locator("strong")).to_have_text("3")
        page.locator("tr", has_text="With 4 more copies").get_by_role("button", name="Open the run").click()

        expect(page.locator(".total", has_text="Pods pending").locator("strong")).to_have_text("1")
