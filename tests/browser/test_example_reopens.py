from playwright.sync_api import expect

from tests.support.browser import sign_in, watched_page
from tests.support.editor import shown_text, type_into


def test_an_example_reopens_with_its_problem_beside_a_draft(browser, console):
    console.add_user("reopener", "editor")
    with watched_page(browser, console.url) as page:
        sign_in(page, console, "reopener")
        config = page.get_by_label("volcano-scheduler.yaml")
        page.get_by_role("button", name="Open the example").first.click()
        page.locator("#picture[aria-busy=false] .totals").wait_for()
        shipped, first = shown_text(config), page.url.partition("?")[0]
        type_into(config, f"{shipped}# mine\n")
        expect(page.locator("[data-diff]").first).to_contain_text("# mine")

        page.goto("/")
        page.get_by_role("button", name="Open the example").first.click()

        expect(config).to_have_value(shipped)
        expect(page.locator(".subtitle")).to_contain_text("Have bin packing count")
        page.goto(first)
        expect(config).to_have_value(f"{shipped}# mine\n")
