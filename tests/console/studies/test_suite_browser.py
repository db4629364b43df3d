from playwright.sync_api import expect

from tests.support import samples


def test_a_suite_is_made_and_edited_in_two_tabs_without_loss(admin_page, console):
    page, api = admin_page, console.api
    for name in ("Weekday", "Weekend"):
        api.post("scenarios/", json={"name": name, "text": "{}"}).raise_for_status()
    body = {"name": "With suites", "documents": [{"name": "config.yaml", "text": samples.SPREAD}]}
    page.goto(f"/profiles/{api.post('profiles/', json=body).json()['id']}/studies/")
    page.get_by_role("link", name="New suite").click()
    page.get_by_label("Name", exact=True).fill("Nightly")
    page.get_by_label("Weekday").check()
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Edit").click()

    other = page.context.new_page()
    other.goto(page.url)
    other.get_by_label("Weekend").check()
    other.get_by_role("button", name="Save").click()
    expect(other.get_by_role("link", name="Weekend")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("Weekly")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("[data-conflict]")).to_contain_text("Weekday, Weekend")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("Weekly")
    expect(page.locator(".names a")).to_have_text(["Weekday", "Weekend"])
