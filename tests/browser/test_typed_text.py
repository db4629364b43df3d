"""What is typed in a form is kept until it is saved or thrown away."""

import pytest
from playwright.sync_api import expect

from tests.support import samples
from tests.support.browser import sign_in
from tests.support.editor import shown_text, type_into

NEW = "/profiles/new/"
STORED = "JSON.stringify([localStorage, sessionStorage])"


def drafts_number(page, number):
    page.wait_for_function(f"() => Object.keys(localStorage).filter(key => key.includes(':draft ')).length == {number}")


def name_box(page):
    return page.get_by_label("Name", exact=True)


def restored(page):
    return page.locator("[data-notice=restored]")


def begin(page, name, drafts=1):
    page.goto(NEW)
    name_box(page).fill(name)
    drafts_number(page, drafts)
    return page


def expect_blank(page):
    page.goto(NEW, wait_until="networkidle")
    expect(name_box(page)).to_have_value("")
    expect(restored(page)).to_have_count(0)


@pytest.fixture
def profile(console):
    documents = [{"name": "config.yaml", "text": samples.SPREAD}]
    return console.api.create("profiles/", json={"name": "Before", "documents": documents})


def test_text_survives_a_reload_and_a_visit_elsewhere_until_discarded(tab):
    config = begin(tab, "Half done").get_by_label("Paste the config")
    type_into(config, "token: hunter2 é")

    tab.reload()
    expect(config).to_have_value("token: hunter2 é")
    tab.get_by_role("link", name="Snapshots", exact=True).click()
    tab.goto(NEW)

    expect(restored(tab)).to_contain_text("restored")
    assert (name_box(tab).input_value(), shown_text(config)) == ("Half done", "token: hunter2 é")
    assert "hunter2" not in tab.evaluate(STORED)
    tab.get_by_role("button", name="Discard").click()
    assert (name_box(tab).input_value(), shown_text(config)) == ("", "")
    expect_blank(tab)


def test_text_survives_a_refusal_and_goes_once_saved(tab):
    begin(tab, "Refused first").get_by_role("button", name="Add the profile").click()
    expect(tab.get_by_text("Paste a config, or choose a file.")).to_be_visible()
    tab.get_by_label("Paste the config").fill(samples.SPREAD)
    tab.wait_for_load_state("networkidle")

    tab.reload()
    expect(tab.get_by_label("Paste the config")).to_have_value(samples.SPREAD)
    tab.goto("/")
    tab.goto(NEW)
    expect(name_box(tab)).to_have_value("Refused first")
    tab.get_by_role("button", name="Add the profile").click()

    expect(tab.locator("h1")).to_have_text("Refused first")
    expect_blank(tab)


def test_two_tabs_keep_their_own_and_a_closed_one_is_found_again(tab):
    other = begin(tab, "First").context.new_page()
    expect_blank(other)
    begin(other, "Second", drafts=2)

    for page, name in ((tab, "First"), (other, "Second")):
        page.reload()
        expect(name_box(page)).to_have_value(name)
    other.close()
    tab.get_by_role("button", name="Discard").click()

    tab.goto(NEW)
    expect(name_box(tab)).to_have_value("Second")


def test_a_restored_draft_cannot_overwrite_a_colleague(tab, console, profile):
    url = f"profiles/{profile['id']}/"
    tab.goto(f"/{url}edit/")
    name_box(tab).fill("Mine")
    drafts_number(tab, 1)
    console.api.patch(url, json={"name": "Theirs", "description": "Also theirs"}).raise_for_status()

    tab.reload()
    expect(name_box(tab)).to_have_value("Mine")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator("[data-conflict]")).to_contain_text("Theirs")
    assert console.api.get(url).json()["name"] == "Theirs"
    tab.get_by_role("button", name="Save").click()

    expect(tab.locator("h1")).to_have_text("Mine")
    assert console.api.get(url).json()["description"] == "Also theirs"


def test_cancel_throws_the_draft_away(tab, profile):
    tab.goto(f"/profiles/{profile['id']}/edit/")
    name_box(tab).fill("Never mind")
    drafts_number(tab, 1)

    tab.get_by_role("link", name="Cancel").click()

    drafts_number(tab, 0)


def test_a_secret_is_not_kept(tab):
    tab.goto("/clusters/new/")
    tab.get_by_label("Token", exact=True).fill("hunter2")
    name_box(tab).fill("Lab")
    drafts_number(tab, 1)

    tab.reload()

    expect(name_box(tab)).to_have_value("Lab")
    expect(tab.get_by_label("Token", exact=True)).to_have_value("")


def test_a_draft_is_one_users_and_goes_at_sign_out(tab, console):
    console.add_user("next-at-the-desk", "editor")
    begin(tab, "Private").context.clear_cookies()
    expect_blank(sign_in(tab, console, "next-at-the-desk"))

    tab.context.clear_cookies()
    sign_in(tab, console).goto(NEW)
    expect(name_box(tab)).to_have_value("Private")
    tab.get_by_role("button", name="admin").click()
    tab.get_by_role("button", name="Sign out").click()

    expect(tab.locator("h1")).to_have_text("Sign in")
    drafts_number(tab, 0)
