"""Forms and polls through an expired sign-in, a failing server and a double click."""

import re
import uuid

import pytest
from django.template.loader import render_to_string
from playwright.sync_api import expect

from tests.console.accounts.test_oidc import provider  # noqa: F401 - a fixture
from tests.support import samples
from tests.support.browser import sign_in, watched_page

DUMP = {"name": "dump.json", "mimeType": "application/json", "buffer": samples.TWO_NODES}
CONFIG = {"name": "config.yaml", "mimeType": "text/yaml", "buffer": samples.SPREAD.encode()}


@pytest.fixture
def name():
    return f"Named {uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="module")
def colleague(console):
    console.add_user("second-editor", "editor")
    return "second-editor"


def count(console, noun, name):
    return [row["name"] for row in console.api.get(f"{noun}/?page_size=500").json()["results"]].count(name)


def expire(page):
    page.context.clear_cookies(name="weighbridge_session")


def sign_in_here(page, password):
    page.locator("#sign-in").get_by_label("Password").fill(password)
    page.locator("#sign-in").get_by_role("button", name="Sign in", exact=True).click()


def fill_profile(page, name):
    page.goto("/profiles/new/")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Or choose files").set_input_files(CONFIG)
    return page.get_by_role("button", name="Add the profile")


def test_a_form_with_a_file_goes_on_after_signing_in_in_place(admin_page, console, name):
    button = fill_profile(admin_page, name)
    admin_page.context.clear_cookies()

    button.click()
    sign_in_here(admin_page, "not the password")
    expect(admin_page.locator("#sign-in")).to_contain_text("Please enter a correct")
    sign_in_here(admin_page, console.password)

    expect(admin_page.locator("h1")).to_have_text(name)
    assert count(console, "profiles", name) == 1


def test_an_upload_goes_on_after_signing_in_in_another_tab(admin_page, console, name):
    admin_page.goto("/snapshots/new/")
    admin_page.get_by_label("Files").set_input_files(DUMP)
    admin_page.get_by_label("Name").fill(name)
    expire(admin_page)

    admin_page.get_by_role("button", name="Upload").click()
    expect(admin_page.locator("#sign-in")).to_contain_text("Your sign-in has expired")
    sign_in(admin_page.context.new_page(), console).close()

    expect(admin_page.locator("h1")).to_have_text(name)
    admin_page.goto("/snapshots/new/")
    admin_page.wait_for_load_state("networkidle")
    expect(admin_page.get_by_label("Name")).to_have_value("")
    assert count(console, "snapshots", name) == 1


def test_a_form_goes_on_after_single_sign_on(start_console, provider, browser):  # noqa: F811
    provider.claims |= {"preferred_username": "ann", "groups": ["sre"]}
    console = start_console(env=provider.env | {"OIDC_ALLOWED_GROUPS": "sre"})
    console.add_user("admin", "admin")
    with watched_page(browser, console.url) as page:
        page.goto("/tokens/")
        page.get_by_role("button", name="Sign in with").click()
        page.get_by_label("Name").fill("Nightly")
        expire(page)

        page.get_by_role("button", name="Make a token").click()
        with page.expect_popup() as popup:
            page.get_by_role("button", name="Sign in with").click()

        expect(popup.value.locator("h1")).to_have_text("You are signed in as ann")
        expect(page.get_by_role("heading", name="Your new token")).to_be_visible()


def test_a_form_is_not_sent_as_whoever_signed_in_since(admin_page, console, colleague, name):
    button = fill_profile(admin_page, name)
    expire(admin_page)
    sign_in(admin_page.context.new_page(), console, colleague).close()

    button.click()
    expect(admin_page.locator("#sign-in")).to_contain_text(f"You are signed in as {colleague}")
    admin_page.get_by_role("button", name="Not now").click()
    expect(admin_page.locator("[data-notice=failed]")).to_contain_text("not sent")
    assert count(console, "profiles", name) == 0

    button.click()
    sign_in_here(admin_page, console.password)
    expect(admin_page.locator("h1")).to_have_text(name)


@pytest.mark.parametrize("fault", ["signed-out", "server-down"])
def test_a_poll_stays_and_goes_on(admin_page, console, name, fault):
    snapshot = console.api.upload(("dump.json", samples.TWO_NODES))
    poll = render_to_string("parts/progress.html", {"doing": "Busy"})
    admin_page.goto(f"/snapshots/{snapshot['id']}/")
    if fault == "signed-out":
        expire(admin_page)
    else:
        admin_page.route("**/snapshots/**", lambda route: route.abort())

    admin_page.evaluate("poll => htmx.swap('main', poll, {swapStyle: 'beforeend'})", poll)
    expect(admin_page.locator("#signed-out" if fault == "signed-out" else "#offline")).to_be_visible()
    expect(admin_page.locator("#progress")).to_contain_text("Busy")

    # The snapshot has been read, so the next poll that gets through reloads the page.
    with admin_page.expect_navigation():
        if fault == "signed-out":
            admin_page.get_by_role("button", name="Sign in again").click()
            sign_in_here(admin_page, console.password)
        else:
            admin_page.unroute("**/snapshots/**")


def test_failures_do_not_cost_the_text(admin_page, console, name):
    button, failed = fill_profile(admin_page, name), admin_page.locator("[data-notice=failed]")
    failures = {
        "did not answer": lambda route: route.abort(),
        "error 500": lambda route: route.fulfill(status=500),
        "error 403": lambda route: route.fulfill(status=403),
        "Too many": lambda route: route.fulfill(status=429, json={"detail": "Too many requests."}),
        "error 507": lambda route: route.fulfill(status=507),
        # The server acts, and its answer is lost.
        "not answer": lambda route: (route.fetch(), route.abort()),
    }
    admin_page.get_by_label("Or choose files").set_input_files([])
    admin_page.get_by_label("Paste the config").fill(samples.SPREAD)
    for words, fail in failures.items():
        admin_page.route("**/profiles/new/", fail, times=1)
        button.click()
        expect(failed).to_contain_text(words)

    button.click()

    expect(admin_page.locator("h1")).to_have_text(name)
    assert count(console, "profiles", name) == 1


def test_a_double_click_shows_the_button_busy_and_makes_one_profile(admin_page, console, name):
    button, held = fill_profile(admin_page, name), []
    admin_page.route("**/profiles/new/", lambda route: held.append(route))

    button.dblclick()
    expect(button).to_have_class(re.compile("is-sending"))
    admin_page.unroute("**/profiles/new/")

    expect(admin_page.locator("h1")).to_have_text(name)
    assert count(console, "profiles", name) == 1


def test_a_token_is_shown_and_made_once(admin_page, name):
    admin_page.goto("/tokens/")
    admin_page.get_by_label("Name", exact=True).fill(name)

    admin_page.get_by_role("button", name="Make a token").dblclick()
    expect(admin_page.get_by_text(re.compile(r"wb_[\w-]{43}"))).to_be_visible()
    admin_page.reload()

    expect(admin_page.get_by_role("row", name=name)).to_have_count(1)
    expect(admin_page.get_by_label("Name", exact=True)).to_have_value("")


def test_upload_again_keeps_the_name(admin_page, name):
    admin_page.goto("/snapshots/new/")
    admin_page.get_by_label("Files").set_input_files(DUMP | {"buffer": b"{broken"})
    admin_page.get_by_label("Name").fill(f"{name} & co")
    admin_page.get_by_role("button", name="Upload").click()

    admin_page.get_by_role("link", name="Upload again").click()

    expect(admin_page.get_by_label("Name")).to_have_value(f"{name} & co")
