import re

from playwright.sync_api import expect


def test_a_new_user_sees_an_examples_trouble_and_proves_its_cure(admin_page):
    admin_page.goto("/")
    card = admin_page.locator(".cards .panel", has_text="Bare pods pile up")

    card.get_by_role("button", name="See the problem").click()
    expect(admin_page.locator(".findings").first).to_contain_text(
        "4 on compute-1, 2 on compute-2, 0 on compute-3", timeout=60_000
    )
    admin_page.get_by_role("button", name="Prove it").first.click()

    expect(admin_page.locator("[data-cure-of='0']")).to_contain_text(
        re.compile(r"proved\s+Most pods placed on one node: 4 before, 2 after"), timeout=60_000
    )


def test_a_trouble_that_no_finding_names_shows_on_the_map(admin_page):
    admin_page.goto("/examples/hot-node/trouble/")
    admin_page.get_by_role("button", name="Run it").click()

    expect(admin_page.locator(".cell", has_text="95")).to_have_count(1)
