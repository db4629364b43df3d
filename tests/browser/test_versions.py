"""A form that was open while someone else saved."""

from playwright.sync_api import expect

from tests.support import editor, samples


def test_a_stale_rename_keeps_the_input_and_the_other_edit(tab, console):
    documents = [{"name": "config.yaml", "text": samples.SPREAD}]
    profile = console.api.create("profiles/", json={"name": "Old", "description": "One\nTwo", "documents": documents})
    url = f"profiles/{profile['id']}/"
    tab.goto(f"/{url}edit/")
    tab.get_by_label("Name").fill("Mine")
    console.add_user("renamer", "editor").patch(url, json={"name": "Theirs", "description": "One\n<b>Three</b>"})

    tab.get_by_role("button", name="Save").click()

    expect(tab.locator("[data-conflict]")).to_contain_text("renamer has changed this profile")
    expect(tab.locator("[data-conflict]")).to_contain_text("Name is now “Theirs”. You changed it too")
    expect(tab.locator(".diff-added")).to_have_text(["+<b>Three</b>"])
    expect(tab.get_by_label("Name")).to_have_value("Mine")
    assert console.api.get(url).json()["name"] == "Theirs"
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("Mine")
    assert console.api.get(url).json()["description"].splitlines() == ["One", "<b>Three</b>"]


def test_a_stale_user_form_does_not_reactivate(tab, console):
    url = f"users/{console.add_user('leaver', 'viewer').get('users/me/').json()['id']}/"
    tab.goto(f"/{url}")
    tab.get_by_label("Role").select_option("editor")
    console.api.patch(url, json={"is_active": False})

    tab.get_by_role("button", name="Save").click()

    expect(tab.locator("[data-conflict]")).to_contain_text("May sign in and use API tokens is now “off”")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("Users")
    saved = console.api.get(url).json()
    assert (saved["role"], saved["is_active"]) == ("editor", False)


def test_edits_of_different_lines_of_a_scenario_are_both_kept(tab, console):
    began = "# first\n# second\nafresh: all\n"
    url = f"scenarios/{console.api.create('scenarios/', json={'name': 'Shared', 'text': began})['id']}/"
    tab.goto(f"/{url}yaml/")
    editor.type_into(tab.locator("textarea[name=text]"), began.replace("first", "mine"))
    console.api.patch(url, json={"text": began.replace("second", "theirs")})

    tab.get_by_role("button", name="Save").click()
    expect(tab.locator("[data-conflict]")).to_contain_text("The form has taken that up.")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Save").click()

    assert console.api.get(url).json()["text"] == "# mine\n# theirs\nafresh: all\n"


def test_going_back_after_saving_shows_a_later_edit(tab, console):
    """A browser refills a form with what was typed in it, which would here pass for an edit of the new version."""
    url = f"scenarios/{console.api.create('scenarios/', json={'name': 'Shared', 'text': 'until: 1h'})['id']}/"
    tab.goto(f"/{url}yaml/")
    tab.get_by_label("Name").fill("Mine")
    editor.type_into(tab.locator("textarea[name=text]"), "until: 2h")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Save").click()
    console.api.patch(url, json={"name": "Theirs", "text": "until: 3h"}).raise_for_status()

    tab.go_back(wait_until="networkidle")

    expect(tab.locator("textarea[name=text]")).to_have_value("until: 3h")
    expect(tab.get_by_label("Name")).to_have_value("Theirs")
